"""Modules whose input includes indices or a mask."""

from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import parse_type, typename
from thnn.nn._core._indices import as_indices
from thnn.nn._core._plumbing import Stateless, resized

__all__ = ["Index", "MaskedSelect", "OneHot"]


class Index(Stateless):
    """Turns `[x, indices]` into the slices of `x` at those indices along `dimension`."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", dimension)
        self.gradInput = [np.empty(0), np.empty(0)]

    def _unpack(self, input: Any) -> tuple[Array, Array, int]:
        source, given = self._table("input", input, 2)
        axis = self._axis(self.dimension, self._array("input[0]", source).ndim)
        indices = as_indices(self, "input[1]", given, source.shape[axis])
        if indices.ndim != 1:
            raise ValueError(
                f"{typename(self)}: input[1] has shape {indices.shape}, expected a vector"
            )
        return source, indices, axis

    def _forward(self, input: Any) -> Array:
        source, indices, axis = self._unpack(input)
        output = self._empty("output", resized(source.shape, axis, len(indices)), source.dtype)
        return source.take(indices, axis, output, mode="clip")  # "raise" would buffer the output

    def _backward(self, input: Any, gradOutput: Array) -> list[Array]:
        source, indices, axis = self._unpack(input)
        terms = self._shaped("gradOutput", gradOutput, resized(source.shape, axis, len(indices)))
        gradient = self._empty("gradInput", source.shape, terms.dtype)
        gradient.fill(0)
        np.add.at(gradient.swapaxes(0, axis), indices, terms.swapaxes(0, axis))
        return [gradient, np.zeros(indices.shape, terms.dtype)]


class MaskedSelect(Stateless):
    """Turns `[x, mask]` into a vector of the elements of `x` where the mask is 1."""

    def __init__(self) -> None:
        super().__init__()
        self._maskIndices, self._maskIndexBuffer = np.empty(0, np.int64), np.empty(0, np.int64)
        self._maskIndexBufferCPU = np.empty(0, np.float32)
        self._gradBuffer, self._gradMask = np.empty(0), np.empty(0, np.uint8)

    def _unpack(self, input: Any) -> tuple[Array, Array]:
        source, given = self._table("input", input, 2)
        given = self._shaped("the mask", given, self._array("input[0]", source).shape)
        mask = given.astype(bool, copy=False)
        if mask is not given and (mask != given).any():
            raise ValueError(
                f"{typename(self)}: the mask holds {given[mask != given][0]}, expected 0 or 1"
            )
        return source, mask

    def _forward(self, input: Any) -> Any:
        source, mask = self._unpack(input)
        return source[mask]

    def _backward(self, input: Any, gradOutput: Array) -> Any:
        _, mask = self._unpack(input)
        gradInput = self._zeros("gradInput", input)
        gradInput[0][mask] = self._shaped("gradOutput", gradOutput, (int(mask.sum()),))
        return gradInput


class OneHot(Stateless):
    """Turns each index into a vector of `outputSize` zeros with a 1 at that index."""

    def __init__(self, outputSize: int) -> None:
        super().__init__()
        self.outputSize = self._count("outputSize", outputSize)

    def _forward(self, input: Any) -> Array:
        indices = as_indices(self, "input", input, self.outputSize)
        output = self._empty("output", (*indices.shape, self.outputSize), parse_type(self._type))
        output.fill(0)
        np.put_along_axis(output, indices[..., None], 1, axis=-1)
        return output

    def _backward(self, input: Any, gradOutput: Array) -> Any:
        return 0.0 if np.isscalar(input) else np.zeros(np.shape(input), parse_type(self._type))
