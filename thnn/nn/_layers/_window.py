"""Modules that move elements: they select, reorder, repeat or pad."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, typename
from thnn.nn._core._plumbing import Stateless, resized, span

__all__ = ["Narrow", "Padding", "PixelShuffle", "Replicate", "Select", "Transpose"]


class Windowing(Stateless):
    """Copies a view of the input. The gradient goes back through the same view."""

    def _window(self, array: Array) -> Array:
        raise NotImplementedError

    def _output_shape(self, input: Shape, window: Shape) -> Shape:
        return window

    def _forward(self, input: Array) -> Array:
        output: Array = self._copy("output", self._window(self._array("input", input)))
        return output.reshape(self._output_shape(input.shape, output.shape))

    def _backward(self, input: Array, gradOutput: Array) -> Array:
        dtype = self._array("gradOutput", gradOutput).dtype
        gradInput = self._empty("gradInput", self._array("input", input).shape, dtype)
        window = self._window(gradInput)
        if window.size < gradInput.size:
            gradInput.fill(0)
        window[...] = self._shaped("gradOutput", gradOutput, window.shape)
        return gradInput


class Select(Windowing):
    """Takes the slice at `index` along `dimension`. Both may count from the end."""

    def __init__(self, dimension: int, index: int) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", dimension)
        self.index = self._integer("index", index)

    def _window(self, array: Array) -> Array:
        axis = self._axis(self.dimension, array.ndim)
        index = self._within("index", self.index, array.shape[axis], "entries")
        window = span(array, axis, index, 1)
        return window.squeeze(axis) if array.ndim > 1 else window


class Narrow(Windowing):
    """Takes `length` entries from `offset` along `dimension`. A length of -1 reaches the last."""

    length = 1

    def __init__(self, dimension: int, offset: int, length: int | None = 1) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", dimension)
        self.index = self._integer("offset", offset)
        self.length = self._integer("length", default(length, 1))

    def _window(self, array: Array) -> Array:
        axis = self._axis(self.dimension, array.ndim)
        size, start, length = array.shape[axis], self.index, self.length
        if start < 0:  # Torch7 drops entries from the end
            start, length = 0, size - length if length >= 0 else start - length - 2
        elif length < 0:
            length += size - start + 1
        if not 0 <= length <= size - start:
            raise IndexError(
                f"{typename(self)}: offset {self.index} and length {self.length} are out of range "
                f"for axis {axis} of {array.shape}"
            )
        return span(array, axis, start, length)


class Transpose(Windowing):
    """Swaps each given pair of axes in turn."""

    numInputDims: int | None = None

    def __init__(self, *permutations: Sequence[int]) -> None:
        super().__init__()
        pairs = (self._table("a pair of axes", pair, 2) for pair in permutations)
        self.permutations = [[self._integer("an axis", axis) for axis in pair] for pair in pairs]

    def setNumInputDims(self, numInputDims: int | None) -> Self:
        """Say how many axes one sample has, so that any before them count as the batch."""
        self.numInputDims = self._optional_count("numInputDims", numInputDims)
        return self

    def _window(self, array: Array) -> Array:
        batch_axes = max(array.ndim - default(self.numInputDims, array.ndim), 0)
        for pair in self.permutations:
            array = array.swapaxes(*(self._axis(axis, array.ndim, batch_axes) for axis in pair))
        return array


class PixelShuffle(Windowing):
    """Turns `(C * r * r, H, W)` into `(C, H * r, W * r)`, where r is `upscaleFactor`."""

    def __init__(self, upscaleFactor: int) -> None:
        super().__init__()
        self.upscaleFactor = self._count("upscaleFactor", upscaleFactor)
        self.upscaleFactorSquared = self.upscaleFactor**2

    def _window(self, array: Array) -> Array:
        r = self.upscaleFactor
        if array.ndim not in (3, 4) or array.shape[-3] % r**2:
            raise ValueError(
                f"{typename(self)}: input has shape {array.shape}, "
                f"expected 3 or 4 axes and a multiple of {r**2} planes"
            )
        planes = math.prod(array.shape[:-2]) // r**2
        return array.reshape(planes, r, r, *array.shape[-2:]).transpose(0, 3, 1, 4, 2)

    def _output_shape(self, input: Shape, window: Shape) -> Shape:
        *batch, planes, height, width = input
        r = self.upscaleFactor
        return *batch, planes // r**2, height * r, width * r


class Replicate(Stateless):
    """Views the input `nf` times along a new axis `dim`, of samples that have `ndim` axes."""

    dim = 0
    ndim: int | None = None

    def __init__(self, nf: int, dim: int | None = 0, ndim: int | None = None) -> None:
        super().__init__()
        self.nfeatures = self._count("nf", nf)
        self.dim = self._count("dim", default(dim, 0), least=0)
        self.ndim = self._optional_count("ndim", ndim)

    def _new_axis(self, input: Array) -> tuple[int, Shape]:
        ndim = self._array("input", input).ndim
        axis = self._axis(self.dim, ndim + 1, ndim > default(self.ndim, ndim))
        return axis, (*input.shape[:axis], self.nfeatures, *input.shape[axis:])

    def _forward(self, input: Array) -> Array:
        axis, shape = self._new_axis(input)
        return np.broadcast_to(np.expand_dims(input, axis), shape)

    def _backward(self, input: Array, gradOutput: Array) -> Array:
        axis, shape = self._new_axis(input)
        gradOutput = self._shaped("gradOutput", gradOutput, shape)
        return summed(gradOutput, axis, self._empty("gradInput", input.shape, gradOutput.dtype))


class Padding(Stateless):
    """Inserts `abs(pad)` entries of `value` along `dim`: at the end, or the start if `pad` < 0.

    They go `index` entries in from that end. Input that has not `nInputDim` axes is a batch.
    """

    nInputDim: int | None = None
    value: Any = 0
    index = 0

    def __init__(
        self,
        dim: int,
        pad: int,
        nInputDim: int | None = None,
        value: Any = 0,
        index: int | None = 0,
    ) -> None:
        super().__init__()
        self.dim, self.pad = self._integer("dim", dim), self._integer("pad", pad)
        self.nInputDim = self._optional_count("nInputDim", nInputDim)
        self.index = self._count("index", default(index, 0), least=0)
        self.value, self.outputSize = default(value, 0), ()

    def _layout(self, input: Array) -> tuple[int, int, Shape]:
        """Return the axis, the position of the padding along it, and the output's shape."""
        ndim = self._array("input", input).ndim
        axis = self._axis(self.dim, ndim, ndim != default(self.nInputDim, ndim))
        size = input.shape[axis]
        index = self._within("index", self.index, size + 1, "places")
        shape = resized(input.shape, axis, size + abs(self.pad))
        return axis, size - index if self.pad > 0 else index, shape

    def _forward(self, input: Array) -> Array:
        axis, start, shape = self._layout(input)
        output = self._empty("output", shape, input.dtype)
        before, padding, after = np.split(output, [start, start + abs(self.pad)], axis)
        before[...], after[...] = np.split(input, [start], axis)
        padding.fill(self.value)
        return output

    def _backward(self, input: Array, gradOutput: Array) -> Array:
        axis, start, shape = self._layout(input)
        gradOutput = self._shaped("gradOutput", gradOutput, shape)
        before, _, after = np.split(gradOutput, [start, start + abs(self.pad)], axis)
        gradInput = self._empty("gradInput", input.shape, gradOutput.dtype)
        return np.concatenate([before, after], axis, out=gradInput)
