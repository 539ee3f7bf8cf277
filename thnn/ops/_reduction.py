"""Sums, means, norms and extremes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._memory import contiguous, converted, empty, mask, suit_routines
from thnn._sums import norms, summed
from thnn._typing import Array, Shape
from thnn.backend._inner import private_RunningSum_updateOutput
from thnn.ops._arithmetic import divide, multiply, negative, power
from thnn.ops._copying import cast
from thnn.ops._indexing import picked, where
from thnn.ops._logic import less
from thnn.ops._op import Backward, composite, gradient_of, inner, op
from thnn.ops._routine import fill
from thnn.ops._rules import INDEX, Integers, Values, along, distinct_axes, floating_dtype, one_axis
from thnn.ops._shape import transpose
from thnn.ops._views import broadcast, in_shape, part

__all__ = ["argmax", "cumsum", "max", "mean", "min", "sum"]


def reduced_shape(x: Shape, *, axis: Integers | None, keepdims: bool) -> Shape:
    axes = distinct_axes(axis, len(x))
    if keepdims:
        return tuple(1 if each in axes else length for each, length in enumerate(x))
    return tuple(length for each, length in enumerate(x) if each not in axes)


@op(shape=reduced_shape)
def sum(x: Array, *, axis: Integers | None = None, keepdims: bool = False) -> Array:
    """The sum over the given axes, or over all. Booleans are counted in int64."""
    shape = reduced_shape(x.shape, axis=axis, keepdims=keepdims)
    return summed(
        x, distinct_axes(axis, x.ndim), empty(shape, INDEX if x.dtype == bool else x.dtype)
    )


@gradient_of(sum)
def spreading(y: Values, x: Values, *, axis: Integers | None, keepdims: bool) -> Backward:
    shape, kept = x.shape, reduced_shape(x.shape, axis=axis, keepdims=True)
    return lambda dy: broadcast(in_shape(dy, kept), shape)


@op(shape=reduced_shape)
def mean(x: Array, *, axis: Integers | None = None, keepdims: bool = False) -> Array:
    """The mean over the given axes, or over all. It is NaN where there are no elements."""
    y = empty(reduced_shape(x.shape, axis=axis, keepdims=keepdims), floating_dtype(x))
    return summed(x, distinct_axes(axis, x.ndim), y, mean=True)


@gradient_of(mean)
def _(y: Values, x: Values, *, axis: Integers | None, keepdims: bool) -> Backward:
    spread = spreading(y, x, axis=axis, keepdims=keepdims)
    count = math.prod(x.shape[each] for each in distinct_axes(axis, x.ndim))
    dtype = np.promote_types(y.dtype, np.float32)  # a count soon overflows float16
    return lambda dy: spread(divide(cast(dy, dtype), count))


@op(shape=lambda x, *, axis, **_: reduced_shape(x, axis=axis, keepdims=True))
def norm(x: Array, *, p: float = 2, axis: int = -1, eps: float = 0) -> Array:
    """`(sum(abs(x) ** p) + eps) ** (1 / p)` along an axis, which is kept. `p` is finite."""
    return norms(x, p, axis, eps)


@gradient_of(norm)
def _(y: Values, x: Values, *, p: float, **_: Any) -> Backward:
    def signed(values: Values) -> Values:
        return where(less(x, 0), negative(values), values)

    return lambda dy: where(x, multiply(dy, signed(power(divide(signed(x), y), exponent=p - 1))), 0)


def extreme_shape(x: Shape, *, axis: Integers | None, keepdims: bool) -> Shape:
    if any(x[each] == 0 for each in distinct_axes(axis, len(x))):
        raise ValueError(f"x has shape {x}, expected at least one element to choose from")
    return reduced_shape(x, axis=axis, keepdims=keepdims)


@inner(lambda x, *, axis, **_: reduced_shape(x, axis=axis, keepdims=False), indexed=True)
def found_by(x: Array, *, find: Callable[..., Any], axis: int) -> Array:
    """`find(x, axis)`, which would copy `x` by itself unless the axis is the innermost."""
    lines = contiguous(np.moveaxis(x, axis, -1))
    positions = empty(lines.shape[:-1], np.dtype(np.intp))
    find(lines, -1, out=positions)
    return positions


def along_one_axis(x: Values, axis: Integers | None) -> tuple[Values, int]:
    """Merge the axes into a last one, unless there is only one."""
    axes = sorted(distinct_axes(axis, x.ndim))
    if len(axes) == 1:
        return x, axes[0]
    others = [each for each in range(x.ndim) if each not in axes]
    shape = (*(x.shape[each] for each in others), math.prod(x.shape[each] for each in axes))
    return in_shape(transpose(x, axes=others + axes) if others else x, shape), len(others)


def extreme(find: Callable[..., Any], x: Values, axis: Integers | None, keepdims: bool) -> Values:
    shape = reduced_shape(x.shape, axis=axis, keepdims=keepdims)
    x, axis = along_one_axis(x, axis)
    return picked(x, found_by(x, find=find, axis=axis), axis, shape)


@composite(shape=extreme_shape)
def min(x: Values, *, axis: Integers | None = None, keepdims: bool = False) -> Values:
    """The least element over the given axes, or of all. On a tie, the first takes the gradient."""
    return extreme(np.argmin, x, axis, keepdims)


@composite(shape=extreme_shape)
def max(x: Values, *, axis: Integers | None = None, keepdims: bool = False) -> Values:
    """The greatest element over the given axes, or of all. On a tie, the first has the gradient."""
    return extreme(np.argmax, x, axis, keepdims)


def argmax_shape(x: Shape, *, axis: int | None, keepdims: bool) -> Shape:
    return extreme_shape(
        x, axis=axis if axis is None else one_axis(axis, len(x)), keepdims=keepdims
    )


@op(shape=argmax_shape)
def argmax(x: Array, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first greatest element, in the dtype of `x`; flat if there is no axis.

    A position that the dtype cannot hold, such as an odd one past 2**24 in float32, is an error.
    """
    shape = reduced_shape(x.shape, axis=axis, keepdims=keepdims)
    x, axis = along_one_axis(x, axis)
    found = found_by(x, find=np.argmax, axis=axis).reshape(shape)
    y = converted(found, x.dtype)
    if (inexact := mask(np.not_equal, y, found)).any():
        raise ValueError(f"argmax: {x.dtype} cannot hold the position {found[inexact][0]}")
    return y


@inner(native=True)
def running_sums(x: Array, *, axis: int) -> Array:
    if suit_routines(x):
        return fill(x.shape, x, private_RunningSum_updateOutput, axis)
    return np.cumsum(x, axis, INDEX if x.dtype == bool else x.dtype)


@gradient_of(running_sums)
def _(y: Values, x: Values, *, axis: int) -> Backward:
    backwards = along(axis, slice(None, None, -1))
    return lambda dy: part(running_sums(part(dy, key=backwards), axis=axis), key=backwards)


def cumsum_shape(x: Shape, *, axis: int | None) -> Shape:
    if axis is None:
        return (math.prod(x),)
    one_axis(axis, len(x))
    return x


@composite(shape=cumsum_shape)
def cumsum(x: Values, *, axis: int | None = None) -> Values:
    """The running sums along an axis, or of all elements as a vector. Booleans give int64."""
    x, axis = along_one_axis(x, axis)
    return running_sums(x, axis=axis)
