"""The greater and the lesser of two elements."""

import functools
from typing import Any

import numpy as np

from thnn._memory import empty, suit_routines
from thnn._typing import Array, Shape
from thnn.backend._inner import private_Arithmetic_updateOutput
from thnn.ops._activation import hard_tanh
from thnn.ops._arithmetic import apply, to_both
from thnn.ops._copying import copy
from thnn.ops._indexing import where
from thnn.ops._logic import greater_equal, less_equal
from thnn.ops._op import NUMBERS, Backward, Op, composite, gradient_of, op
from thnn.ops._rules import Operand, Values, broadcast_shape, common_dtype, shape_of

__all__ = ["clip", "maximum", "minimum"]

OPERATIONS = {np.maximum: 4, np.minimum: 5}  # as the routine numbers them


def chosen(ufunc: Any, a: Operand, b: Operand) -> Array:
    dtype, shape = common_dtype(a, b), broadcast_shape(shape_of(a), shape_of(b))
    pair = [np.broadcast_to(np.asarray(x, dtype), shape) for x in (a, b)]
    if not suit_routines(*pair):
        return apply(ufunc, *pair)
    private_Arithmetic_updateOutput(pair[0], pair[1], y := empty(shape, dtype), OPERATIONS[ufunc])
    return y


def to_winner(beats: Op, y: Values, a: Values, b: Values) -> Backward:
    return to_both(a, b, lambda dy: where(beats(a, b), dy, 0), lambda dy: where(beats(a, b), 0, dy))


@op(shape=broadcast_shape, onnx="Max", native=True)
def maximum(a: Operand, b: Operand) -> Array:
    """The greater of each pair, or NaN, with broadcasting. On a tie, `a` takes the gradient."""
    return chosen(np.maximum, a, b)


gradient_of(maximum)(functools.partial(to_winner, greater_equal))


@op(shape=broadcast_shape, onnx="Min", native=True)
def minimum(a: Operand, b: Operand) -> Array:
    """The lesser of each pair, or NaN, with broadcasting. On a tie, `a` takes the gradient."""
    return chosen(np.minimum, a, b)


gradient_of(minimum)(functools.partial(to_winner, less_equal))


def clip_shape(x: Shape, low: Shape | None, high: Shape | None) -> Shape:
    return broadcast_shape(broadcast_shape(x, low or ()), high or ())


@composite(shape=clip_shape)
def clip(x: Values, low: Values = None, high: Values = None) -> Values:
    """`minimum(maximum(x, low), high)`, without a bound that is None. The slope at one is 0."""
    numbers = type(low) in NUMBERS and type(high) in NUMBERS
    if numbers and low <= high and x.dtype in (np.float32, np.float64):
        return hard_tanh(x, min_value=low, max_value=high)
    if low is None:
        return copy(x) if high is None else minimum(high, x)
    return maximum(low, x) if high is None else minimum(high, maximum(low, x))
