"""Models that keep ordinary networks in named fields. Here those are their `modules` as well."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from thnn import nn, ops
from thnn._arrays import as_batch
from thnn._tree import is_table
from thnn._typing import Array
from thnn.nn._inner import Plumbing, as_indices, default, misfit, rewrite, typename
from thnn.t7._fields import Fields


class Holder(nn.Container):
    """A container that only a file can make, unless a subclass has its own `__init__`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{typename(self)} can be loaded from a file, but not built")

    def replace(self, callback: Callable[[nn.Module], nn.Module]) -> nn.Module:
        """Also point the named fields at the replacements."""
        replaced: dict[int, tuple[nn.Module, nn.Module]] = {}

        def record(module: nn.Module) -> nn.Module:
            replaced[id(module)] = module, callback(module)
            return replaced[id(module)][1]

        result = super().replace(record)
        named = {name: value for name, value in vars(self).items() if name != "modules"}
        rewrite(named, lambda value: replaced.get(id(value), (None, value))[1], set())
        vars(self).update(named)
        return result

    def __repr__(self) -> str:
        lines = [f"({number}): {module}" for number, module in enumerate(self.modules, 1)]
        return "\n".join([f"{typename(self)} {{", *lines]).replace("\n", "\n  ") + "\n}"


def list_decorated(fields: Fields) -> None:
    """dpnn's first decorators kept their module in a field alone."""
    if not fields.get("modules"):
        fields["modules"] = [fields["module"]]


class Serial(Holder, nn.Decorator):
    """dpnn's wrapper for saving, which acts as its module. Only Lua converts to `tensortype`."""

    _prepare = staticmethod(list_decorated)

    def __init__(self, module: nn.Module, tensortype: str | None = None) -> None:
        nn.Decorator.__init__(self, module)
        self.tensortype = tensortype

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        self.gradInput = self._delegate("backward", input, gradOutput, default(scale, 1))
        return self.gradInput


class Inception(Holder, nn.Decorator):
    """dpnn's block of parallel convolutions, which also takes a single image."""

    _prepare = staticmethod(list_decorated)

    def _inner_input(self, input: Array) -> Array:
        return as_batch(self._array("input", input), 4)

    def _inner_gradOutput(self, gradOutput: Array) -> Array:
        return self._shaped("gradOutput", gradOutput, self.modules[0].output.shape)

    def updateOutput(self, input: Array) -> Any:
        output = super().updateOutput(input)
        self.output = output[0] if input.ndim == 3 else output
        return self.output

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        if super().updateGradInput(input, gradOutput) is not None:
            self.gradInput = self.gradInput.reshape(input.shape)
        return self.gradInput


class LanguageModel(Holder, nn.Decorator):
    """torch-rnn's model, from `(N, T)` tokens to `(N, T, V)` scores for the token after each."""

    rnns: list[Any]
    view1: nn.View
    view2: nn.View
    bn_view_in: Iterable[nn.View] = ()
    bn_view_out: Iterable[nn.View] = ()
    idx_to_token: list[str]

    @staticmethod
    def _prepare(fields: Fields) -> None:
        fields["modules"] = [fields["net"]]

    def updateOutput(self, input: Array) -> Any:
        if self._array("input", input).ndim != 2 or not input.size:
            raise misfit(self, "input", input.shape, "(N, T) tokens, and at least one")
        for view in self.view1, *self.bn_view_in:
            view.resetSize(input.size, -1)
        for view in self.view2, *self.bn_view_out:
            view.resetSize(*input.shape, -1)
        return super().updateOutput(input)

    def backward(self, input: Array, gradOutput: Array, scale: float | None = 1) -> Any:
        self.gradInput = self._delegate("backward", input, gradOutput, default(scale, 1))
        return self.gradInput

    def resetStates(self) -> None:
        """Start the next call afresh, rather than where the last one ended."""
        for rnn in self.rnns:
            rnn.resetStates()

    def encode_string(self, text: str) -> Array:
        """Return the 0-based token of each character."""
        tokens = {character: token for token, character in enumerate(self.idx_to_token)}
        if unknown := [character for character in text if character not in tokens]:
            raise ValueError(f"{typename(self)}: {unknown[0]!r} is not in the vocabulary")
        return np.array([tokens[character] for character in text], np.int64)

    def decode_string(self, encoded: Any) -> str:
        """Undo `encode_string`."""
        tokens = as_indices(self, "encoded", np.ravel(encoded), len(self.idx_to_token))
        return "".join(self.idx_to_token[token] for token in tokens)


class DeepMask(Holder, nn.Sequential):
    """Returns `[mask, score]`, from `maskBranch` and `scoreBranch` on top of `trunk`."""

    @staticmethod
    def _prepare(fields: Fields) -> None:
        heads = nn.ConcatTable().add(fields["maskBranch"]).add(fields["scoreBranch"])
        fields["modules"] = [fields["trunk"], heads]


class SharpMask(Holder):
    """Refines the output of `trunk` into a mask, with the outputs of its layers at `skpos`.

    As in Lua, `backward` trains only `refs`, and returns the gradient of the trunk's output.
    """

    _work = ("inps",)
    skpos: list[int]

    @staticmethod
    def _prepare(fields: Fields) -> None:
        refs = [fields["refs"][step] for step in range(len(fields["skpos"]) + 1)]
        heads = [fields[name] for name in ("scoreBranch", "maskBranchDM") if name in fields]
        fields["modules"] = [fields["trunk"], *refs, *heads]

    def _stage_input(self, index: int) -> Any:
        """Return the input of `modules[index]`, once those before it have run."""
        coarse = self.modules[index - 1].output
        if index == 1:
            return coarse
        return [self.modules[0]._children()[self.skpos[index - 2]].output, coarse]

    def updateOutput(self, input: Array) -> Any:
        for index in range(len(self.skpos) + 2):
            given = self._stage_input(index) if index else input
            self.output = self.rethrowErrors(self.modules[index], index, "updateOutput", given)
        return self.output

    def _backward(self, method: str, gradOutput: Any, *factor: float) -> Any:
        for index in range(len(self.skpos) + 1, 0, -1):
            module, given = self.modules[index], self._stage_input(index)
            self.rethrowErrors(module, index, method, given, gradOutput, *factor)
            gradOutput = module.gradInput if index == 1 else module.gradInput[1]
        return gradOutput

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        self.gradInput = self._backward("updateGradInput", gradOutput)
        return self.gradInput

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        self._backward("accGradParameters", gradOutput, default(scale, 1))

    def accUpdateGradParameters(self, input: Array, gradOutput: Array, lr: float) -> None:
        self._backward("accUpdateGradParameters", gradOutput, lr)


class DenseConnectLayerCustom(Holder, nn.Sequential, Plumbing):
    """DenseNet's layer. To a batch, or a list of them, it appends what it makes of their planes."""

    _work = ("input_c", "saved_bn_running_mean", "saved_bn_running_var")

    def _parts(self, input: Any) -> list[Any]:
        return [*input] if is_table(input) else [input]

    def updateOutput(self, input: Any) -> Any:
        self.input_c = self._join("input", self._parts(input), 1)
        self.output = [*self._parts(input), super().updateOutput(self.input_c)]
        return self.output

    def _pass_back(self, run: Callable[..., Any], input: Any, gradOutput: Any, *scale: Any) -> Any:
        parts = self._parts(input)
        *passed, new = self._table("gradOutput", gradOutput, len(parts) + 1)
        shares = self._windows(run(self.input_c, new, *scale), parts, 1)
        totals = [ops.add(*pair) for pair in zip(passed, shares, strict=True)]
        self.gradInput = totals if is_table(input) else totals[0]
        return self.gradInput

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        return self._pass_back(super().updateGradInput, input, gradOutput)

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        return self._pass_back(super().backward, input, gradOutput, scale)

    def _accumulate(self, method: str, input: Any, gradOutput: Any, factor: float) -> None:
        super()._accumulate(method, self.input_c, gradOutput[-1], factor)
