"""What the modules that route arrays, and nested lists of them, have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._memory import SMALL_BYTES, assign, recycled
from thnn._tree import is_table, leaves
from thnn._typing import Array, DType, Shape
from thnn.nn._core._component import NOTHING, describe, quietly, typename
from thnn.nn._core._module import Module


def dtype_of(value: Any, otherwise: DType) -> DType:
    """Return the dtype of the first array in nested lists."""
    return next((x.dtype for x in leaves(value) if isinstance(x, np.ndarray)), otherwise)


def span(array: Array, axis: int, start: int, length: int) -> Array:
    return array[(slice(None),) * axis + (slice(start, start + length),)]


def slices(array: Array, axis: int) -> list[Array]:
    """Return a view for each position along an axis."""
    front: Any = (slice(None),) * (axis % array.ndim)
    return [array[*front, position, ...] for position in range(array.shape[axis])]


def resized(shape: Shape, axis: int, length: int) -> Shape:
    return *shape[:axis], length, *shape[axis + 1 :]


class Plumbing(Module):
    """Checks lists and axes, and makes results that consist of several arrays."""

    # Checks.

    def _table(self, name: str, value: Any, length: int | None = None) -> Sequence[Any]:
        if not is_table(value):
            raise TypeError(f"{typename(self)}: {name} is {describe(value)}, expected a list")
        if length is not None and len(value) != length:
            raise ValueError(f"{typename(self)}: {name} has {len(value)} items, expected {length}")
        table: Sequence[Any] = value
        return table

    def _arrays(self, name: str, value: Any, length: int | None = None) -> Sequence[Array]:
        """Admit a list of one or more arrays of one dtype."""
        arrays = self._table(name, value, length)
        if not arrays:
            raise ValueError(f"{typename(self)}: {name} is empty, expected one array or more")
        for position, array in enumerate(arrays):
            if not isinstance(array, np.ndarray) or array.dtype != arrays[0].dtype:
                self._check(f"{name}[{position}]", array, arrays[0] if position else None)
        return arrays

    def _within(self, name: str, position: int, count: int, unit: str) -> int:
        """Return a position that may count from the end as one that counts from the start."""
        if not -count <= position < count:
            raise IndexError(
                f"{typename(self)}: {name} {position} is out of range for {count} {unit}"
            )
        return position % count

    def _axis(self, dimension: int, ndim: int, batch_axes: int = 0) -> int:
        """Return the axis of a whole batch that is `dimension` of one sample."""
        axis = dimension + batch_axes if dimension >= 0 else dimension
        return self._within("axis", axis, ndim, "axes")

    # Results. Each array in a result has a `key` of its own, under which its memory is recycled.

    def _empty(self, key: str, shape: Shape, dtype: DType) -> Array:
        return recycled(shape, dtype, self._kept[key])

    def _copy(self, key: str, value: Any) -> Any:
        if type(value) is np.ndarray and value.nbytes <= SMALL_BYTES:
            return value.copy()
        if is_table(value):
            return [self._copy(f"{key}.{i}", item) for i, item in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return value
        return assign(self._empty(key, value.shape, value.dtype), value)

    def _zeros(self, key: str, like: Any) -> Any:
        if is_table(like):
            return [self._zeros(f"{key}.{i}", item) for i, item in enumerate(like)]
        if not isinstance(like, np.ndarray):
            return 0.0
        zeros = self._empty(key, like.shape, like.dtype)
        zeros.fill(0)
        return zeros

    @quietly
    def _add(self, key: str, total: Any, term: Any) -> Any:
        """Add a gradient to a `total` that starts as None. Those not computed count as zero."""
        if total is None or (isinstance(total, np.ndarray) and not total.size):
            return self._copy(key, total if term is None else term)
        if term is None or (isinstance(term, np.ndarray) and not term.size):
            return total
        if is_table(total):
            pairs = zip(total, self._table("a gradient", term, len(total)), strict=True)
            return [self._add(f"{key}.{i}", *pair) for i, pair in enumerate(pairs)]
        total += self._shaped("a gradient", term, total.shape) if np.ndim(total) else term
        return total

    def _join(self, name: str, parts: Any, dimension: int, batch_axes: int = 0) -> Array:
        first = self._arrays(name, parts)[0]
        axis = self._axis(dimension, first.ndim, batch_axes)
        if any(part.ndim <= axis for part in parts):
            raise ValueError(f"{typename(self)}: not all of {describe(parts)} have an axis {axis}")
        shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
        joined = self._empty("output", shape, first.dtype)
        for position, window in enumerate(self._windows(joined, parts, axis)):
            assign(window, self._shaped(f"{name}[{position}]", parts[position], window.shape))
        return joined

    def _windows(self, joined: Array, parts: Sequence[Array], axis: int) -> list[Array]:
        """Return the views of an output or its gradient that belong to each of its parts."""
        windows, start = [], 0
        for part in parts:
            windows.append(span(joined, axis, start, part.shape[axis]))
            start += part.shape[axis]
        if start != joined.shape[axis]:
            raise ValueError(
                f"{typename(self)}: gradOutput has shape {joined.shape}, "
                f"expected {start} along axis {axis}"
            )
        return windows


class Stateless(Plumbing):
    """A module whose two passes are functions of their arguments."""

    def _forward(self, input: Any) -> Any:
        raise NotImplementedError

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        raise NotImplementedError

    @quietly
    def updateOutput(self, input: Any) -> Any:
        self.output = NOTHING  # lets its memory be recycled
        self.output = self._forward(input)
        return self.output

    @quietly
    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        if self.gradInput is not None:
            self.gradInput = NOTHING
            self.gradInput = self._backward(input, gradOutput)
        return self.gradInput
