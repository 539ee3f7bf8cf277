"""Pooling over windows of a fixed size and stride, and its undoing."""

from typing import Any, Self

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import typename
from thnn.nn._core._stage import Routines, Stage, fields, joined

__all__ = [
    "SpatialAveragePooling",
    "SpatialDilatedMaxPooling",
    "SpatialMaxPooling",
    "SpatialMaxUnpooling",
    "TemporalMaxPooling",
    "VolumetricAveragePooling",
    "VolumetricDilatedMaxPooling",
    "VolumetricMaxPooling",
    "VolumetricMaxUnpooling",
]

INDEX = np.dtype(np.int64)


class Selecting(Stage):
    """A pooling that notes in `indices` where it found each maximum."""

    _work: tuple[str, ...] = ("indices",)
    indices: Array = np.empty(0, INDEX)

    def _forward(self, input: Array, output: Any) -> None:
        indices = self._blank("indices", INDEX)
        self._routines.forward(input, output, indices, *self._settings)
        self._keep("indices", indices)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.indices, *self._settings)


class Window(Stage):
    """A pooling of images or volumes."""

    padT = padW = padH = 0
    ceil_mode = False

    def ceil(self) -> Self:
        """Round the output size up, so that the last window may overhang."""
        self.ceil_mode = True
        return self

    def floor(self) -> Self:
        """Round the output size down, which is the default."""
        self.ceil_mode = False
        return self

    def _describe(self, after: str = "") -> str:
        window = f"{joined(self._each('k'), 'x')}, {joined(self._each('d'))}"
        return f"{typename(self)}({window}{self._note('pad')}{after})"

    def __repr__(self) -> str:
        return self._describe()


class MaxPooling(Selecting, Window):
    """The maximum of each window. It remembers the input's size for unpooling."""

    def __init__(self, kernel: Any, stride: Any, pad: Any) -> None:
        super().__init__()
        self._set_each("k", *kernel)
        self._set_each("d", *stride, otherwise="k")
        self._set_each("pad", *pad, otherwise=0)
        self.ceil_mode = False
        self.indices = np.empty(0, INDEX)


class SpatialMaxPooling(MaxPooling):
    """The maximum of each window of `([N,] C, H, W)` images. Strides default to the window."""

    _routines = Routines("SpatialMaxPooling")
    _settings = fields("kW kH dW dH padW padH ceil_mode")

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__((kW, kH), (dW, dH), (padW, padH))

    def _forward(self, input: Array, output: Any) -> None:
        super()._forward(input, output)
        self.iheight, self.iwidth = input.shape[-2:]


class SpatialDilatedMaxPooling(SpatialMaxPooling):
    """SpatialMaxPooling with taps `dilationW` and `dilationH` apart."""

    _routines = Routines("SpatialDilatedMaxPooling")
    _settings = fields("kW kH dW dH padW padH dilationW dilationH ceil_mode")
    dilationW = dilationH = 1

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
        padW: int | None = 0,
        padH: int | None = 0,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(kW, kH, dW, dH, padW, padH)
        self._set_each("dilation", dilationW, dilationH, otherwise=1)

    def __repr__(self) -> str:
        return self._describe(self._note("dilation"))


class VolumetricMaxPooling(MaxPooling):
    """The maximum of each window of `([N,] C, T, H, W)` volumes. Strides default to the window."""

    _routines = Routines("VolumetricMaxPooling")
    _axes = "TWH"
    _settings = fields("kT kW kH dT dW dH padT padW padH ceil_mode")

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__((kT, kW, kH), (dT, dW, dH), (padT, padW, padH))

    def _forward(self, input: Array, output: Any) -> None:
        super()._forward(input, output)
        self.itime, self.iheight, self.iwidth = input.shape[-3:]


class VolumetricDilatedMaxPooling(VolumetricMaxPooling):
    """VolumetricMaxPooling with taps `dilationT`, `dilationW` and `dilationH` apart."""

    _routines = Routines("VolumetricDilatedMaxPooling")
    _settings = fields("kT kW kH dT dW dH padT padW padH dilationT dilationW dilationH ceil_mode")
    dilationT = dilationW = dilationH = 1

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
        dilationT: int | None = 1,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_each("dilation", dilationT, dilationW, dilationH, otherwise=1)

    def __repr__(self) -> str:
        return self._describe(self._note("dilation"))


class TemporalMaxPooling(Selecting):
    """The maximum of each `kW` frames of `([N,] frames, features)`. `dW` defaults to `kW`."""

    _routines = Routines("TemporalMaxPooling")
    _axes = "W"
    _settings = fields("kW dW")

    def __init__(self, kW: int, dW: int | None = None) -> None:
        super().__init__()
        self._set_each("k", kW)
        self._set_each("d", dW, otherwise="k")


class SpatialAveragePooling(Window):
    """The mean of each window of `([N,] C, H, W)` images, or with `divide` unset the sum.

    Unlike those of the other poolings, the strides default to 1.
    """

    _routines = Routines("SpatialAveragePooling")
    _settings = fields("kW kH dW dH padW padH ceil_mode count_include_pad")
    dW = dH = 1
    count_include_pad = divide = True
    kW: int
    kH: int

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__()
        self._set_each("k", kW, kH)
        self._set_each("d", dW, dH, otherwise=1)
        self._set_each("pad", padW, padH, otherwise=0)
        self.ceil_mode, self.count_include_pad, self.divide = False, True, True

    def setCountIncludePad(self) -> Self:
        """Count padding as zeros, which is the default."""
        self.count_include_pad = True
        return self

    def setCountExcludePad(self) -> Self:
        """Leave padding out of the mean."""
        self.count_include_pad = False
        return self

    def _forward(self, input: Array, output: Any) -> None:
        super()._forward(input, output)
        if not self.divide:
            np.asarray(output)[...] *= self.kW * self.kH

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        super()._backward(input, gradOutput, gradInput)
        if not self.divide:
            np.asarray(gradInput)[...] *= self.kW * self.kH


class VolumetricAveragePooling(Window):
    """The mean of each window of `([N,] C, T, H, W)` volumes. Strides default to the window."""

    _routines = Routines("VolumetricAveragePooling")
    _axes = "TWH"
    _settings = fields("kT kW kH dT dW dH padT padW padH ceil_mode count_include_pad")
    count_include_pad = True

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
    ) -> None:
        super().__init__()
        self._set_each("k", kT, kW, kH)
        self._set_each("d", dT, dW, dH, otherwise="k")


class MaxUnpooling(Selecting):
    """Puts each element where `poolingModule` last found a maximum, and zeros elsewhere."""

    _undoes: type[MaxPooling]
    # This module's fields, and those of the pooling that they are copied from.
    _copies: tuple[tuple[str, str], ...] = ("owidth", "iwidth"), ("oheight", "iheight")

    def __init__(self, poolingModule: MaxPooling) -> None:
        super().__init__()
        if not isinstance(poolingModule, self._undoes) or hasattr(poolingModule, "dilationW"):
            raise TypeError(
                f"{typename(self)}: poolingModule is {poolingModule!r}, "
                f"expected a nn.{self._undoes.__name__}"
            )
        if poolingModule._each("k") != poolingModule._each("d"):
            raise ValueError(
                f"{typename(self)}: the strides of {poolingModule} must equal its window"
            )
        self.pooling = poolingModule

    def setParams(self) -> None:
        """Take the indices and the size of the pooling's latest call."""
        if not (self.pooling.indices.ndim > 1 and hasattr(self.pooling, "iwidth")):
            raise ValueError(f"{typename(self)}: {self.pooling} must run first")
        self.indices = self.pooling.indices
        for own, theirs in self._copies:
            setattr(self, own, getattr(self.pooling, theirs))

    def _forward(self, input: Array, output: Any) -> None:
        self.setParams()
        self._routines.forward(input, output, self.indices, *self._settings)

    def __repr__(self) -> str:
        return f"{typename(self)} associated to {self.pooling}"


class SpatialMaxUnpooling(MaxUnpooling):
    """Undoes the latest call of a SpatialMaxPooling whose strides equal its window."""

    _routines = Routines("SpatialMaxUnpooling")
    _settings = fields("owidth oheight")
    _undoes = SpatialMaxPooling


class VolumetricMaxUnpooling(MaxUnpooling):
    """Undoes the latest call of a VolumetricMaxPooling whose strides equal its window."""

    _routines = Routines("VolumetricMaxUnpooling")
    _settings = fields("otime owidth oheight dT dW dH padT padW padH")
    _undoes = VolumetricMaxPooling
    _copies = (
        ("otime", "itime"),
        *MaxUnpooling._copies,
        *((name, name) for name in ("dT", "dW", "dH", "padT", "padW", "padH")),
    )
