"""Modules that change the shape and not the elements."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import NOTHING, default, typename
from thnn.nn._core._plumbing import Plumbing

__all__ = ["Collapse", "Contiguous", "Reshape", "Squeeze", "Unsqueeze", "View"]


class Reshaping(Plumbing):
    """Views its input in another shape, or copies it if it is not contiguous."""

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        raise NotImplementedError

    def _sizes(self, given: Sequence[Any], least: int) -> tuple[int, ...]:
        if len(given) == 1 and np.ndim(given[0]) == 1:
            given = given[0]
        return tuple(self._count("a size", size, least) for size in given)

    def _reshape(self, result: str, source: Array, shape: tuple[int, ...]) -> Array:
        if source.size != math.prod(shape):
            raise ValueError(f"{self}: cannot give the shape {shape} to an array of {source.shape}")
        if not source.flags.c_contiguous:
            setattr(self, result, NOTHING)  # lets its memory be recycled
            source = self._copy(result, source)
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


class Contiguous(Reshaping):
    """Copies the input, and the gradient, unless it is contiguous."""

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class Collapse(Reshaping):
    """Flattens each sample. Input with more than `nInputDim` axes is a batch."""

    def __init__(self, nInputDim: int) -> None:
        super().__init__()
        self.nInputDim = self._count("nInputDim", nInputDim)

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batch_axes = len(shape) > self.nInputDim
        return *shape[:batch_axes], math.prod(shape[batch_axes:])


class Singleton(Reshaping):
    """Adds or removes axes of length 1, for which a view does whatever the strides."""

    numInputDims: int | None = None

    def setNumInputDims(self, numInputDims: int | None) -> Self:
        """Say how many axes one sample has, so that a batch can be told from it."""
        self.numInputDims = self._optional_count("numInputDims", numInputDims)
        return self

    def updateOutput(self, input: Array) -> Array:
        shape = self._output_shape(self._array("input", input).shape)
        self.output = view = input.reshape(shape)
        return view


class Squeeze(Singleton):
    """Removes the axis `dim` if its length is 1, or else all such axes of a sample."""

    dim: int | None = None

    def __init__(self, dim: int | None = None, numInputDims: int | None = None) -> None:
        super().__init__()
        self.dim = None if dim is None else self._integer("dim", dim)
        self.setNumInputDims(numInputDims)

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batch_axes = len(shape) - 1 == self.numInputDims
        if self.dim is not None:
            axis = self._axis(self.dim, len(shape), batch_axes)
            return tuple(n for i, n in enumerate(shape) if n != 1 or i != axis) or (1,)
        batch = (1,) if batch_axes and shape[0] == 1 else ()
        return batch + (tuple(n for n in shape if n != 1) or (1,))


class Unsqueeze(Singleton):
    """Inserts an axis of length 1 at `pos`, of samples that have `numInputDims` axes."""

    def __init__(self, pos: int, numInputDims: int | None = None) -> None:
        super().__init__()
        self.pos = self._integer("pos", pos)
        self.setNumInputDims(numInputDims)

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        batch_axes = len(shape) - default(self.numInputDims, len(shape))
        if batch_axes < 0:
            raise ValueError(
                f"{self}: input has shape {shape}, expected {self.numInputDims} axes or more"
            )
        axis = self._axis(self.pos, len(shape) + 1, batch_axes)
        return *shape[:axis], 1, *shape[axis:]

    def __repr__(self) -> str:
        return f"{typename(self)}(dim {self.pos})"
