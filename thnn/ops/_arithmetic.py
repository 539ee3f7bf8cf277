"""Elementwise arithmetic, and the matrix product."""

import math
import numbers
from typing import Any

import numpy as np

from thnn._arrays import product
from thnn._memory import converted, empty
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op, same_shape
from thnn.ops._rules import (
    Operand,
    broadcast_shape,
    common_dtype,
    floating_dtype,
    shape_of,
    unbroadcast,
)

__all__ = [
    "add",
    "ceil",
    "divide",
    "exp",
    "floor",
    "log",
    "log2",
    "matmul",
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


@op(shape=broadcast_shape, onnx="Add")
def add(a: Operand, b: Operand) -> Result:
    """`a + b`, with broadcasting."""
    a_shape, b_shape = shape_of(a), shape_of(b)
    return apply(np.add, a, b), lambda dy: (
        lambda: unbroadcast(dy, a_shape),
        lambda: unbroadcast(dy, b_shape),
    )


@op(shape=broadcast_shape, onnx="Sub")
def subtract(a: Operand, b: Operand) -> Result:
    """`a - b`, with broadcasting."""
    a_shape, b_shape = shape_of(a), shape_of(b)
    return apply(np.subtract, a, b), lambda dy: (
        lambda: unbroadcast(dy, a_shape),
        lambda: apply(np.negative, unbroadcast(dy, b_shape)),
    )


@op(shape=broadcast_shape, onnx="Mul")
def multiply(a: Operand, b: Operand) -> Result:
    """`a * b`, with broadcasting."""
    return apply(np.multiply, a, b), lambda dy: (
        lambda: unbroadcast(apply(np.multiply, dy, b), shape_of(a)),
        lambda: unbroadcast(apply(np.multiply, dy, a), shape_of(b)),
    )


@op(shape=broadcast_shape, onnx="Div")
def divide(a: Operand, b: Operand) -> Result:
    """`a / b`, with broadcasting. Integers give float64."""
    y, a_shape = apply(np.divide, a, b, dtype=floating_dtype(a, b)), shape_of(a)

    def backward(dy: Array) -> tuple[Any, Any]:
        scaled = apply(np.divide, dy, b)
        return (
            lambda: unbroadcast(scaled, a_shape),
            lambda: apply(np.negative, unbroadcast(apply(np.multiply, scaled, y), shape_of(b))),
        )

    return y, backward


@op(shape=same_shape, onnx="Neg")
def negative(x: Array) -> Result:
    """`-x`."""
    return apply(np.negative, x), lambda dy: apply(np.negative, dy)


def power_shape(x: Shape, *, exponent: float) -> Shape:
    if not isinstance(exponent, numbers.Real):
        raise ValueError(f"exponent is a {type(exponent).__name__}, expected a constant number")
    return x


@op(shape=power_shape, onnx=lambda net, x, exponent: net("Pow", x, float(exponent)))
def power(x: Array, *, exponent: float) -> Result:
    """`x ** exponent`, for a constant number. Integers give float64."""
    exponent = float(exponent)

    def backward(dy: Array) -> Array:
        dx = apply(np.power, x, exponent - 1)
        dx *= exponent
        dx *= dy
        return dx

    return apply(np.power, x, exponent, dtype=floating_dtype(x)), backward if exponent else None


@op(shape=same_shape, onnx="Exp")
def exp(x: Array) -> Result:
    """The exponential of each element."""
    y = apply(np.exp, x, dtype=floating_dtype(x))
    return y, lambda dy: apply(np.multiply, dy, y)


@op(shape=same_shape, onnx="Log")
def log(x: Array) -> Result:
    """The natural logarithm of each element."""
    return apply(np.log, x, dtype=floating_dtype(x)), lambda dy: apply(np.divide, dy, x)


@op(shape=same_shape, onnx=lambda net, x: net("Div", net("Log", x), math.log(2)))
def log2(x: Array) -> Result:
    """The base-2 logarithm of each element."""

    def backward(dy: Array) -> Array:
        dx = apply(np.divide, dy, x)
        dx /= math.log(2)
        return dx

    return apply(np.log2, x, dtype=floating_dtype(x)), backward


@op(shape=same_shape)
def ceil(x: Array) -> Result:
    """Each element rounded up. It has no gradient."""
    return apply(np.ceil, x) if x.dtype.kind == "f" else converted(x), None


@op(shape=same_shape)
def floor(x: Array) -> Result:
    """Each element rounded down. It has no gradient."""
    return apply(np.floor, x) if x.dtype.kind == "f" else converted(x), None


def matmul_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"the shapes are {a} and {b}, expected at least one dimension in each")
    inner, columns = (b[0], ()) if len(b) == 1 else (b[-2], b[-1:])
    if a[-1] != inner:
        raise ValueError(f"the shapes {a} and {b} have the inner lengths {a[-1]} and {inner}")
    return (*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *columns)


def rows(x: Array) -> Array:
    """Return a stack of matrices as one tall matrix."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def broadcast_product(a: Array, b: Array) -> Array:
    shape = matmul_shape(a.shape, b.shape)
    batch = shape[:-2]

    def stacked(x: Array) -> Array:
        if x.shape[:-2] != batch:
            x = np.broadcast_to(x, batch + x.shape[-2:])
        return x.reshape(math.prod(batch), *x.shape[-2:])

    if b.ndim == 2:
        return product(rows(a), b).reshape(shape)
    return product(a if a.ndim == 2 else stacked(a), stacked(b)).reshape(shape)


@op(shape=matmul_shape, onnx="MatMul")
def matmul(a: Array, b: Array) -> Result:
    """`a @ b` in float32 or float64, with NumPy's rules for vectors and stacks of matrices."""
    dtype, a_shape, b_shape = common_dtype(a, b), a.shape, b.shape
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"matmul: got {a.dtype} and {b.dtype}, expected float32 or float64")
    left = np.asarray(a[None] if a.ndim == 1 else a, dtype)
    right = np.asarray(b[:, None] if b.ndim == 1 else b, dtype)
    y = broadcast_product(left, right)
    full_shape = y.shape

    def left_gradient(dy: Array) -> Array:
        spread = broadcast_product(dy, right.swapaxes(-1, -2))
        return unbroadcast(spread, left.shape).reshape(a_shape)

    def right_gradient(dy: Array) -> Array:
        if right.ndim == 2:  # one product also adds up over the batch
            return product(rows(left).T, rows(dy)).reshape(b_shape)
        return unbroadcast(broadcast_product(left.swapaxes(-1, -2), dy), b_shape)

    return y.reshape(matmul_shape(a_shape, b_shape)), lambda dy: (
        lambda: left_gradient(dy.reshape(full_shape)),
        lambda: right_gradient(dy.reshape(full_shape)),
    )
