"""Sums, extremes and softmax."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.onnx._import._elementwise import cast
from thnn.onnx._import._registry import Values, by_numpy, is_float, listed, number, reads
from thnn.ops._inner import Op, along, distinct_axes, in_shape, one_axis


def extreme(op: Op, sign: int, x: Values, **settings: Any) -> Values:
    if x.size:
        return op(x, **settings)
    if is_float(x) or x.dtype == bool:
        neutral: Any = -sign * math.inf if is_float(x) else sign < 0
    else:
        neutral = np.iinfo(x.dtype).min if sign > 0 else np.iinfo(x.dtype).max
    return np.full(ops.sum(x, **settings).shape, neutral, x.dtype)


def log_sum_exp(x: Array, **settings: Any) -> Any:
    return np.logaddexp.reduce(x, dtype=np.float64, **settings)


def in_numpy(function: Callable[..., Any], x: Values, **settings: Any) -> Values:
    return by_numpy(x, function=functools.partial(function, **settings))


REDUCTIONS: dict[str, Callable[..., Values]] = {
    "ReduceSum": ops.sum,
    "ReduceMean": ops.mean,
    "ReduceMax": functools.partial(extreme, ops.max, 1),
    "ReduceMin": functools.partial(extreme, ops.min, -1),
    "ReduceL2": lambda x, **settings: ops.sqrt(ops.sum(ops.square(x), **settings)),
    "ReduceProd": functools.partial(in_numpy, np.prod),
    "ReduceLogSumExp": functools.partial(in_numpy, log_sum_exp),
}


def reduce(
    function: Callable[..., Values],
    x: Values,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Values:
    given = listed(axes) or (() if noop_with_empty_axes else range(x.ndim))
    chosen = distinct_axes(sorted({one_axis(axis, x.ndim) for axis in given}), x.ndim)
    return cast(function(x, axis=chosen, keepdims=bool(keepdims)), to=x.dtype)


def position(
    find: Callable[..., Any],
    x: Values,
    *,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Values:
    axis = one_axis(axis, x.ndim)
    found = in_numpy(
        find, backwards(x, axis) if select_last_index else x, axis=axis, keepdims=bool(keepdims)
    )
    return ops.subtract(x.shape[axis] - 1, found) if select_last_index else found


def backwards(x: Values, axis: int) -> Values:
    return ops.index(x, key=along(axis, slice(None, None, -1)))


def softmax(op: Op, x: Values, *, axis: int | None = None, opset: int) -> Values:
    if opset >= 13:
        return op(x, axis=-1 if axis is None else axis)
    axis = one_axis(1 if axis is None else axis, x.ndim)  # it covered all axes from there on
    return in_shape(op(in_shape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))), x.shape)


for name, reduction in REDUCTIONS.items():
    reads(name, "axes")(functools.partial(reduce, reduction))
reads("ArgMax")(functools.partial(position, np.argmax))
reads("ArgMin")(functools.partial(position, np.argmin))
reads("Softmax")(functools.partial(softmax, ops.softmax))
reads("LogSoftmax")(functools.partial(softmax, ops.log_softmax))


@reads("CumSum", "axis")
def cumsum(x: Values, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Values:
    axis = one_axis(number(axis), x.ndim)
    y = ops.cumsum(backwards(x, axis) if reverse else x, axis=axis)
    if exclusive:
        y = ops.slicez(y, shape=y.shape, offset=[-(each == axis) for each in range(y.ndim)])
    return backwards(y, axis) if reverse else y
