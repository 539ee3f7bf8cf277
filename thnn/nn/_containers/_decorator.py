"""Containers that wrap one module."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from thnn._tree import leaves, mapped_arrays
from thnn._typing import Array, DType
from thnn.nn._containers._container import Container
from thnn.nn._core._component import NOTHING, TYPE_NAMES, default, parse_type, typename
from thnn.nn._core._module import Module
from thnn.nn._core._plumbing import Plumbing, dtype_of

__all__ = ["Bottle", "Decorator", "DontCast", "NaN", "Profile"]


class Decorator(Container, Plumbing):
    """Acts as the module that it wraps. Subclass it to add to that."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.add(module)

    def _inner_input(self, input: Any) -> Any:
        return input

    def _inner_gradOutput(self, gradOutput: Any) -> Any:
        return gradOutput

    def _delegate(self, method: str, input: Any, gradOutput: Any, *factor: float) -> Any:
        arguments = self._inner_input(input), self._inner_gradOutput(gradOutput), *factor
        return self.rethrowErrors(self.modules[0], 0, method, *arguments)

    def _inner_output(self, input: Any) -> Any:
        return self.rethrowErrors(self.modules[0], 0, "updateOutput", self._inner_input(input))

    def updateOutput(self, input: Any) -> Any:
        self.output = NOTHING
        self.output = self._inner_output(input)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = NOTHING
        self.gradInput = self._delegate("updateGradInput", input, gradOutput)
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._delegate("accGradParameters", input, gradOutput, default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._delegate("accUpdateGradParameters", input, gradOutput, lr)

    def sharedAccUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._delegate("sharedAccUpdateGradParameters", input, gradOutput, lr)

    def __repr__(self) -> str:
        return f"{typename(self)} @ {self.modules[0]}"


class Bottle(Decorator):
    """Fuses leading axes until `nInputDim` are left for the module, and parts them afterwards."""

    nInputDim = nOutputDim = 2

    def __init__(
        self, module: Module, nInputDim: int | None = 2, nOutputDim: int | None = None
    ) -> None:
        super().__init__(module)
        self.nInputDim = self._count("nInputDim", default(nInputDim, 2))
        self.nOutputDim = self._count("nOutputDim", default(nOutputDim, self.nInputDim))
        self.dimDelta = self.nInputDim - self.nOutputDim
        self.inShape, self.outShape = np.zeros(self.nInputDim), np.zeros(self.nOutputDim)

    def _batch(self, input: Array) -> tuple[int, ...]:
        """Return the sizes of the axes to be fused, if there are several."""
        extra = self._array("input", input).ndim - self.nInputDim
        return input.shape[: extra + 1] if extra > 0 else ()

    def _inner_input(self, input: Array) -> Array:
        batch = self._batch(input)
        return input.reshape(math.prod(batch), *input.shape[len(batch) :]) if batch else input

    def _inner_gradOutput(self, gradOutput: Array) -> Array:
        shape = self._array("the module's output", self.modules[0].output).shape
        return self._shaped("gradOutput", gradOutput, shape)

    def updateOutput(self, input: Array) -> Array:
        output = self._array("the module's output", super().updateOutput(input))
        if batch := self._batch(input):
            if output.ndim != self.nOutputDim or len(output) != math.prod(batch):
                raise ValueError(
                    f"{typename(self)}: the module's output has shape {output.shape}, "
                    f"expected {self.nOutputDim} axes and {math.prod(batch)} rows"
                )
            self.output = output = output.reshape(*batch, *output.shape[1:])
        return output

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        if super().updateGradInput(input, gradOutput) is not None:
            self.gradInput = self._shaped("the module's gradInput", self.gradInput, input.shape)
        return self.gradInput


def cast(value: Any, dtype: DType) -> Any:
    return mapped_arrays(lambda x: x.astype(dtype, copy=False), value)


class DontCast(Decorator):
    """Keeps a module in `moduleType` when the model is converted.

    With `castin` its input and gradInput are converted, and with `castout` its output and
    gradOutput. As in Torch7, `output` and `gradInput` record the dtype outside.
    """

    castin: bool | None = None
    castout: bool | None = None
    moduleType: str | None = None

    def __init__(
        self,
        module: Module,
        castin: bool | None = None,
        castout: bool | None = None,
        moduleType: DTypeLike | None = None,
    ) -> None:
        super().__init__(module)
        self.castin, self.castout = castin, castin if castout is None else castout
        if moduleType is not None:
            self.moduleType = TYPE_NAMES[parse_type(moduleType)]
        elif self.castin or self.castout:
            evidence = [module.parameters()[0], module.output]
            self.moduleType = TYPE_NAMES[dtype_of(evidence, parse_type(module.type()))]

    def _inward(self, value: Any) -> Any:
        return cast(value, parse_type(self.moduleType or self.modules[0].type()))

    def _outward(self, value: Any, last: Any) -> Any:
        return cast(value, dtype_of(last, parse_type(self._type)))

    def _inner_input(self, input: Any) -> Any:
        return self._inward(input) if self.castin else input

    def _inner_gradOutput(self, gradOutput: Any) -> Any:
        return self._inward(gradOutput) if self.castout else gradOutput

    def updateOutput(self, input: Any) -> Any:
        output = self._inner_output(input)
        self.output = self._outward(output, self.output) if self.castout else output
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        gradInput = self._delegate("updateGradInput", input, gradOutput)
        self.gradInput = self._outward(gradInput, self.gradInput) if self.castin else gradInput
        return self.gradInput

    def type(self, type: DTypeLike | None = None, tensorCache: dict[Any, Any] | None = None) -> Any:
        if type is None:
            return self._type
        dtype = parse_type(type)
        self.output, self.gradInput = cast(self.output, dtype), cast(self.gradInput, dtype)
        self._type = TYPE_NAMES[dtype]
        return self


def has_nan(value: Any) -> bool:
    return any(x is not None and np.isnan(x).any() for x in leaves(value))


class NaN(Decorator):
    """Raises FloatingPointError when the module yields a NaN, and says where that came from."""

    _ids = itertools.count(1)
    id: object = 0

    def __init__(self, module: Module, id: object = None) -> None:
        super().__init__(module)
        self.id = self.newId() if id is None else id

    @classmethod
    def newId(cls) -> int:
        """Return the next default id."""
        return next(cls._ids)

    def _blame(self, **suspects: Any) -> None:
        for name, value in suspects.items():
            if has_nan(value):
                raise FloatingPointError(f"NaN found in {name} of {self}")

    def updateOutput(self, input: Any) -> Any:
        if has_nan(super().updateOutput(input)):
            self._blame(input=input, parameters=self.parameters()[0], output=self.output)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        if has_nan(super().updateGradInput(input, gradOutput)):
            self._blame(gradOutput=gradOutput, gradInput=self.gradInput)
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        super().accGradParameters(input, gradOutput, scale)
        self._blame(gradParameters=self.parameters()[1])

    def __repr__(self) -> str:
        return f"{typename(self)}({self.id}) @ {self.modules[0]}"


class Profile(Decorator):
    """Prints how long the module took, after every `print_interval` passes in each direction."""

    print_interval = 100
    numFwds = numBwds = 0
    summedFwdTime = summedBwdTime = 0.0

    def __init__(
        self, module: Module, print_interval: int | None = 100, name: str | None = None
    ) -> None:
        super().__init__(module)
        self.print_interval = self._count("print_interval", default(print_interval, 100))
        self.module, self.name = module, default(name, typename(module))
        self.numFwds = self.numBwds = 0
        self.summedFwdTime = self.summedBwdTime = 0.0

    def _tally(self, direction: str, passes: int, seconds: float) -> tuple[int, float]:
        if passes < self.print_interval:
            return passes, seconds
        print(f"{self.name} took {seconds:.3f} seconds for {passes} {direction} passes")
        return 0, 0.0

    def updateOutput(self, input: Any) -> Any:
        start = time.perf_counter()
        super().updateOutput(input)
        seconds = self.summedFwdTime + time.perf_counter() - start
        self.numFwds, self.summedFwdTime = self._tally("forward", self.numFwds + 1, seconds)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        start = time.perf_counter()
        super().updateGradInput(input, gradOutput)
        seconds = self.summedBwdTime + time.perf_counter() - start
        self.numBwds, self.summedBwdTime = self._tally("backward", self.numBwds + 1, seconds)
        return self.gradInput

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        replacement = super().replace(callback)
        self.module = self.modules[0]
        return replacement
