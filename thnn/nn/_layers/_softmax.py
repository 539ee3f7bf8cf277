"""SoftMax and its kin."""

from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import misfit
from thnn.nn._core._stage import Routines, Stage

__all__ = ["LogSoftMax", "SoftMax", "SoftMin", "SpatialLogSoftMax", "SpatialSoftMax"]


class OverClasses(Stage):
    """A function along the class axis: 0 for 1-d and 3-d input, and 1 for batches of those."""

    def _axis(self, input: Array) -> int:
        if not 1 <= input.ndim <= 4:
            raise misfit(self, "input", input.shape, "1-d to 4-d")
        return 1 - input.ndim % 2

    def _forward(self, input: Array, output: Any) -> None:
        self._routines.forward(input, output, self._axis(input))

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(None, gradOutput, gradInput, self.output, self._axis(self.output))


class SoftMax(OverClasses):
    """`exp(input) / sum(exp(input))` along axis 0 of 1-d and 3-d input, or 1 of 2-d and 4-d."""

    _routines = Routines("SoftMax")


class LogSoftMax(OverClasses):
    """The logarithm of SoftMax, computed without overflow."""

    _routines = Routines("LogSoftMax")


class SpatialSoftMax(OverClasses):
    """SoftMax over the planes of `([N,] C, H, W)` images."""

    _routines = Routines("SoftMax")


class SpatialLogSoftMax(OverClasses):
    """LogSoftMax over the planes of `([N,] C, H, W)` images."""

    _routines = Routines("LogSoftMax")


class SoftMin(OverClasses):
    """SoftMax of the negated input."""

    _routines = Routines("SoftMax")
    _work = ("mininput",)

    def _forward(self, input: Array, output: Any) -> None:
        super()._forward(np.negative(input, out=self._renew("mininput", input)), output)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        super()._backward(input, gradOutput, gradInput)
        np.asarray(gradInput)[...] *= -1
