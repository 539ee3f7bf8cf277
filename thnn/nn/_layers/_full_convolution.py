"""Transposed convolutions, which Torch calls full."""

from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._stage import Routines, fields
from thnn.nn._layers._convolution import Counts, PlaneFilter

__all__ = ["SpatialFullConvolution", "VolumetricFullConvolution"]


class FullConvolution(PlaneFilter):
    """Takes an array, or a list of it and one whose size decides the extra length `adj`."""

    adjT = adjW = adjH = 0

    def __init__(
        self, planes: Counts, kernel: Counts, stride: Counts, pad: Counts, adj: Counts
    ) -> None:
        self._set_window(planes, kernel, stride, pad)
        self._set_each("adj", *adj, otherwise=0)
        for axis, extra, step in zip(self._axes, self._each("adj"), self._each("d"), strict=True):
            if extra >= step:
                raise ValueError(
                    f"{typename(self)}: adj{axis} is {extra}, expected less than d{axis} ({step})"
                )
        self.ones = np.empty(0)
        shape = self.nInputPlane, self.nOutputPlane, *self._in_array_order("k")
        super().__init__(shape, (self.nOutputPlane,))

    def _unpack(self, input: Any) -> tuple[Array, tuple[int, ...]]:
        """Return the array to convolve, and the settings for it."""
        if not isinstance(input, list):
            return input, (*self._settings, *self._each("adj"))
        rank = len(self._axes)
        if len(input) != 2 or np.ndim(input[1]) < rank:
            raise ValueError(
                f"{typename(self)}: expected a list of the input and an array of at least "
                f"{rank} axes that has the size wanted"
            )
        *time, height, width = np.shape(input[1])[-rank:]
        axes = zip((*time, width, height), *map(self._each, ("k", "d", "pad")), strict=True)
        return input[0], (*self._settings, *((n + 2 * pad - k) % d for n, k, d, pad in axes))

    def updateOutput(self, input: Any) -> Array:
        array, settings = self._unpack(input)
        output = self._blank("output", self._check("input", array, self.weight))
        self._routines.forward(array, output, self.weight, self.bias, *self._scratch, *settings)
        return self._keep("output", output)

    def updateGradInput(self, input: Any, gradOutput: Array) -> Any:
        if self.gradInput is None:
            return None
        array, settings = self._unpack(input)
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput, self.weight))
        scratch = self._backward_scratch
        self._routines.backward(array, gradOutput, gradInput, self.weight, *scratch, *settings)
        self._keep("gradInput", gradInput)
        if array is not input:
            self.gradInput = [self.gradInput, np.zeros_like(input[1])]
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Array, scale: float | None = 1) -> None:
        array, settings = self._unpack(input)
        gradients = self.gradWeight, self.gradBias
        self._routines.accumulate(
            array, gradOutput, *gradients, *self._scratch, *settings, default(scale, 1)
        )

    def __repr__(self) -> str:
        return self._describe(after=self._note("adj"))


class SpatialFullConvolution(FullConvolution):
    """The transpose of SpatialConvolution. An output width is `(W - 1) dW - 2 padW + kW + adjW`.

    The weight is `(nInputPlane, nOutputPlane, kH, kW)`.
    """

    _routines = Routines("SpatialFullConvolution")
    _settings = fields("kW kH dW dH padW padH")
    _backward_scratch = (None,)

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = 0,
        adjW: int | None = 0,
        adjH: int | None = 0,
    ) -> None:
        planes = nInputPlane, nOutputPlane
        super().__init__(planes, (kW, kH), (dW, dH), (padW, padH), (adjW, adjH))

    def __repr__(self) -> str:
        return super().__repr__() + self._bias_note()


class VolumetricFullConvolution(FullConvolution):
    """The transpose of VolumetricConvolution."""

    _routines = Routines("VolumetricFullConvolution")
    _axes = "TWH"
    _settings = fields("kT kW kH dT dW dH padT padW padH")

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = 1,
        dW: int | None = 1,
        dH: int | None = 1,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
        adjT: int | None = 0,
        adjW: int | None = 0,
        adjH: int | None = 0,
    ) -> None:
        planes, padding = (nInputPlane, nOutputPlane), (padT, padW, padH)
        super().__init__(planes, (kT, kW, kH), (dT, dW, dH), padding, (adjT, adjW, adjH))
        self.finput, self.fgradInput = np.empty(0), np.empty(0)
