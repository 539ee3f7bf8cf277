"""The ops that passes put in the place of others.

They are `native`, and take arrays in any layout. Their results lie wherever `empty` puts them.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thnn import backend
from thnn._memory import converted, empty
from thnn._typing import Array, Shape
from thnn.backend._inner import (
    private_Arithmetic_updateOutput,
    private_Copy_updateOutput,
    private_InvertedResidual_updateOutput,
    private_Layer_updateOutput,
    private_Recurrence_updateOutput,
)
from thnn.ops._inner import Geometry, Op, fill, places_of


def kernel(definition: Callable[..., Array]) -> Op:
    return Op(definition, None, native=True)


class Activation(NamedTuple):
    """`formula(clip(leaky_relu(y)))`, as the routine for layers takes it."""

    slope: float = 1.0
    low: float = -math.inf
    high: float = math.inf
    formula: int = 0
    settings: tuple[float, ...] = ()

    def encoded(self, like: Array) -> Array | None:
        if self == Activation():
            return None
        return np.array([*self[:4], *self.settings, 0, 0, 0][:7], like.dtype)


def as_images(x: Any, axis: int) -> Any:
    """View an array whose channels are on axis 1 or -1 as `(N, C, *sizes)`."""
    return x if axis == 1 or x is None else x.transpose(-1, *range(x.ndim - 1))[None]


def scaled(weight: Array, scale: Array | None, geometry: Geometry, transposed: bool) -> Array:
    """Return the weight of a layer whose outputs are each multiplied by a factor."""
    if scale is None:
        return weight
    factors = scale[:, None]
    if transposed:
        groups = geometry.groups
        factors = np.repeat(scale.reshape(groups, -1), len(weight) // groups, axis=0)
    factors = factors.reshape(*factors.shape, *[1] * (weight.ndim - 2))
    product: Array = np.multiply(weight, factors, dtype=weight.dtype)
    return product


@kernel
def layer(
    data: Array,
    residual: Array | None = None,
    *,
    weight: Array,
    shape: Shape,
    geometry: Geometry,
    axis: int = 1,
    transposed: bool = False,
    scale: Array | None = None,
    bias: Array | None = None,
    activation: Activation = Activation(),  # noqa: B008 (it cannot change)
    packed: Array | None = None,
) -> Array:
    """`activation(scale * convolution(data, weight) + bias + residual)`, with channels on `axis`.

    `shape` is that of the result, and settles the padding at the ends. If there is a `packed`
    weight, only the shape of `weight` counts.
    """
    y = empty(shape, data.dtype)
    x, result, term = (as_images(each, axis) for each in (data, y, residual))
    terms = packed, bias, term, activation.encoded(data)
    weight = scaled(weight, scale, geometry, transposed)
    private_Layer_updateOutput(x, result, weight, *terms, *geometry, transposed)
    return y


@kernel
def inverted_residual(data: Array, residual: Array | None, *, stages: list[Any]) -> Array:
    """The settings of three layers: pointwise or None, depthwise, and pointwise."""
    y = empty(stages[2]["shape"], data.dtype)
    arguments: list[Any] = []
    for stage, weight in zip(stages, ("packed", "weight", "packed"), strict=True):
        if stage:
            arguments += stage[weight], stage["bias"], stage["activation"].encoded(data)
        else:
            arguments += [None] * 3
    arguments += stages[1]["geometry"][:3]
    private_InvertedResidual_updateOutput(data, y, residual, *arguments)
    return y


@kernel
def steps_in_time(gates: Array, weight: Array, packed: Array, hidden: Any, cell: Any) -> Array:
    y = empty((*gates.shape[:2], len(weight)), gates.dtype)
    private_Recurrence_updateOutput(gates, y, weight, packed, hidden, cell, None, None)
    return y


@kernel
def arithmetic(a: Array, b: Array, *, shape: Shape, operation: int) -> Array:
    """Add, subtract, multiply or divide, by that number."""
    y = empty(shape, a.dtype)
    a, b = (x if x.shape == shape else np.broadcast_to(x, shape) for x in (a, b))
    private_Arithmetic_updateOutput(a, b, y, operation)
    return y


@kernel
def joined(*parts: Array, shape: Shape, axis: int) -> Array:
    """A concatenation. A part that lies in its place already costs nothing."""
    y = empty(shape, parts[0].dtype)
    for part, place in zip(parts, places_of((x.shape[axis] for x in parts), axis), strict=True):
        private_Copy_updateOutput(part, y[place])
    return y


class Sum(Op):
    """Adds the result of `term` to its first array. If it lies there itself, nothing is copied."""

    def __init__(self, term: Op) -> None:
        def definition(total: Array, *operands: Any, **settings: Any) -> Array:
            assert term._add_to is not None
            term._add_to(y := converted(total), *operands, **settings)
            return y

        super().__init__(definition, None, native=True)
        self.__name__, self.term = f"+ {term.__name__}", term


onto = functools.cache(Sum)


@kernel
def plane_means(x: Array, *, keepdims: bool) -> Array:
    y = fill((*x.shape[:2], 1, 1), x, backend.SpatialAdaptiveAveragePooling_updateOutput, 1, 1)
    return y if keepdims else y[:, :, 0, 0]


@kernel
def maxima(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Array:
    """Max pooling that need not tell where it found each maximum."""
    y = empty(shape, x.dtype)
    if x.shape[1] > 1 and x.strides[1] == x.itemsize:
        source, target = (each.transpose(0, 2, 3, 1) for each in (x, y))
        backend.ChannelsLastMaxPooling_updateOutput(source, target, *settings)
    else:
        backend.SpatialMaxPooling_updateOutput(x, y, empty(shape, np.dtype(np.int64)), *settings)
    return y
