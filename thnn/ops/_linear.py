"""The fully connected layer."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._arrays import product
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op
from thnn.ops._routine import fill, floating, like
from thnn.ops._settings import require_shape

__all__ = ["fully_connected"]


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


@op(shape=fully_connected_shape)
def fully_connected(
    data: Array, weight: Array, bias: Array | None = None, *, flatten: bool = True
) -> Result:
    """`data @ weight.T + bias`, for a `weight` of shape `(outputs, inputs)`.

    `data` is first flattened to `(N, inputs)`. With `flatten=False` its last axis holds the inputs,
    and the others stay.
    """
    data = floating(data)
    weight, shape = like(data, weight), data.shape
    batch, (outputs, inputs) = shape[:1] if flatten else shape[:-1], weight.shape
    rows = math.prod(batch)
    x = data.reshape(rows, inputs)
    y = fill((rows, outputs), x, backend.Linear_updateOutput, weight, like(x, bias), None)

    def backward(dy: Array) -> tuple[Any, ...]:
        dy = dy.reshape(rows, outputs)
        return (
            lambda: product(dy, weight).reshape(shape),
            lambda: product(dy.T, x),
            lambda: product(np.ones((1, rows), x.dtype), dy)[0],
        )

    return y.reshape(*batch, outputs), backward
