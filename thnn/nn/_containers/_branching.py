"""Containers whose modules run side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from thnn._typing import Array
from thnn.nn._containers._container import Container
from thnn.nn._core._component import NOTHING, default, describe, typename
from thnn.nn._core._module import Module
from thnn.nn._core._plumbing import Plumbing, resized, slices, span

__all__ = ["Concat", "ConcatTable", "DepthConcat", "MapTable", "Parallel", "ParallelTable"]


class Branching(Container, Plumbing):
    """Deals the input out to its modules, and gathers their results. By default, both as lists."""

    def _inputs(self, input: Any) -> Sequence[Any]:
        """Return the input of each module that is to run."""
        raise NotImplementedError

    def _gather_outputs(self, outputs: list[Any]) -> Any:
        return outputs

    def _gradOutputs(self, gradOutput: Any, count: int) -> Sequence[Any]:
        return self._leading("gradOutput", gradOutput, count)

    def _gather_gradients(self, input: Any, gradients: Iterator[Any]) -> Any:
        return list(gradients)

    def _leading(self, name: str, value: Any, count: int) -> Sequence[Any]:
        """Return the first items of a list, or rows of an array, as Lua's indexing would."""
        items = slices(value, 0) if isinstance(value, np.ndarray) else self._table(name, value)
        return self._table(name, items[:count], count)

    def _each(self, method: str, input: Any, gradOutput: Any, *factor: float) -> Iterator[Any]:
        inputs = self._inputs(input)
        pairs = zip(inputs, self._gradOutputs(gradOutput, len(inputs)), strict=True)
        for index, pair in enumerate(pairs):
            yield self.rethrowErrors(self.modules[index], index, method, *pair, *factor)

    def _propagate(self, method: str, input: Any, gradOutput: Any, *scale: float) -> Any:
        self.gradInput = NOTHING
        gradients = self._each(method, input, gradOutput, *scale)
        self.gradInput = self._gather_gradients(input, gradients)
        return self.gradInput

    def updateOutput(self, input: Any) -> Any:
        self.output = NOTHING
        outputs = [
            self.rethrowErrors(self.modules[index], index, "updateOutput", x)
            for index, x in enumerate(self._inputs(input))
        ]
        self.output = self._gather_outputs(outputs)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        return self._propagate("updateGradInput", input, gradOutput)

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        return self._propagate("backward", input, gradOutput, default(scale, 1))

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        list(self._each("accGradParameters", input, gradOutput, default(scale, 1)))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        list(self._each("accUpdateGradParameters", input, gradOutput, lr))

    def __repr__(self) -> str:
        lines = [f"{typename(self)} {{", "input"]
        for number, module in enumerate(self.modules, 1):
            stem = "  |" if number < len(self.modules) else "   "
            lines.append(f"{stem}`-> ({number}): {module}".replace("\n", f"\n{stem}    "))
        return "\n".join([*lines, "   ... -> output"]).replace("\n", "\n  ") + "\n}"


class Fanning(Branching):
    """Gives every module the whole input, whose gradient is then the sum of theirs."""

    def _inputs(self, input: Any) -> Sequence[Any]:
        return [input] * len(self.modules)

    def _gather_gradients(self, input: Any, gradients: Iterator[Any]) -> Any:
        total = None
        for gradient in gradients:  # added at once: the next module may overwrite it in place
            total = self._add("gradInput", total, gradient)
        return total


class Joining(Branching):
    """Joins its modules' outputs along an axis."""

    def _dimension(self) -> int:
        raise NotImplementedError

    def _gather_outputs(self, outputs: list[Any]) -> Array:
        return self._join("the modules' output", outputs, self._dimension())

    def _gradOutputs(self, gradOutput: Array, count: int) -> Sequence[Array]:
        axis = self._axis(self._dimension(), self._array("gradOutput", gradOutput).ndim)
        outputs = [module.output for module in self.modules[:count]]
        if any(np.ndim(output) != gradOutput.ndim for output in outputs):
            raise ValueError(
                f"{typename(self)}: gradOutput has shape {gradOutput.shape}, "
                f"but the modules' last output was {describe(outputs)}"
            )
        return self._windows(gradOutput, outputs, axis)


class ConcatTable(Fanning):
    """Applies each module to the input, and lists the outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.output = []


class Concat(Fanning, Joining):
    """Applies each module to the input, and joins the outputs along `dimension`."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", dimension)
        self.outputSize = ()

    def _dimension(self) -> int:
        return self.dimension


class DepthConcat(Concat):
    """A Concat that centres smaller outputs among zeros."""

    def _gather_outputs(self, outputs: list[Any]) -> Array:
        first = self._arrays("the modules' output", outputs)[0]
        if any(output.ndim != first.ndim for output in outputs):
            raise ValueError(f"{typename(self)}: {describe(outputs)} differ in number of axes")
        axis = self._axis(self.dimension, first.ndim)
        sizes = list(zip(*(output.shape for output in outputs), strict=True))
        shape = resized(tuple(map(max, sizes)), axis, sum(sizes[axis]))
        joined = self._empty("output", shape, first.dtype)
        if joined.size != sum(output.size for output in outputs):
            joined.fill(0)
        for window, output in zip(self._windows(joined, outputs, axis), outputs, strict=True):
            window[...] = output
        return joined

    def _windows(self, joined: Array, parts: Sequence[Array], axis: int) -> list[Array]:
        windows = super()._windows(joined, parts, axis)
        return [centre(window, part.shape) for window, part in zip(windows, parts, strict=True)]


def centre(array: Array, shape: tuple[int, ...]) -> Array:
    for axis, length in enumerate(shape):
        array = span(array, axis, max(array.shape[axis] - length, 0) // 2, length)
    return array


class Parallel(Joining):
    """Gives each module a slice along `inputDimension`, and joins along `outputDimension`."""

    def __init__(self, inputDimension: int, outputDimension: int) -> None:
        super().__init__()
        self.inputDimension = self._integer("inputDimension", inputDimension)
        self.outputDimension = self._integer("outputDimension", outputDimension)

    def _dimension(self) -> int:
        return self.outputDimension

    def _inputs(self, input: Array) -> Sequence[Array]:
        axis = self._axis(self.inputDimension, self._array("input", input).ndim)
        if input.shape[axis] > len(self.modules):
            raise ValueError(
                f"{typename(self)}: input has {input.shape[axis]} slices along axis {axis}, "
                f"but there are {len(self.modules)} modules"
            )
        return slices(input, axis)

    def _gather_gradients(self, input: Array, gradients: Iterator[Any]) -> Array:
        gradInput = None
        for position, gradient in enumerate(gradients):
            if gradient is not None:
                if gradInput is None:  # the input may be indices, so its dtype is no guide
                    gradInput = self._empty("gradInput", input.shape, gradient.dtype)
                    gradInput.fill(0)
                    windows = self._inputs(gradInput)
                window = windows[position]
                window[...] = self._shaped("a gradient", gradient, window.shape)
        return np.zeros_like(input) if gradInput is None else gradInput


class ParallelTable(Branching):
    """Applies each module to the item of a list that has its position."""

    def __init__(self) -> None:
        super().__init__()
        self.output, self.gradInput = [], []

    def _inputs(self, input: Any) -> Sequence[Any]:
        return self._leading("input", input, len(self.modules))


class MapTable(Branching):
    """Applies clones of one module, which share its parameters if `shared`, to a list's items."""

    module: Module | None = None
    shared = True
    sharedparams: Sequence[str] = ("weight", "bias", "gradWeight", "gradBias")

    def __init__(self, module: Module | None = None, shared: bool | None = True) -> None:
        super().__init__()
        self.shared, self.sharedparams = default(shared, True), list(self.sharedparams)
        self.output, self.gradInput = [], []
        if module is not None:
            self.add(module)

    def add(self, module: Module) -> Self:
        """Set the one module."""
        if self.module is not None:
            raise ValueError(f"{typename(self)}: holds {typename(self.module)}, and takes no other")
        self.modules = [self._admit(module)]
        self.module = module
        return self

    def resize(self, n: int) -> None:
        """Make or drop clones, so that there are `n` modules."""
        self._extend(self._count("n", n))
        del self.modules[int(n) :]

    def _extend(self, count: int) -> None:
        if self.module is None:
            raise ValueError(f"{typename(self)}: has no module yet; add() one")
        self.modules[:1] = [self.module]
        names = self.sharedparams if self.shared else ()
        self.modules += [self.module.clone(*names) for _ in range(len(self.modules), count)]

    def _inputs(self, input: Any) -> Sequence[Any]:
        items = self._table("input", input)
        self._extend(len(items))
        return items

    def _distinct(self) -> list[Module]:
        return self.modules[:1] if self.shared else self.modules

    def zeroGradParameters(self) -> None:
        for module in self._distinct():
            module.zeroGradParameters()

    def updateParameters(self, learningRate: float) -> None:
        for module in self._distinct():
            module.updateParameters(learningRate)

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        if self.shared:  # stand-ins for the clones would not share their parameters
            del self.modules[1:]
        replacement = super().replace(callback)
        if self.modules:
            self.module = self.modules[0]
        return replacement

    def clearState(self) -> Self:
        self.modules = self._distinct()  # unshared clones have parameters that would be lost
        return super().clearState()

    def __repr__(self) -> str:
        if self.module is None:
            return f"{typename(self)} {{ }}"
        module = str(self.module).replace("\n", "\n        ")
        return f"{typename(self)} {{\n  {module}\n}}"
