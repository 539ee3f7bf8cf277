"""The base of the convolutions, and those that slide along time or scale a window's sum."""

from typing import Any, ClassVar, Self

from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._module import Affine
from thnn.nn._core._stage import Routines, Stage, fields

__all__ = [
    "SpatialSubSampling",
    "TemporalConvolution",
    "TemporalRowConvolution",
    "TemporalSubSampling",
]


class Filter(Stage, Affine):
    """A sliding window with a weight and a bias."""

    # What the routines take for work space, which they ignore.
    _scratch: ClassVar[tuple[None, ...]] = ()
    _backward_scratch: ClassVar[tuple[None, ...]] = ()
    _needs_bias: ClassVar[bool] = False
    _work = ("finput", "fgradInput", "_input", "_gradOutput")
    dW = dH = 1
    kW: int
    kH: int

    def noBias(self) -> Self:
        """Remove the bias, in the classes that can do without."""
        if self._needs_bias:
            raise TypeError(f"{typename(self)} cannot do without its bias")
        return super().noBias()

    def _folded(self, weight: Array) -> Array:
        """View the weight or its gradient in the shape that the routines want."""
        return weight

    def _forward(self, input: Array, output: Any) -> None:
        weight = self._folded(self.weight)
        self._routines.forward(input, output, weight, self.bias, *self._scratch, *self._settings)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        weight, scratch = self._folded(self.weight), self._backward_scratch
        self._routines.backward(input, gradOutput, gradInput, weight, *scratch, *self._settings)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        gradients = self._folded(self.gradWeight), self.gradBias
        self._routines.accumulate(
            input, gradOutput, *gradients, *self._scratch, *self._settings, default(scale, 1)
        )


class TemporalFilter(Filter):
    """A window of `kW` frames that moves by `dW`."""

    _axes = "W"
    _settings = fields("kW dW")

    def _set_window(self, inputFrameSize: int, kW: int, dW: int | None) -> None:
        self.inputFrameSize = self._count("inputFrameSize", inputFrameSize)
        self._set_each("k", kW)
        self._set_each("d", dW, otherwise=1)

    def _fan_in(self) -> int:
        return self.kW * self.inputFrameSize


class TemporalConvolution(TemporalFilter):
    """Convolves `([N,] frames, inputFrameSize)` sequences."""

    _routines = Routines("TemporalConvolution")
    _needs_bias = True

    def __init__(
        self, inputFrameSize: int, outputFrameSize: int, kW: int, dW: int | None = 1
    ) -> None:
        self._set_window(inputFrameSize, kW, dW)
        self.outputFrameSize = self._count("outputFrameSize", outputFrameSize)
        super().__init__((self.outputFrameSize, self._fan_in()))

    def _forward(self, input: Array, output: Any) -> None:
        sizes = self.inputFrameSize, self.outputFrameSize
        self._routines.forward(input, output, self.weight, self.bias, *self._settings, *sizes)


class TemporalRowConvolution(TemporalFilter):
    """Convolves each feature of a sequence by itself. With `featFirst`, time is the last axis."""

    _routines = Routines("TemporalRowConvolution")
    _scratch = _backward_scratch = None, None
    featFirst = False

    def __init__(
        self, inputFrameSize: int, kW: int, dW: int | None = 1, featFirst: bool | None = False
    ) -> None:
        self._set_window(inputFrameSize, kW, dW)
        self.featFirst = bool(featFirst)
        super().__init__((self.inputFrameSize, 1, self.kW))

    @property
    def _settings(self) -> tuple[Any, ...]:
        return self.kW, self.dW, 0, self.featFirst

    def __repr__(self) -> str:
        stride = f", {self.dW}" if self.dW != 1 else ""
        return f"{typename(self)}({self.inputFrameSize}, {self.kW}{stride}){self._bias_note()}"


class TemporalSubSampling(TemporalFilter):
    """Sums each window of a sequence, then scales and shifts each feature."""

    _routines = Routines("TemporalSubSampling")
    _needs_bias = True

    def __init__(self, inputFrameSize: int, kW: int, dW: int | None = 1) -> None:
        self._set_window(inputFrameSize, kW, dW)
        super().__init__((self.inputFrameSize,))

    def _fan_in(self) -> int:
        return self.kW

    def _forward(self, input: Array, output: Any) -> None:
        settings = *self._settings, self.inputFrameSize
        self._routines.forward(input, output, self.weight, self.bias, *settings)


class SpatialSubSampling(Filter):
    """Sums each window of an image, then scales and shifts each plane."""

    _routines = Routines("SpatialSubSampling")
    _settings = fields("kW kH dW dH")
    _needs_bias = True

    def __init__(
        self, nInputPlane: int, kW: int, kH: int, dW: int | None = 1, dH: int | None = 1
    ) -> None:
        self.nInputPlane = self._count("nInputPlane", nInputPlane)
        self._set_each("k", kW, kH)
        self._set_each("d", dW, dH, otherwise=1)
        super().__init__((self.nInputPlane,))

    def _fan_in(self) -> int:
        return self.kW * self.kH
