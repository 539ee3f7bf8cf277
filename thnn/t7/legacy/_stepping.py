"""Layers that run one network at each step of a sequence, and crnn's three of that kind."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

import thnn
from thnn import nn, ops
from thnn._typing import Array
from thnn.nn._inner import Plumbing, default, misfit, typename
from thnn.rnn._inner import for_one_step
from thnn.t7._fields import Fields

Step = Callable[[Any], Any]


def zero_state(x: Any, size: int) -> Any:
    """Return a row of zeros for each of `x`, in ops, so that a graph takes any batch."""
    return ops.take(ops.zeros_like(x[:, :1]), np.zeros(size, np.int64), axis=1)


class Stepping(Plumbing):
    """Runs its first module once for each step, on the light copies of `thnn.rnn`.

    As in Lua it is no container: its modules are in named fields.
    """

    _work: tuple[str, ...] = ("clones", "stepInputs", "stepGradients")
    _parts: ClassVar[tuple[str, ...]]  # the fields that hold its modules
    clones: list[nn.Module]
    stepInputs: list[Any]
    stepGradients: list[Any]

    @classmethod
    def _prepare(cls, fields: Fields) -> None:
        for name in cls._parts:
            if not isinstance(fields[name], nn.Module):
                kind = type(fields[name]).__name__
                raise TypeError(f"nn.{cls.__name__}: {name} is {kind}, expected a module")
        fields.update(clones=[], stepInputs=[], stepGradients=[])

    @property
    def modules(self) -> list[nn.Module]:
        return [getattr(self, name) for name in self._parts]

    def _for_lua(self) -> Fields:
        return {"clones": [], "stepInputs": None, "stepGradients": None}

    def _run(self, input: Any, step: Step) -> Any:
        """Return the output, where `step` applies the unit. Freezing passes one of its own."""
        raise NotImplementedError

    def _run_back(self, gradOutput: Any, step_back: Step) -> Any:
        """Return the input's gradient, where `step_back` undoes the latest step yet to be."""
        raise NotImplementedError

    def _step(self, input: Any) -> Any:
        self.clones.append(for_one_step(self.modules[0], {}))
        self.stepInputs.append(input)
        return self.clones[-1].updateOutput(input)

    def _step_back(self, gradOutput: Any) -> Any:
        self.stepGradients.insert(0, gradOutput)
        time = len(self.stepInputs) - len(self.stepGradients)
        return self.clones[time].updateGradInput(self.stepInputs[time], gradOutput)

    def updateOutput(self, input: Any) -> Any:
        self.clones, self.stepInputs, self.stepGradients = [], [], []
        self.output = self._run(input, self._step)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        if not self.stepInputs:
            raise RuntimeError(f"{typename(self)}: call forward on this input first")
        self.stepGradients = []
        gradInput = self._run_back(gradOutput, self._step_back)
        if self.gradInput is not None:
            self.gradInput = gradInput
        return self.gradInput

    def _accumulate(self, method: str, factor: float) -> None:
        if not self.stepGradients:
            raise RuntimeError(f"{typename(self)}: call updateGradInput before {method}")
        for clone, *pair in zip(self.clones, self.stepInputs, self.stepGradients, strict=True):
            getattr(clone, method)(*pair, factor)

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._accumulate("accGradParameters", default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", lr)

    # What it passes on.

    def parameters(self) -> tuple[list[Array], list[Array]]:
        return self._together().parameters()

    def _together(self) -> nn.Container:
        container = nn.Container()
        container.modules = self.modules
        return container

    def training(self) -> None:
        self._together().training()
        super().training()

    def evaluate(self) -> None:
        self._together().evaluate()
        super().evaluate()

    def clearState(self) -> Self:
        self._together().clearState()
        return super().clearState()

    def share(self, mlp: nn.Module, *names: str) -> Self:
        self._together().share(mlp, *names)
        return self

    def replace(self, callback: Callable[[nn.Module], nn.Module]) -> nn.Module:
        replacement = callback(self)
        vars(self).update({name: getattr(self, name).replace(callback) for name in self._parts})
        return replacement

    def __repr__(self) -> str:
        lines = [f"{name}: {getattr(self, name)}" for name in self._parts]
        return "\n".join([f"{typename(self)} {{", *lines]).replace("\n", "\n  ") + "\n}"


class OverList(Stepping):
    """crnn's layers take a list with an item for each step. Only Lua limits it to `maxT`."""

    def _build(self, unit: nn.Module, maxT: int) -> None:
        super().__init__()
        vars(self).update({self._parts[0]: unit}, output=[], gradInput=[])
        self._prepare(vars(self))
        self.maxT = self._count("maxT", maxT, least=0)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        parameters = self.parameters()[0]
        for weight in parameters[::2]:
            weight[...] = thnn.default_generator.uniform(-0.08, 0.08, weight.shape)
        for bias in parameters[1::2]:
            bias.fill(0)
        return self

    def _gradients(self, gradOutput: Any) -> Sequence[Any]:
        return self._table("gradOutput", gradOutput, len(self.stepInputs))


class SharedParallelTable(OverList):
    """Applies `unit` to each item of a list."""

    _parts = ("unit",)

    def __init__(self, unit: nn.Module, maxT: int) -> None:
        self._build(unit, maxT)

    def _run(self, input: Any, step: Step) -> Any:
        return [step(x) for x in self._table("input", input)]

    def _run_back(self, gradOutput: Any, step_back: Step) -> Any:
        return [step_back(gradient) for gradient in self._gradients(gradOutput)[::-1]][::-1]


class BiRnnJoin(OverList):
    """Takes the lists of two directions, and at each step adds a linear map of either's item."""

    _parts = ("joinUnit",)

    def __init__(self, nIn: int, nOut: int, maxT: int) -> None:
        inputs = [nn.Identity()(), nn.Identity()()]
        total = nn.CAddTable()([nn.Linear(nIn, nOut)(x) for x in inputs])
        self._build(nn.gModule(inputs, [total]), maxT)

    def _run(self, input: Any, step: Step) -> Any:
        first, second = self._table("input", input, 2)
        self._table("input[1]", second, len(self._table("input[0]", first)))
        return [step([*pair]) for pair in zip(first, second, strict=True)]

    def _run_back(self, gradOutput: Any, step_back: Step) -> Any:
        pairs = [step_back(gradient) for gradient in self._gradients(gradOutput)[::-1]][::-1]
        return [[*direction] for direction in zip(*pairs, strict=True)]


def lstm_unit(inputs: int, size: int, dropout: float) -> nn.Module:
    """Return the step from `[x, c, h]` to `[c, h, h]`, with gates in the order i, f, o, g."""
    x, c, h = (nn.Identity()() for _ in range(3))
    kept = nn.Dropout(dropout)(x) if dropout else x
    sums = nn.CAddTable()([nn.Linear(inputs, 4 * size)(kept), nn.Linear(size, 4 * size)(h)])
    i, f, o, g = (
        squash()(nn.Narrow(1, gate * size, size)(sums))
        for gate, squash in enumerate([nn.Sigmoid] * 3 + [nn.Tanh])
    )
    cell = nn.CAddTable()([nn.CMulTable()([f, c]), nn.CMulTable()([i, g])])
    hidden = nn.CMulTable()([o, nn.Tanh()(cell)])
    return nn.gModule([x, c, h], [cell, hidden, nn.Identity()(hidden)])


class LstmLayer(OverList):
    """An LSTM over a list of `(N, nIn)` batches, from zero, and with `reverse` from the last."""

    _parts = ("lstmUnit",)
    _work = (*Stepping._work, "rnnState", "drnnState")
    reverse = False

    def __init__(
        self,
        nIn: int,
        nHidden: int,
        maxT: int,
        dropout: float | None = 0,
        reverse: bool | None = False,
    ) -> None:
        self.nHidden, self.dropout = self._count("nHidden", nHidden), default(dropout, 0)
        self.reverse = self._flag("reverse", reverse)
        self._build(lstm_unit(nIn, self.nHidden, self.dropout), maxT)

    def _for_lua(self) -> Fields:
        states: list[Array] = [np.empty(0, self.parameters()[0][0].dtype) for _ in "ch"]
        return super()._for_lua() | {"initState": states}

    def _run(self, input: Any, step: Step) -> Any:
        order = slice(None, None, -1 if self.reverse else 1)
        outputs: list[Any] = []
        for x in self._table("input", input)[order]:
            if getattr(x, "ndim", None) != 2:
                raise misfit(self, "an item of input", np.shape(x), "(N, nIn)")
            if not outputs:
                states = [zero_state(x, self.nHidden)] * 2
            *states, y = step([x, *states])
            outputs.append(y)
        return outputs[order]

    def _run_back(self, gradOutput: Any, step_back: Step) -> Any:
        order = slice(None, None, 1 if self.reverse else -1)
        states, gradients = [np.zeros_like(self.output[0])] * 2, []
        for gradient in self._gradients(gradOutput)[order]:
            gradInput, *states = step_back([*states, gradient])
            gradients.append(gradInput)
        return gradients[order]
