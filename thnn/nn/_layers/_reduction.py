"""Reductions along an axis, and division by a norm."""

import math
from typing import Any, ClassVar

import numpy as np

from thnn._sums import inner, norms, summed
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, misfit, typename
from thnn.nn._core._formula import Formula

__all__ = ["Max", "Mean", "Min", "Normalize", "Sum"]


class Reduction(Formula):
    """Reduces along `dimension`, or the next axis if the input has `nInputDims + 1` of them."""

    _pairs_by_count = True
    dimension = 0
    nInputDims: int | None = None
    squeeze = True

    def __init__(self, dimension: int | None = 0, nInputDims: int | None = None) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", default(dimension, 0))
        self.nInputDims = self._optional_count("nInputDims", nInputDims)

    def _axis(self, input: Array) -> int:
        batched = self.dimension >= 0 and input.ndim - 1 == self.nInputDims
        axis = self.dimension + batched
        if not -input.ndim <= axis < input.ndim:
            raise misfit(self, "input", input.shape, f"one with an axis {axis}")
        return axis % input.ndim

    def _unsqueezed(self, input: Array) -> Shape:
        axis = self._axis(input)
        return (*input.shape[:axis], 1, *input.shape[axis + 1 :])

    def _output_shape(self, input: Array) -> Shape:
        if not self.squeeze or input.ndim == 1:
            return self._unsqueezed(input)
        axis = self._axis(input)
        return input.shape[:axis] + input.shape[axis + 1 :]


class Sum(Reduction):
    """The sum along an axis, or with `sizeAverage` the mean. A vector gives shape `(1,)`."""

    sizeAverage = False

    def __init__(
        self,
        dimension: int | None = 0,
        nInputDims: int | None = None,
        sizeAverage: bool | None = False,
        squeeze: bool | None = True,
    ) -> None:
        super().__init__(dimension, nInputDims)
        self.sizeAverage = self._flag("sizeAverage", sizeAverage)
        self.squeeze = self._flag("squeeze", squeeze, True)

    def _evaluate(self, input: Array, output: Array) -> None:
        summed(input, self._axis(input), output, mean=bool(self.sizeAverage))

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        if self.sizeAverage:
            gradOutput = gradOutput / input.shape[self._axis(input)]
        gradInput[...] = gradOutput.reshape(self._unsqueezed(input))


class Mean(Sum):
    """The mean along an axis."""

    sizeAverage = True

    def __init__(self, dimension: int | None = 0, nInputDims: int | None = None) -> None:
        super().__init__(dimension, nInputDims, True)


class Extreme(Reduction):
    """Picks an element along an axis. The first of equal ones gets the gradient."""

    _work = ("_indices", "_output")
    _pick: ClassVar[np.ufunc]
    _locate: ClassVar["staticmethod[..., Any]"]

    def _evaluate(self, input: Array, output: Array) -> None:
        axis, kept = self._axis(input), output.reshape(self._unsqueezed(input))
        if not input.shape[axis]:
            raise misfit(self, "input", input.shape, f"elements along axis {axis}")
        kept[...] = self._pick.reduce(input, axis, keepdims=True)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        axis = self._axis(input)
        places = self._locate(input, axis, keepdims=True)
        gradInput.fill(0)
        np.put_along_axis(gradInput, places, gradOutput.reshape(places.shape), axis)


class Min(Extreme):
    """The minimum along an axis."""

    _pick, _locate = np.minimum, staticmethod(np.argmin)


class Max(Extreme):
    """The maximum along an axis."""

    _pick, _locate = np.maximum, staticmethod(np.argmax)


class Normalize(Formula):
    """Divides a vector, or each row, by `(sum(abs(x) ** p) + eps) ** (1 / p)`. `p` may be inf."""

    _work = ("_output", "_indices", "_gradInput", "buffer", "buffer2", "norm", "normp", "cross")
    eps = 1e-10

    def __init__(self, p: float, eps: float | None = 1e-10) -> None:
        super().__init__()
        self.p, self.eps = self._real("p", p), self._real("eps", default(eps, 1e-10))
        if not p > 0:
            raise ValueError(f"{typename(self)}: p is {p}, expected more than 0")

    def _output_shape(self, input: Array) -> Shape:
        if input.ndim not in (1, 2):
            raise misfit(self, "input", input.shape, "a vector or a matrix")
        return input.shape

    def _evaluate(self, input: Array, output: Array) -> None:
        np.divide(input, norms(input, self.p, eps=self.eps), out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        norm = norms(input, self.p, eps=self.eps)
        units = input / norm
        if self.p == math.inf:
            largest = np.abs(input).argmax(axis=-1, keepdims=True)
            slope = np.where(np.arange(input.shape[-1]) == largest, units, 0)
        else:
            slope = units * ((np.abs(input) + (self.eps if self.p < 2 else 0)) / norm) ** (
                self.p - 2
            )
        np.divide(gradOutput - slope * inner(units, gradOutput), norm, out=gradInput)

    def __repr__(self) -> str:
        return f"{typename(self)}({self.p:.{0 if self.p % 1 == 0 else 6}f})"
