"""Pooling whose windows follow from the size of the input, and pooling across features."""

import math
from typing import Any, Self

import numpy as np

import thnn
from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._stage import Routines, Stage, fields, joined
from thnn.nn._layers._pooling import INDEX, Selecting

__all__ = [
    "FeatureLPPooling",
    "SpatialAdaptiveAveragePooling",
    "SpatialAdaptiveMaxPooling",
    "SpatialFractionalMaxPooling",
    "TemporalDynamicKMaxPooling",
    "VolumetricFractionalMaxPooling",
]


class Adaptive(Stage):
    """A pooling of `([N,] C, height, width)` images to `([N,] C, H, W)`."""

    _settings = fields("W H")

    def __init__(self, W: int, H: int) -> None:
        super().__init__()
        self._set_each("", W, H)


class SpatialAdaptiveAveragePooling(Adaptive):
    """The means of `W` by `H` windows that cover an image of any size."""

    _routines = Routines("SpatialAdaptiveAveragePooling")

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, input.shape[:-2] + self._settings[::-1])
        self._routines.backward(input, gradOutput, gradInput)


class SpatialAdaptiveMaxPooling(Adaptive, Selecting):
    """The maxima of `W` by `H` windows that cover an image of any size."""

    _routines = Routines("SpatialAdaptiveMaxPooling")

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.indices)


class FractionalMaxPooling(Selecting):
    """The maxima of windows at random strides, which give an output of a size or a ratio."""

    outT = outW = outH = ratioT = ratioW = ratioH = None
    randomSamples: Array | None = None
    newRandomPool = False  # Torch7's name for the opposite: the regions are kept

    def __init__(self, window: tuple[int, ...], sizes: tuple[float, ...]) -> None:
        super().__init__()
        for axis, taps in zip(self._axes, window, strict=True):
            setattr(self, f"poolSize{axis}", self._count(f"poolSize{axis}", taps, least=2))
        self.newRandomPool = False
        if all(self._real("an output size", size) >= 1 for size in sizes):
            self._set_each("out", *sizes)
        elif all(0 < size < 1 for size in sizes):
            vars(self).update(zip((f"ratio{axis}" for axis in self._axes), sizes, strict=True))
        else:
            raise ValueError(
                f"{typename(self)}: the output is given as {sizes}, "
                "expected all sizes from 1 or all ratios between 0 and 1"
            )

    def fixPoolingRegions(self, val: bool | None = True) -> Self:
        """Keep the windows from one call to the next, or with False draw them anew each time."""
        self.newRandomPool = default(val, True)
        return self

    def _sizes(self, input: Array) -> tuple[int, ...]:
        """Return the output's size and then the window's."""
        sizes = self._each("out")
        if None in sizes:
            axes = zip(reversed(input.shape), self._each("ratio"), strict=False)
            sizes = tuple(math.floor(length * ratio) for length, ratio in axes)
        return *sizes, *self._each("poolSize")

    def _forward(self, input: Array, output: Any) -> None:
        rank = len(self._axes)
        self._check_rank(input, rank + 1)
        shape = (1, *input.shape[:-rank], rank)[-3:]
        samples = self.randomSamples
        if samples is None or samples.shape != shape or not self.newRandomPool:
            samples = thnn.default_generator.uniform(0, 1, shape)
        self.randomSamples = samples.astype(input.dtype, copy=False)
        indices = self._blank("indices", INDEX)
        self._routines.forward(input, output, *self._sizes(input), indices, self.randomSamples)
        self._keep("indices", indices)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, *self._sizes(input), self.indices)

    def clearState(self) -> Self:
        self.randomSamples = None
        return super().clearState()

    def __repr__(self) -> str:
        sizes = joined((size or 0 for size in self._each("out")), "x")  # Lua prints a ratio as 0
        return f"{typename(self)}({sizes}, {joined(self._each('poolSize'))})"


class SpatialFractionalMaxPooling(FractionalMaxPooling):
    """Max pooling at random strides to the width `arg1` and height `arg2`, or by those ratios."""

    _routines = Routines("SpatialFractionalMaxPooling")

    def __init__(self, poolSizeW: int, poolSizeH: int, arg1: float, arg2: float) -> None:
        super().__init__((poolSizeW, poolSizeH), (arg1, arg2))


class VolumetricFractionalMaxPooling(FractionalMaxPooling):
    """SpatialFractionalMaxPooling of `([N,] C, H, W, T)` volumes: here time is the last axis."""

    _routines = Routines("VolumetricFractionalMaxPooling")
    _axes = "TWH"

    def __init__(
        self, poolSizeT: int, poolSizeW: int, poolSizeH: int, arg1: float, arg2: float, arg3: float
    ) -> None:
        super().__init__((poolSizeT, poolSizeW, poolSizeH), (arg1, arg2, arg3))


class TemporalDynamicKMaxPooling(Selecting):
    """The `max(minK, ceil(factor * frames))` largest values of each feature, in their order."""

    factor: float = 0

    def __init__(self, minK: int, factor: float | None = 0) -> None:
        super().__init__()
        self.minK = self._count("minK", minK)
        self.factor = self._real("factor", default(factor, 0))

    def _forward(self, input: Array, output: Any) -> None:
        self._check_rank(input, 2)
        frames = input.shape[-2]
        k = max(self.minK, math.ceil(self.factor * frames))
        if k > frames:
            raise ValueError(f"{typename(self)}: input has {frames} frames, expected {k} or more")
        # Sorting the reversed frames lets NaN and the first of equals win, as in max pooling.
        largest = np.argsort(np.flip(input, -2), axis=-2, kind="stable")[..., -k:, :]
        self.indices = np.sort(frames - 1 - largest, axis=-2)
        values = np.take_along_axis(input, self.indices, -2)
        np.copyto(np.asarray(output.resize_(values.shape)), values)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, self.indices.shape)
        gradient = np.asarray(gradInput.resize_(input.shape))
        gradient.fill(0)
        np.put_along_axis(gradient, self.indices, gradOutput, -2)


class FeatureLPPooling(Stage):
    """The `power`-norm of each `width` features, which are axis 1 if `batch_mode` and else 0."""

    _routines = Routines("FeatureLPPooling")
    _settings = fields("power width stride batch_mode")
    batch_mode = False

    def __init__(
        self, width: int, stride: int, power: float, batch_mode: bool | None = False
    ) -> None:
        super().__init__()
        self.width, self.stride = self._count("width", width), self._count("stride", stride)
        self.power, self.batch_mode = self._real("power", power), bool(batch_mode)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(gradOutput, input, self.output, gradInput, *self._settings)

    def __repr__(self) -> str:
        window = f"w{self.width} s{self.stride}"
        return f"{typename(self)}({window} power {self.power:g} batch {self.batch_mode:d})"
