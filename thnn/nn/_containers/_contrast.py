"""Normalisation of each pixel by the mean and the deviation of its neighbourhood."""

import math
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.nn import tables
from thnn.nn._containers._container import Sequential
from thnn.nn._core._component import NOTHING, default, misfit, typename
from thnn.nn._core._formula import Formula
from thnn.nn._core._module import Module
from thnn.nn._layers._activation import Threshold
from thnn.nn._layers._border import SpatialZeroPadding
from thnn.nn._layers._convolution import SpatialConvolution
from thnn.nn._layers._convolution_map import SpatialConvolutionMap
from thnn.nn._layers._pointwise import Sqrt, Square
from thnn.nn._layers._reduction import Sum
from thnn.nn._layers._table_math import CDivTable, CSubTable
from thnn.nn._layers._window import Replicate

__all__ = [
    "SpatialContrastiveNormalization",
    "SpatialDivisiveNormalization",
    "SpatialSubtractiveNormalization",
]


class Local(Module):
    """Holds the `kernel` that weights a neighbourhood. A vector is applied along both axes."""

    def __init__(self, nInputPlane: int | None, kernel: ArrayLike | None) -> None:
        super().__init__()
        self.nInputPlane = self._count("nInputPlane", default(nInputPlane, 1))
        self.kernel = np.ones((9, 9)) if kernel is None else np.array(kernel, np.float64)
        if self.kernel.ndim not in (1, 2) or self.kernel.size % 2 == 0:
            raise misfit(self, "kernel", self.kernel.shape, "one or two odd lengths")
        if not 0 < abs(total := self.kernel.sum()) < math.inf:
            raise ValueError(f"{typename(self)}: kernel sums to {total}, so it gives no mean")

    def _set_threshold(self, threshold: float | None, thresval: float | None) -> None:
        self.threshold = self._real("threshold", default(threshold, 1e-4))
        self.thresval = self._real("thresval", default(thresval, self.threshold))

    def clearState(self) -> Self:
        for part in vars(self).values():
            if isinstance(part, Module):
                part.clearState()
        return super().clearState()


class Smoothing(Local, Formula):
    """Sums over all planes of a neighbourhood.

    Torch7 runs a network of modules, which are all kept for saving. Here only the filters of
    `meanestimator` run, and the rest is done on their one plane instead of on a copy for each.
    """

    _work: tuple[str, ...] = ("coef", "_coef", "ones", "localsums", "adjustedsums")
    meanestimator: Sequential
    coef = NOTHING

    def _estimator(self) -> Sequential:
        planes, kernel = self.nInputPlane, self.kernel
        height, width = kernel.shape[0], kernel.shape[-1]
        filters: list[Module]
        if kernel.ndim == 2:
            filters = [SpatialConvolution(planes, 1, width, height)]
        else:
            rows = SpatialConvolutionMap(tables.oneToOne(planes), width, 1)
            filters = [rows, SpatialConvolution(planes, 1, 1, height)]
        estimator = Sequential().add(SpatialZeroPadding(*[width // 2] * 2, *[height // 2] * 2))
        for layer in filters:
            layer.weight[...] = kernel.reshape(layer.weight.shape[-2:])
            layer.bias.fill(0)
            estimator.add(layer)
        return estimator.add(Replicate(planes, 0, 3))

    def _filters(self) -> Sequential:
        # Old files filter each plane by itself, and go on with a Sum that cannot take a batch.
        filters, layers = Sequential(), self.meanestimator.modules
        filters.modules = list(takewhile(lambda x: not isinstance(x, Sum | Replicate), layers))
        return filters

    def _smooth(self, images: Array) -> Array:
        return summed(self._filters().updateOutput(images), -3)

    def _smooth_backward(self, images: Array, gradient: Array) -> Array:
        """Pull a gradient back through the last `_smooth`, which was given this shape."""
        filters = self._filters()
        spread = np.broadcast_to(gradient, filters.modules[-1].output.shape)
        gradInput: Array = filters.updateGradInput(images, spread)
        return gradInput

    def _coverage(self, input: Array) -> Array:
        """Return the sum of the weights that lie within the image, for each pixel."""
        # Torch7's has more axes, so neither trusts the one that the other has saved.
        if self.coef.shape != input.shape[-2:]:
            self.coef = self._smooth(np.ones(input.shape[-3:], input.dtype))[0]
        return self.coef

    def _operand(self, input: Array) -> Array:
        self._check("input", input, self.kernel)
        return input

    def _output_shape(self, input: Array) -> Shape:
        if input.ndim not in (3, 4) or input.shape[-3] != self.nInputPlane:
            raise misfit(self, "input", input.shape, f"([N,] {self.nInputPlane}, H, W)")
        return input.shape


class SpatialSubtractiveNormalization(Smoothing):
    """Subtracts the mean of a neighbourhood, over all planes and weighted by `kernel` (9 by 9)."""

    def __init__(self, nInputPlane: int | None = 1, kernel: ArrayLike | None = None) -> None:
        super().__init__(nInputPlane, kernel)
        self.kernel /= self.kernel.sum() * self.nInputPlane
        self.meanestimator, self.coef = self._estimator(), np.empty(0)
        self.subtractor, self.divider = CSubTable(), CDivTable()

    def _evaluate(self, input: Array, output: Array) -> None:
        coverage = self._coverage(input)
        np.subtract(input, self._smooth(input) / coverage, out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        of_sums = summed(gradOutput, -3) / self.coef
        np.subtract(gradOutput, self._smooth_backward(input, of_sums), out=gradInput)


class SpatialDivisiveNormalization(Smoothing):
    """Divides by the root mean square of a neighbourhood, over all planes and weighted by `kernel`.

    A divisor that is not above `threshold` is replaced by `thresval`, which defaults to it.
    """

    _work = ("coef", "_coef", "ones", "localstds", "adjustedstds", "thresholdedstds")
    localstds = NOTHING

    def __init__(
        self,
        nInputPlane: int | None = 1,
        kernel: ArrayLike | None = None,
        threshold: float | None = 1e-4,
        thresval: float | None = None,
    ) -> None:
        super().__init__(nInputPlane, kernel)
        self._set_threshold(threshold, thresval)
        passes = 2 if self.kernel.ndim == 1 else 1
        self.kernel /= self.kernel.sum() * self.nInputPlane ** (1 / passes)
        self.meanestimator, self.coef = self._estimator(), np.empty(0)
        self.stdestimator = self._estimator().insert(Square(), 0).add(Sqrt())
        self.normalizer, self.divider = CDivTable(), CDivTable()
        self.thresholder = Threshold(self.threshold, self.thresval)

    def _evaluate(self, input: Array, output: Array) -> None:
        coverage = self._coverage(input)
        self.localstds = np.sqrt(self._smooth(np.square(input, out=output)))
        np.divide(input, self.thresholder.updateOutput(self.localstds / coverage), out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        roots, divisors = self.localstds, self.thresholder.output
        np.divide(gradOutput, divisors, out=gradInput)
        of_divisors = -summed(gradInput * input, -3) / divisors
        of_roots = self.thresholder.backward(roots / self.coef, of_divisors) / self.coef
        # The 2 of the square cancels that of the root, whose slope at 0 is 0.
        of_sums = np.where(roots == 0, 0, of_roots / roots)
        gradInput += input * self._smooth_backward(input, of_sums)


class SpatialContrastiveNormalization(Local):
    """SpatialSubtractiveNormalization, and then SpatialDivisiveNormalization."""

    def __init__(
        self,
        nInputPlane: int | None = 1,
        kernel: ArrayLike | None = None,
        threshold: float | None = 1e-4,
        thresval: float | None = None,
    ) -> None:
        super().__init__(nInputPlane, kernel)
        self._set_threshold(threshold, thresval)
        self.normalizer = Sequential()
        self.normalizer.add(SpatialSubtractiveNormalization(nInputPlane, kernel))
        self.normalizer.add(SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval))

    def updateOutput(self, input: Array) -> Any:
        self.output = NOTHING  # lets its memory be recycled
        self.output = self.normalizer.updateOutput(input)
        return self.output

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        if self.gradInput is not None:
            self.gradInput = NOTHING
            self.gradInput = self.normalizer.updateGradInput(input, gradOutput)
        return self.gradInput
