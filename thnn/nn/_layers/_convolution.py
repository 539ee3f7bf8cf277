"""Convolutions of images and volumes."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from thnn import backend
from thnn._arrays import as_batch
from thnn._typing import Array
from thnn._windows import Windows
from thnn.nn._core._component import default, typename
from thnn.nn._core._stage import Routines, drop_batch_axis, fields, joined
from thnn.nn._layers._filter import Filter

__all__ = [
    "SpatialConvolution",
    "SpatialConvolutionLocal",
    "SpatialConvolutionMM",
    "SpatialDepthWiseConvolution",
    "SpatialDilatedConvolution",
    "VolumetricConvolution",
    "VolumetricDilatedConvolution",
]

Counts = Sequence[int | None]


class PlaneFilter(Filter):
    """A padded window from `nInputPlane` planes to `nOutputPlane`."""

    _scratch = None, None
    _backward_scratch: ClassVar[tuple[None, ...]] = None, None
    dT = 1
    padT = padW = padH = 0

    def _set_window(self, planes: Counts, kernel: Counts, stride: Counts, pad: Counts) -> None:
        self.nInputPlane = self._count("nInputPlane", planes[0])
        self.nOutputPlane = self._count("nOutputPlane", planes[1])
        self._set_each("k", *kernel)
        self._set_each("d", *stride, otherwise=1)
        self._set_each("pad", *pad, otherwise=0)

    def _in_array_order(self, prefix: str) -> tuple[int, ...]:
        *time, width, height = self._each(prefix)
        return *time, height, width

    def _fan_in(self) -> int:
        return self.nInputPlane * math.prod(self._in_array_order("k"))

    def _describe(self, before: str = "", after: str = "") -> str:
        stride, padding = self._each("d"), self._note("pad")
        window = joined(self._each("k"), "x")
        if padding or set(stride) != {1}:
            window += f", {joined(stride)}{padding}"
        planes = f"{self.nInputPlane} -> {self.nOutputPlane}"
        return f"{typename(self)}({planes}, {before}{window}{after})"

    def __repr__(self) -> str:
        return self._describe() + self._bias_note()


class Convolution(PlaneFilter):
    """The ordinary convolution, in which each of `groups` sees only its share of the planes."""

    groups = 1
    dilationT = dilationW = dilationH = 1

    def _weight_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self.nInputPlane, *self._in_array_order("k")

    def _unfolded(self, weight: Array) -> Array:
        return weight.reshape(self.nOutputPlane, -1, *self._in_array_order("k"))

    def _grouping(self) -> tuple[Any, Any, Any, int]:
        stride, padding, dilation = map(self._in_array_order, ("d", "pad", "dilation"))
        return stride, padding, dilation, self.groups

    def _batch(self, array: Array) -> Array:
        return as_batch(array, len(self._axes) + 2)

    def _forward(self, input: Array, output: Any) -> None:
        if self.groups == 1:
            super()._forward(input, output)
            return
        batch, weight = self._batch(input), self._unfolded(self.weight)
        backend.Convolution_updateOutput(batch, output, weight, self.bias, *self._grouping())
        if batch is not input:
            drop_batch_axis(output)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        if self.groups == 1:
            super()._backward(input, gradOutput, gradInput)
            return
        batches, weight = (self._batch(input), self._batch(gradOutput)), self._unfolded(self.weight)
        backend.Convolution_updateGradInput(*batches, gradInput, weight, *self._grouping())
        gradInput.resize_(input.shape)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        if self.groups == 1:
            super().accGradParameters(input, gradOutput, scale)
            return
        batches = self._batch(input), self._batch(gradOutput)
        gradients = self._unfolded(self.gradWeight), self.gradBias
        backend.Convolution_accGradParameters(
            *batches, *gradients, *self._grouping(), default(scale, 1)
        )


class Dilated(Convolution):
    """A convolution whose taps lie apart."""

    _backward_scratch = (None,)

    def _folded(self, weight: Array) -> Array:
        return self._unfolded(weight)

    def __repr__(self) -> str:
        return self._describe(after=self._note("dilation")) + self._bias_note()


class PlanarConvolution(Convolution):
    """The 2-d convolutions that share one constructor, and differ in the shape of their weight."""

    _routines = Routines("SpatialConvolutionMM")
    _settings = fields("kW kH dW dH padW padH")

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        padding = padW, default(padH, padW)
        self._set_window((nInputPlane, nOutputPlane), (kW, kH), (dW, dH), padding)
        super().__init__(self._weight_shape(), self._bias_shape())

    def _bias_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane,)


class SpatialConvolution(PlanarConvolution):
    """Convolves `([N,] nInputPlane, H, W)` images. `padH` defaults to `padW`.

    The weight is `(nOutputPlane, nInputPlane // groups, kH, kW)`, or that flattened to 2-d.
    """


class SpatialConvolutionMM(PlanarConvolution):
    """SpatialConvolution with the weight `(nOutputPlane, nInputPlane * kH * kW)`."""

    def _weight_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self._fan_in()


class SpatialDepthWiseConvolution(PlanarConvolution):
    """Convolves each plane by itself with `nOutputPlane` filters, and so multiplies the planes."""

    _routines = Routines("SpatialDepthWiseConvolution")

    def _weight_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self._fan_in()

    def _bias_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self.nInputPlane

    def _folded(self, weight: Array) -> Array:
        return self._unfolded(weight)


class SpatialDilatedConvolution(Dilated, SpatialConvolution):
    """SpatialConvolution with taps `dilationW` and `dilationH` apart."""

    _routines = Routines("SpatialDilatedConvolution")
    _settings = fields("kW kH dW dH padW padH dilationW dilationH")

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        self._set_each("dilation", dilationW, dilationH, otherwise=1)
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)


class VolumetricConvolution(Convolution):
    """Convolves `([N,] nInputPlane, T, H, W)` volumes. Each padding defaults to the one before."""

    _routines = Routines("VolumetricConvolutionMM")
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
        padW: int | None = None,
        padH: int | None = None,
    ) -> None:
        padW = default(padW, padT)
        padding = padT, padW, default(padH, padW)
        self._set_window((nInputPlane, nOutputPlane), (kT, kW, kH), (dT, dW, dH), padding)
        super().__init__(self._weight_shape())

    def __repr__(self) -> str:
        return self._describe()


class VolumetricDilatedConvolution(Dilated, VolumetricConvolution):
    """VolumetricConvolution with taps `dilationT`, `dilationW` and `dilationH` apart."""

    _routines = Routines("VolumetricDilatedConvolution")
    _settings = fields("kT kW kH dT dW dH padT padW padH dilationT dilationW dilationH")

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
        padW: int | None = None,
        padH: int | None = None,
        dilationT: int | None = 1,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        self._set_each("dilation", dilationT, dilationW, dilationH, otherwise=1)
        super().__init__(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)


class SpatialConvolutionLocal(PlaneFilter):
    """Convolves images of `iW` by `iH` with separate filters and biases for each output pixel."""

    _routines = Routines("SpatialConvolutionLocal")
    _settings = fields("kW kH dW dH padW padH iW iH oW oH")
    _needs_bias = True
    iW: int
    iH: int

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        iW: int,
        iH: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        padding = padW, default(padH, padW)
        self._set_window((nInputPlane, nOutputPlane), (kW, kH), (dW, dH), padding)
        self._set_each("i", iW, iH)
        self.oW = Windows(self.iW, self.kW, self.dW, self.padW).number
        self.oH = Windows(self.iH, self.kH, self.dH, self.padH).number
        if min(self.oW, self.oH) < 1:
            raise ValueError(
                f"{typename(self)}: a {kW}x{kH} kernel does not fit the padded {iW}x{iH} input"
            )
        filters = self.nOutputPlane, self.nInputPlane, self.kH, self.kW
        super().__init__((self.oH, self.oW, *filters), (self.nOutputPlane, self.oH, self.oW))

    def __repr__(self) -> str:
        return self._describe(before=f"{self.iW}x{self.iH}, ")
