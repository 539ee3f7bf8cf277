"""The matrix product, and the fully connected layer."""

import math

import numpy as np

from thnn import _arrays, backend
from thnn._typing import Array, Shape
from thnn.ops._copying import cast, real
from thnn.ops._op import Backward, adding, composite, gradient_of, inner
from thnn.ops._routine import fill
from thnn.ops._rules import Values, broadcast_shape, common_dtype
from thnn.ops._settings import require_shape
from thnn.ops._shape import transpose
from thnn.ops._views import broadcast, channel_sums, in_shape, unbroadcast

__all__ = ["fully_connected", "matmul"]


def matmul_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"the shapes are {a} and {b}, expected at least one dimension in each")
    inner, columns = (b[0], ()) if len(b) == 1 else (b[-2], b[-1:])
    if a[-1] != inner:
        raise ValueError(f"the shapes {a} and {b} have the inner lengths {a[-1]} and {inner}")
    return (*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *columns)


@inner(matmul_shape, native=True)
def product(a: Array, b: Array) -> Array:
    """Of matrices. Either may be a stack of them, and if both are, their lengths agree."""
    return _arrays.product(a, b)


adding(product)(lambda total, a, b: backend.gemm(a, b, total, 1, 1))


def flipped(x: Values) -> Values:
    return transpose(x, axes=(*range(x.ndim - 2), -1, -2))


@gradient_of(product)
def _(y: Values, a: Values, b: Values) -> Backward:
    return lambda dy: (
        lambda: unbroadcast(product(dy, flipped(b)), a.shape),
        lambda: unbroadcast(product(flipped(a), dy), b.shape),
    )


def rows(x: Values) -> Values:
    """Return a stack of matrices as one tall matrix."""
    return in_shape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


@composite(shape=matmul_shape, onnx="MatMul")
def matmul(a: Values, b: Values) -> Values:
    """`a @ b` in float32 or float64, with NumPy's rules for vectors and stacks of matrices."""
    dtype, shape = common_dtype(a, b), matmul_shape(a.shape, b.shape)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"matmul: got {a.dtype} and {b.dtype}, expected float32 or float64")
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])

    def stacked(x: Values) -> Values:
        return in_shape(broadcast(x, batch + x.shape[-2:]), (math.prod(batch), *x.shape[-2:]))

    a, b = cast(a, dtype), cast(b, dtype)
    if b.ndim <= 2:  # the gradient of `b` is then one product too
        return in_shape(product(rows(a), b if b.ndim == 2 else in_shape(b, (*b.shape, 1))), shape)
    return in_shape(product(rows(a) if a.ndim <= 2 else stacked(a), stacked(b)), shape)


@inner(lambda x, weight, bias: (x[0], weight[0]), native=True)
def affine(x: Array, weight: Array, bias: Array | None = None) -> Array:
    return fill((len(x), len(weight)), x, backend.Linear_updateOutput, weight, bias, None)


@gradient_of(affine)
def _(y: Values, x: Values, weight: Values, bias: Values) -> Backward:
    return lambda dy: (
        lambda: product(dy, weight),
        lambda: product(flipped(dy), x),
        lambda: channel_sums(dy),
    )


def fully_connected_shape(
    data: Shape, weight: Shape, bias: Shape | None, *, flatten: bool
) -> Shape:
    if not data:
        raise ValueError("data has shape (), expected at least one axis")
    inputs = math.prod(data[1:]) if flatten else data[-1]
    if weight[1:] != (inputs,):
        raise ValueError(
            f"weight has shape {weight}, expected (outputs, {inputs}) for data of shape {data}"
        )
    require_shape("bias", bias, weight[:1])
    return (*(data[:1] if flatten else data[:-1]), weight[0])


@composite(shape=fully_connected_shape)
def fully_connected(
    data: Values, weight: Values, bias: Values = None, *, flatten: bool = True
) -> Values:
    """`data @ weight.T + bias`, for a `weight` of shape `(outputs, inputs)`.

    `data` is first flattened to `(N, inputs)`. With `flatten=False` its last axis holds the inputs,
    and the others stay.
    """
    batch, (outputs, inputs) = data.shape[:1] if flatten else data.shape[:-1], weight.shape
    x = in_shape(real(data), (math.prod(batch), inputs))
    return in_shape(affine(x, cast(weight, x.dtype), cast(bias, x.dtype)), (*batch, outputs))
