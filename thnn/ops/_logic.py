"""Comparisons and logic. They give 0 or 1 in the data's dtype, and have no gradient."""

import numpy as np

from thnn._memory import empty
from thnn._typing import Array
from thnn.ops._op import op, same_shape
from thnn.ops._rules import Operand, broadcast_shape, common_dtype, shape_of

__all__ = [
    "equal",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]


def truth(ufunc: np.ufunc, *operands: Operand) -> Array:
    dtype = common_dtype(*(x for x in operands if isinstance(x, np.ndarray)))
    result = empty(broadcast_shape(shape_of(operands[0]), shape_of(operands[-1])), dtype)
    ufunc(*operands, out=result)
    return result


@op(shape=broadcast_shape)
def equal(a: Operand, b: Operand) -> Array:
    """1 where `a == b` and 0 elsewhere, with broadcasting."""
    return truth(np.equal, a, b)


@op(shape=broadcast_shape)
def not_equal(a: Operand, b: Operand) -> Array:
    """1 where `a != b` and 0 elsewhere, with broadcasting."""
    return truth(np.not_equal, a, b)


@op(shape=broadcast_shape)
def less(a: Operand, b: Operand) -> Array:
    """1 where `a < b` and 0 elsewhere, with broadcasting."""
    return truth(np.less, a, b)


@op(shape=broadcast_shape)
def less_equal(a: Operand, b: Operand) -> Array:
    """1 where `a <= b` and 0 elsewhere, with broadcasting."""
    return truth(np.less_equal, a, b)


@op(shape=broadcast_shape)
def greater(a: Operand, b: Operand) -> Array:
    """1 where `a > b` and 0 elsewhere, with broadcasting."""
    return truth(np.greater, a, b)


@op(shape=broadcast_shape)
def greater_equal(a: Operand, b: Operand) -> Array:
    """1 where `a >= b` and 0 elsewhere, with broadcasting."""
    return truth(np.greater_equal, a, b)


@op(shape=broadcast_shape)
def logical_and(a: Operand, b: Operand) -> Array:
    """1 where both are non-zero and 0 elsewhere, with broadcasting."""
    return truth(np.logical_and, a, b)


@op(shape=broadcast_shape)
def logical_or(a: Operand, b: Operand) -> Array:
    """1 where either is non-zero and 0 elsewhere, with broadcasting."""
    return truth(np.logical_or, a, b)


@op(shape=broadcast_shape)
def logical_xor(a: Operand, b: Operand) -> Array:
    """1 where exactly one is non-zero and 0 elsewhere, with broadcasting."""
    return truth(np.logical_xor, a, b)


@op(shape=same_shape)
def logical_not(x: Array) -> Array:
    """1 where `x` is zero and 0 elsewhere."""
    return truth(np.logical_not, x)
