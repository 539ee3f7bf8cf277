"""Models compiled for training."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from thnn._arrays import add_scaled
from thnn._memory import recycled
from thnn.graph._inner import Blocks
from thnn.nn._compile._nest import signature
from thnn.nn._compile._sources import KEPT_PLANS
from thnn.nn._compile._trainer import Trainer
from thnn.nn._core._component import NOTHING, default, describe, typename
from thnn.nn._core._module import Module

__all__ = ["compile"]

OWN = frozenset({"_model", "_trainers", "_blocks", "_kept", "output", "gradInput"})


def handed_on(name: str) -> Any:
    """Return an attribute that is the wrapped model's, although Module has a default for it."""
    return property(lambda self: getattr(self._model, name))


class Compiled(Module):
    """A model whose passes run as plans. Everything else is the model's own."""

    __slots__ = ("_blocks", "_trainers")
    _trainers: list[Trainer]  # with the one that last ran forward first

    def __init__(self, model: Module) -> None:
        super().__init__()
        self._model = model
        self._forget()

    def _forget(self) -> None:
        self._trainers, self._blocks = [], Blocks(recycled)
        self.output = self.gradInput = NOTHING

    # Passes.

    def updateOutput(self, input: Any) -> Any:
        key, trainers, self.output = signature(input), self._trainers, None
        trainer = next((each for each in trainers if each.key == key and each.watch.holds()), None)
        if trainer is None:
            trainers[:] = [each for each in trainers if each.watch.has_same_arrays()]
            trainers[:] = Trainer(self._model, input, self._blocks), *trainers[: KEPT_PLANS - 1]
        elif trainer is not trainers[0]:
            trainers.insert(0, trainers.pop(trainers.index(trainer)))
        self.output = trainers[0].forward(input)
        return self.output

    def _latest(self, input: Any) -> Trainer | None:
        """Return what ran the last forward pass, or None if the model itself did."""
        if not self._trainers or self.output is None:
            raise RuntimeError(f"{typename(self._model)}: call forward before a backward pass")
        if (trainer := self._trainers[0]).passes is None:
            return None
        if trainer.key != signature(input):
            raise ValueError(
                f"{typename(self._model)}: input is {describe(input)}, "
                "expected that of the last forward pass"
            )
        if not trainer.watch.has_same_arrays():
            raise RuntimeError(
                f"{typename(self._model)}: its arrays were replaced, as by getParameters, "
                "since the last forward pass; call forward again"
            )
        return trainer

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        if trainer := self._latest(input):
            self.gradInput = trainer.backward(input, gradOutput, True, default(scale, 1))
        else:
            self.gradInput = self._model.backward(input, gradOutput, scale)
        return self.gradInput

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        if trainer := self._latest(input):
            self.gradInput = trainer.backward(input, gradOutput, True, None)
        else:
            self.gradInput = self._model.updateGradInput(input, gradOutput)
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        if trainer := self._latest(input):
            trainer.backward(input, gradOutput, False, default(scale, 1))
        else:
            self._model.accGradParameters(input, gradOutput, scale)

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        """The pass reads the weights to its end, so the steps wait in the gradients' place."""
        if not self._latest(input):
            return self._model.accUpdateGradParameters(input, gradOutput, lr)
        weights, gradients = self.parameters()
        earlier = [gradient.copy() for gradient in gradients]
        try:
            for gradient in gradients:
                gradient.fill(0)
            self.accGradParameters(input, gradOutput)
            for weight, gradient in zip(weights, gradients, strict=True):
                add_scaled(weight, -lr, gradient)
                gradient.fill(0)  # it may be listed again
        finally:
            for gradient, contents in zip(gradients, earlier, strict=True):
                gradient[...] = contents
        return None

    # The model's own.

    weight, bias, gradWeight, gradBias = map(
        handed_on, ("weight", "bias", "gradWeight", "gradBias")
    )
    train, training, evaluate = map(handed_on, ("train", "training", "evaluate"))
    shared, _type, parameters = map(handed_on, ("shared", "_type", "parameters"))
    zeroGradParameters, updateParameters = map(
        handed_on, ("zeroGradParameters", "updateParameters")
    )
    forget, remember, maxBPTTstep = map(handed_on, ("forget", "remember", "maxBPTTstep"))
    apply, listModules, findModules = map(handed_on, ("apply", "listModules", "findModules"))

    def __getattr__(self, name: str) -> Any:
        if name in OWN or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OWN:
            super().__setattr__(name, value)
        else:
            setattr(self._model, name, value)

    def __len__(self) -> int:
        return len(self._model)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return repr(self._model)

    def _children(self) -> Sequence[Module]:
        return self._model._children()

    def reset(self, stdv: float | None = None) -> Self:
        self._model.reset(stdv)
        return self

    def share(self, mlp: Module, *names: str) -> Self:
        self._model.share(uncompiled(mlp), *names)
        return self

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        return Compiled(self._model.replace(callback))

    def clearState(self) -> Self:
        self._model.clearState()
        self._forget()
        return self

    def __copy__(self) -> Any:
        return compile(self._model)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return compile, (self._model,)


def uncompiled(module: Module) -> Module:
    return module._model if isinstance(module, Compiled) else module


def compile(model: Module) -> Any:
    """Return a module that trains as `model` does, up to rounding, and is compiled for speed.

    It works on the model's own parameters, gradients and running statistics, and hands on to the
    model whatever is not a pass. Each shape of input is planned when it first comes, and again if
    the model's mode, settings or structure have changed. The latest 32 plans are kept.

    It never writes to `input` or `gradOutput`, and the layers within get no `output` or `gradInput`
    of their own. A layer whose gradient has no counterpart among `thnn.ops` runs as itself.
    """
    if not isinstance(model, Module):
        raise TypeError(f"the model is {type(model).__name__}, expected a module of thnn.nn")
    return Compiled(uncompiled(model))
