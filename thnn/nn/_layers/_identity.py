"""Modules that hand their input on as it is, or ignore it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from thnn._typing import Array, DType
from thnn.nn._core._component import DTYPES, default, describe, is_floating, typename
from thnn.nn._core._module import Module
from thnn.nn._core._plumbing import Plumbing, Stateless

__all__ = ["Constant", "Copy", "GradientReversal", "Identity", "PrintSize", "ZeroGrad"]

INTEGER_TYPES: dict[object, str] = {
    "torch.ByteTensor": "uint8",
    "torch.CharTensor": "int8",
    "torch.ShortTensor": "int16",
    "torch.IntTensor": "int32",
    "torch.LongTensor": "int64",
}


class Identity(Module):
    """Returns its input, be that an array or a list."""

    def updateOutput(self, input: Any) -> Any:
        self.output = input
        return input

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = gradOutput
        return gradOutput


class PrintSize(Identity):
    """Prints the dtype and shape of what passes through, in both directions."""

    prefix = "PrintSize"

    def __init__(self, prefix: str | None = None) -> None:
        super().__init__()
        self.prefix = default(prefix, self.prefix)

    def updateOutput(self, input: Any) -> Any:
        print(f"{self.prefix}:input\n{describe(input)}")
        return super().updateOutput(input)

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        print(f"{self.prefix}:gradOutput\n{describe(gradOutput)}")
        return super().updateGradInput(input, gradOutput)


class ZeroGrad(Stateless):
    """Returns its input, and a gradient of zero."""

    def _forward(self, input: Any) -> Any:
        return input

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        return self._zeros("gradInput", input)


class GradientReversal(Stateless):
    """Returns its input, and the gradient times `-lambda_`."""

    def __init__(self, lambda_: float | None = 1) -> None:
        super().__init__()
        self.setLambda(default(lambda_, 1))

    def setLambda(self, lambda_: float) -> None:
        """Take a new factor."""
        setattr(self, "lambda", self._real("lambda_", lambda_))

    def _forward(self, input: Any) -> Any:
        return input

    def _backward(self, input: Any, gradOutput: Array) -> Any:
        dtype = self._check("gradOutput", gradOutput)
        gradInput = self._empty("gradInput", gradOutput.shape, dtype)
        return np.multiply(gradOutput, -getattr(self, "lambda", 1), out=gradInput)


class Constant(Stateless):
    """Returns `value`: once for each sample, if the input has more than `nInputDim` axes."""

    nInputDim: int | None = None

    def __init__(self, value: ArrayLike, nInputDim: int | None = None) -> None:
        super().__init__()
        self.value: Array = np.atleast_1d(value if is_floating(value) else np.array(value, float))
        self.nInputDim = self._optional_count("nInputDim", nInputDim)

    def _forward(self, input: Any) -> Any:
        batched = self.nInputDim is not None and self._array("input", input).ndim > self.nInputDim
        shape = (len(input), *self.value.shape) if batched else self.value.shape
        return self._copy("output", np.broadcast_to(self.value, shape))

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        return self._zeros("gradInput", input)


class Copy(Plumbing):
    """Converts from `intype` to `outtype`, and copies between equal types only if `forceCopy`.

    As in Torch7, `gradInput` and `output` record the two types. With `dontCast`, converting the
    model leaves them alone.
    """

    forceCopy = True  # Torch7 does not store it, and a copy is always safe
    dontCast: bool | None = None

    def __init__(
        self,
        intype: DTypeLike | None = None,
        outtype: DTypeLike | None = None,
        forceCopy: bool | None = False,
        dontCast: bool | None = False,
    ) -> None:
        super().__init__()
        self.gradInput = np.empty(0, self._dtype("intype", intype))
        self.output = np.empty(0, self._dtype("outtype", outtype))
        self.forceCopy = bool(forceCopy) or self.output.dtype != self.gradInput.dtype
        self.dontCast = bool(dontCast)

    def _dtype(self, name: str, type: Any) -> DType:
        try:
            dtype: DType = np.dtype(DTYPES.get(type, INTEGER_TYPES.get(type, type)))
        except TypeError:
            raise TypeError(
                f"{typename(self)}: {name} is {type!r}, expected a dtype or one of "
                f"{[*DTYPES, *INTEGER_TYPES]}"
            ) from None
        return dtype

    def _convert(self, name: str, source: Array) -> Array:
        dtype, result = getattr(self, name).dtype, source
        if self.forceCopy or source.dtype != dtype:
            setattr(self, name, np.empty(0, dtype))  # lets its memory be recycled
            result = self._empty(name, source.shape, dtype)
            result[...] = source
        setattr(self, name, result)
        return result

    def updateOutput(self, input: Array) -> Array:
        return self._convert("output", self._array("input", input))

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        return self._convert("gradInput", self._array("gradOutput", gradOutput))

    def type(self, type: DTypeLike | None = None, tensorCache: dict[Any, Any] | None = None) -> Any:
        if type is None:
            return self._type
        return self if self.dontCast else super().type(type, tensorCache)
