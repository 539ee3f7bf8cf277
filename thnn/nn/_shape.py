"""Modules that change the shape and not the elements."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thnn._typing import Array
from thnn.nn._component import typename
from thnn.nn._module import Module


class Reshaping(Module):
    """Views its input in another shape, or copies it if it is not contiguous."""

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        raise NotImplementedError

    def _sizes(self, given: Sequence[Any], least: int) -> tuple[int, ...]:
        if len(given) == 1 and np.ndim(given[0]) == 1:
            given = given[0]
        return tuple(self._count("a size", size, least) for size in given)

    def _array(self, name: str, value: Array) -> Array:
        """Admit any dtype, since indices are reshaped too."""
        if not isinstance(value, np.ndarray):
            self._check(name, value)
        return value

    def _reshape(self, result: str, source: Array, shape: tuple[int, ...]) -> Array:
        if source.size != math.prod(shape):
            raise ValueError(f"{self}: cannot give the shape {shape} to an array of {source.shape}")
        if not source.flags.c_contiguous and source.dtype in (np.float32, np.float64):
            packed = self._renew(result, source)
            packed[...] = source
            source = packed
        view = source.reshape(shape)
        setattr(self, result, view)
        return view

    def updateOutput(self, input: Array) -> Array:
        return self._reshape("output", input, self._output_shape(self._array("input", input).shape))

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        shape = self._array("input", input).shape
        return self._reshape("gradInput", self._array("gradOutput", gradOutput), shape)


class View(Reshaping):
    """Views the input with the given sizes, of which one may be -1. The rest makes a batch axis."""

    def __init__(self, *size: int | Sequence[int]) -> None:
        super().__init__()
        self.resetSize(*size)
        self.numInputDims: int | None = None

    def resetSize(self, *size: int | Sequence[int]) -> Self:
        """Take new sizes."""
        sizes = self._sizes(size, least=-1)
        if sizes.count(-1) > 1 or 0 in sizes:
            raise ValueError(
                f"{typename(self)}: the sizes are {sizes}, expected no 0 and at most one -1"
            )
        self.size, self.numElements = sizes, abs(math.prod(sizes))
        return self

    def setNumInputDims(self, numInputDims: int) -> Self:
        """Say how many axes one sample has, so that any before them count as the batch."""
        self.numInputDims = self._count("numInputDims", numInputDims)
        return self

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batch_axes = max(len(shape) - (self.numInputDims or len(shape)), 0)
        spare, remainder = divmod(math.prod(shape[batch_axes:]), self.numElements)
        if remainder:
            raise ValueError(f"{self}: an input of shape {shape} does not divide into these sizes")
        batch, sizes = math.prod(shape[:batch_axes]), tuple(self.size)
        if -1 in sizes:
            sizes = tuple(spare if size == -1 else size for size in sizes)
        else:
            batch *= spare
        return (batch, *sizes) if batch_axes or batch != 1 else sizes

    def __repr__(self) -> str:
        return f"{typename(self)}({', '.join(map(str, self.size))})"


class Reshape(Reshaping):
    """Gives each sample the given sizes.

    A last argument of True or False says whether the first axis is a batch. Without it, that axis
    is one if its length is 1 or if the input has another number of elements than a sample.
    """

    def __init__(
        self, *size: int | Sequence[int] | bool | None, batchMode: bool | None = None
    ) -> None:
        super().__init__()
        if size and isinstance(last := size[-1], bool | None):
            size, batchMode = size[:-1], last
        self.size, self.batchMode = self._sizes(size, least=-1), batchMode
        if self.size.count(-1) > 1:
            raise ValueError(
                f"{typename(self)}: the sizes are {self.size}, expected at most one -1"
            )
        self.nelement = math.prod(self.size)

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batched = self.batchMode
        if batched is None:
            batched = math.prod(shape) != self.nelement or shape[:1] == (1,)
        batch, sample = (shape[:1], shape[1:]) if batched else ((), shape)
        inferred = math.prod(sample) // (abs(self.nelement) or 1)
        return *batch, *(inferred if size == -1 else size for size in self.size)

    def __repr__(self) -> str:
        return f"{typename(self)}({'x'.join(map(str, self.size))})"
