"""Elementwise arithmetic."""

import math
import numbers
from typing import Any

import numpy as np

from thnn._memory import converted, empty
from thnn._typing import Array, Shape
from thnn.ops._op import Backward, gradient_of, op, same_shape
from thnn.ops._rules import (
    Operand,
    Values,
    broadcast_shape,
    common_dtype,
    floating_dtype,
    shape_of,
)
from thnn.ops._views import unbroadcast

__all__ = [
    "add",
    "ceil",
    "divide",
    "exp",
    "floor",
    "log",
    "log2",
    "multiply",
    "negative",
    "power",
    "subtract",
]


def apply(ufunc: np.ufunc, *operands: Operand, dtype: np.dtype[Any] | None = None) -> Array:
    """Call a ufunc of one or two operands, with its result in recycled memory."""
    dtype = common_dtype(*operands) if dtype is None else dtype
    result = empty(broadcast_shape(shape_of(operands[0]), shape_of(operands[-1])), dtype)
    ufunc(*operands, out=result, dtype=dtype)
    return result


def to_both(a: Values, b: Values, to_a: Backward, to_b: Backward) -> Backward:
    """Return the backward pass of two arrays that were broadcast, from that of each element."""
    a_shape, b_shape = shape_of(a), shape_of(b)
    return lambda dy: (
        lambda: unbroadcast(to_a(dy), a_shape),
        lambda: unbroadcast(to_b(dy), b_shape),
    )


@op(shape=broadcast_shape, onnx="Add")
def add(a: Operand, b: Operand) -> Array:
    """`a + b`, with broadcasting."""
    return apply(np.add, a, b)


gradient_of(add)(lambda y, a, b: to_both(a, b, lambda dy: dy, lambda dy: dy))


@op(shape=broadcast_shape, onnx="Sub")
def subtract(a: Operand, b: Operand) -> Array:
    """`a - b`, with broadcasting."""
    return apply(np.subtract, a, b)


@gradient_of(subtract)
def _(y: Values, a: Values, b: Values) -> Backward:
    return to_both(a, b, lambda dy: dy, negative)


@op(shape=broadcast_shape, onnx="Mul")
def multiply(a: Operand, b: Operand) -> Array:
    """`a * b`, with broadcasting."""
    return apply(np.multiply, a, b)


@gradient_of(multiply)
def product_rule(y: Values, a: Values, b: Values) -> Backward:
    return to_both(a, b, lambda dy: multiply(dy, b), lambda dy: multiply(dy, a))


@op(shape=broadcast_shape, onnx="Div")
def divide(a: Operand, b: Operand) -> Array:
    """`a / b`, with broadcasting. Integers give float64."""
    return apply(np.divide, a, b, dtype=floating_dtype(a, b))


@gradient_of(divide)
def _(y: Values, a: Values, b: Values) -> Backward:
    return to_both(a, b, lambda dy: divide(dy, b), lambda dy: negative(multiply(divide(dy, b), y)))


@op(shape=same_shape, onnx="Neg")
def negative(x: Array) -> Array:
    """`-x`."""
    return apply(np.negative, x)


gradient_of(negative)(lambda y, x: negative)


def power_shape(x: Shape, *, exponent: float) -> Shape:
    if not isinstance(exponent, numbers.Real):
        raise ValueError(f"exponent is a {type(exponent).__name__}, expected a constant number")
    return x


@op(shape=power_shape, onnx=lambda net, x, exponent: net("Pow", x, float(exponent)))
def power(x: Array, *, exponent: float) -> Array:
    """`x ** exponent`, for a constant number. Integers give float64."""
    return apply(np.power, x, float(exponent), dtype=floating_dtype(x))


@gradient_of(power)
def _(y: Values, x: Values, *, exponent: float) -> Backward | None:
    if not (n := float(exponent)):
        return None
    return lambda dy: multiply(multiply(power(x, exponent=n - 1), n), dy)


@op(shape=same_shape, onnx="Exp")
def exp(x: Array) -> Array:
    """The exponential of each element."""
    return apply(np.exp, x, dtype=floating_dtype(x))


gradient_of(exp)(lambda y, x: lambda dy: multiply(dy, y))


@op(shape=same_shape, onnx="Log")
def log(x: Array) -> Array:
    """The natural logarithm of each element."""
    return apply(np.log, x, dtype=floating_dtype(x))


gradient_of(log)(lambda y, x: lambda dy: divide(dy, x))


@op(shape=same_shape, onnx=lambda net, x: net("Div", net("Log", x), math.log(2)))
def log2(x: Array) -> Array:
    """The base-2 logarithm of each element."""
    return apply(np.log2, x, dtype=floating_dtype(x))


gradient_of(log2)(lambda y, x: lambda dy: divide(divide(dy, x), math.log(2)))


@op(shape=same_shape)
def ceil(x: Array) -> Array:
    """Each element rounded up. It has no gradient."""
    return apply(np.ceil, x) if x.dtype.kind == "f" else converted(x)


@op(shape=same_shape)
def floor(x: Array) -> Array:
    """Each element rounded down. It has no gradient."""
    return apply(np.floor, x) if x.dtype.kind == "f" else converted(x)
