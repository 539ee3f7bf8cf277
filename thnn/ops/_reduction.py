"""Sums, means, norms and extremes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._memory import contiguous, converted, empty, mask
from thnn._sums import norms, summed
from thnn._typing import Array, DType, Shape
from thnn.ops._indexing import picked
from thnn.ops._op import Result, op
from thnn.ops._rules import Integers, distinct_axes, floating_dtype, one_axis

__all__ = ["argmax", "max", "mean", "min", "sum"]


def reduced_shape(x: Shape, *, axis: Integers | None, keepdims: bool) -> Shape:
    axes = distinct_axes(axis, len(x))
    if keepdims:
        return tuple(1 if each in axes else length for each, length in enumerate(x))
    return tuple(length for each, length in enumerate(x) if each not in axes)


def reduce(x: Array, axis: Integers | None, keepdims: bool, dtype: DType, mean: bool) -> Result:
    shape, axes = x.shape, distinct_axes(axis, x.ndim)
    y = empty(reduced_shape(shape, axis=axis, keepdims=keepdims), dtype)
    kept = reduced_shape(shape, axis=axis, keepdims=True)

    def backward(dy: Array) -> Array:
        if mean:  # a count soon overflows float16
            count = math.prod(shape[i] for i in axes)
            dy = np.divide(dy, count, dtype=np.promote_types(dtype, np.float32))
        return np.broadcast_to(dy.reshape(kept), shape)

    return summed(x, axes, y, mean=mean), backward


@op(shape=reduced_shape)
def sum(x: Array, *, axis: Integers | None = None, keepdims: bool = False) -> Result:
    """The sum over the given axes, or over all. Booleans are counted in int64."""
    return reduce(x, axis, keepdims, np.dtype(np.int64) if x.dtype == bool else x.dtype, False)


@op(shape=reduced_shape)
def mean(x: Array, *, axis: Integers | None = None, keepdims: bool = False) -> Result:
    """The mean over the given axes, or over all. It is NaN where there are no elements."""
    return reduce(x, axis, keepdims, floating_dtype(x), True)


@op(shape=lambda x, *, axis, **_: reduced_shape(x, axis=axis, keepdims=True))
def norm(x: Array, *, p: float = 2, axis: int = -1, eps: float = 0) -> Result:
    """`(sum(abs(x) ** p) + eps) ** (1 / p)` along an axis, which is kept. `p` is finite."""
    y = norms(x, p, axis, eps)
    return y, lambda dy: np.where(x == 0, 0, dy * np.sign(x) * (np.abs(x) / y) ** (p - 1))


def extreme_shape(x: Shape, *, axis: int | None, keepdims: bool) -> Shape:
    if (math.prod(x) if axis is None else x[one_axis(axis, len(x))]) == 0:
        raise ValueError(f"x has shape {x}, expected at least one element to choose from")
    return reduced_shape(x, axis=axis, keepdims=keepdims)


def found_by(find: Callable[..., Any], x: Array, axis: int) -> Array:
    """Return `find(x, axis)`, which would copy `x` by itself unless the axis is the innermost."""
    lines = contiguous(np.moveaxis(x, axis, -1))
    positions = empty(lines.shape[:-1], np.dtype(np.intp))
    find(lines, -1, out=positions)
    return positions


def extreme(find: Callable[..., Any], x: Array, axis: int | None, keepdims: bool) -> Result:
    shape = x.shape
    result_shape = reduced_shape(shape, axis=axis, keepdims=keepdims)
    x, axis = (contiguous(x).ravel(), 0) if axis is None else (x, axis % x.ndim)
    y, backward = picked(x, found_by(find, x, axis), axis, result_shape)
    return y, lambda dy: backward(dy).reshape(shape)


@op(shape=extreme_shape)
def min(x: Array, *, axis: int | None = None, keepdims: bool = False) -> Result:
    """The least element along an axis, or of all. On a tie, the first takes the whole gradient."""
    return extreme(np.argmin, x, axis, keepdims)


@op(shape=extreme_shape)
def max(x: Array, *, axis: int | None = None, keepdims: bool = False) -> Result:
    """The greatest element along an axis, or of all. On a tie, the first takes the gradient."""
    return extreme(np.argmax, x, axis, keepdims)


@op(shape=extreme_shape)
def argmax(x: Array, *, axis: int | None = None, keepdims: bool = False) -> Result:
    """The position of the first greatest element, in the dtype of `x`; flat if there is no axis.

    A position that the dtype cannot hold, such as an odd one past 2**24 in float32, is an error.
    """
    shape = reduced_shape(x.shape, axis=axis, keepdims=keepdims)
    x, axis = (contiguous(x).ravel(), 0) if axis is None else (x, axis)
    found = found_by(np.argmax, x, axis).reshape(shape)
    y = converted(found, x.dtype)
    if (inexact := mask(np.not_equal, y, found)).any():
        raise ValueError(f"argmax: {x.dtype} cannot hold the position {found[inexact][0]}")
    return y, None
