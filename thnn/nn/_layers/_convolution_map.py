"""Convolutions that link only the planes named in a table."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import thnn
from thnn._typing import Array
from thnn.nn._core._component import typename
from thnn.nn._core._stage import Routines
from thnn.nn._layers._filter import Filter

__all__ = ["SpatialConvolutionMap", "SpatialFullConvolutionMap"]


class ConvolutionMap(Filter):
    """Has a `(kH, kW)` filter for each row of `conMatrix`: an input plane and an output plane."""

    _needs_bias = True

    def __init__(
        self, conMatrix: ArrayLike, kW: int, kH: int, dW: int | None = 1, dH: int | None = 1
    ) -> None:
        table = np.array(conMatrix, np.float64)
        if table.shape[1:] != (2,) or not table.size:
            raise ValueError(
                f"{typename(self)}: conMatrix has shape {table.shape}, expected (links, 2)"
            )
        if not (np.isfinite(table) & (table >= 0) & (table == np.floor(table))).all():
            raise ValueError(f"{typename(self)}: conMatrix must hold whole numbers from 0")
        self.connTable = table
        self.nInputPlane, self.nOutputPlane = (int(last) + 1 for last in table.max(axis=0))
        self._set_each("k", kW, kH)
        self._set_each("d", dW, dH, otherwise=1)
        super().__init__((len(table), self.kH, self.kW), (self.nOutputPlane,))

    @property
    def _settings(self) -> tuple[Any, ...]:
        table = self.connTable.astype(self.weight.dtype, copy=False)
        return table, self.nInputPlane, self.nOutputPlane, self.dW, self.dH

    def reset(self, stdv: float | None = None) -> Self:
        if stdv is not None:
            return super().reset(stdv)
        targets = self.connTable[:, 1].astype(np.intp)
        links = np.bincount(targets, minlength=self.nOutputPlane).clip(min=1)
        bounds = 1 / np.sqrt(self.kW * self.kH * links)
        for array, bound in (self.weight, bounds[targets, None, None]), (self.bias, bounds):
            array[...] = thnn.default_generator.uniform(0, 1, array.shape) * (2 * bound) - bound
        return self

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        parameters = self.weight, self.bias
        self._routines.backward(input, gradOutput, gradInput, *parameters, *self._settings)


class SpatialConvolutionMap(ConvolutionMap):
    """Convolves along the links of `conMatrix`, a table such as `nn.tables` makes."""

    _routines = Routines("SpatialConvolutionMap")

    def decayParameters(self, decay: float) -> None:
        """Shrink the weight and the bias by the fraction `decay`."""
        self.weight *= 1 - decay
        self.bias *= 1 - decay


class SpatialFullConvolutionMap(ConvolutionMap):
    """SpatialConvolutionMap with a transposed convolution on each link."""

    _routines = Routines("SpatialFullConvolutionMap")
