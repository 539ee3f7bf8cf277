"""The ops that passes put in the place of others.

They are `native`, and take arrays in any layout. Their results lie wherever `empty` puts them.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thnn import backend
from thnn._memory import empty, empty_like
from thnn._typing import Array, Shape
from thnn.backend._inner import (
    private_Arithmetic_updateOutput,
    private_Copy_updateOutput,
    private_InvertedResidual_updateOutput,
    private_Layer_updateOutput,
    private_LocalResponse_updateOutput,
)
from thnn.ops._inner import Geometry, Op, Result, fill, through_time


def kernel(definition: Callable[..., Result]) -> Op:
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
) -> Result:
    """`activation(scale * convolution(data, weight) + bias + residual)`, with channels on `axis`.

    `shape` is that of the result, and settles the padding at the ends. If there is a `packed`
    weight, only the shape of `weight` counts.
    """
    y = empty(shape, data.dtype)
    x, result, term = (as_images(each, axis) for each in (data, y, residual))
    terms = packed, bias, term, activation.encoded(data)
    weight = scaled(weight, scale, geometry, transposed)
    private_Layer_updateOutput(x, result, weight, *terms, *geometry, transposed)
    return y, None


@kernel
def inverted_residual(data: Array, residual: Array | None, *, stages: list[Any]) -> Result:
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
    return y, None


steps_in_time = kernel(through_time)


@kernel
def arithmetic(a: Array, b: Array, *, shape: Shape, operation: int) -> Result:
    """Add, subtract, multiply or divide, by that number."""
    y = empty(shape, a.dtype)
    a, b = (x if x.shape == shape else np.broadcast_to(x, shape) for x in (a, b))
    private_Arithmetic_updateOutput(a, b, y, operation)
    return y, None


def places_of(parts: Any, axis: int) -> list[tuple[slice, ...]]:
    """Return where each of some arrays or values lies in their concatenation."""
    bounds = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    return [(*[slice(None)] * axis, slice(*pair)) for pair in itertools.pairwise(bounds)]


@kernel
def joined(*parts: Array, shape: Shape, axis: int) -> Result:
    """A concatenation. A part that lies in its place already costs nothing."""
    y = empty(shape, parts[0].dtype)
    for part, place in zip(parts, places_of(parts, axis), strict=True):
        private_Copy_updateOutput(part, y[place])
    return y, None


@kernel
def framed(x: Array, *, widths: list[Shape], value: float) -> Result:
    """Padding by a constant, with a pair of widths for each axis. No width is negative."""
    pairs = list(zip(x.shape, widths, strict=True))
    y = inside = empty(tuple(n + sum(pair) for n, pair in pairs), x.dtype)
    for axis, (length, (before, _)) in enumerate(pairs):
        ahead, inside, behind = np.split(inside, [before, before + length], axis)
        for border in ahead, behind:
            if border.size:
                filler = np.broadcast_to(x.dtype.type(value), border.shape)
                private_Copy_updateOutput(filler, border)
    private_Copy_updateOutput(x, inside)
    return y, None


@functools.cache
def on_routine(routine: Callable[..., None]) -> Op:
    """Return the op that calls `routine(x, result, *settings)`."""

    def definition(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Result:
        return fill(shape, x, routine, *settings), None

    definition.__name__ = routine.__name__.partition("_")[0]
    return kernel(definition)


@kernel
def part_of(x: Array, *, key: tuple[Any, ...]) -> Result:
    """A view, even of one element."""
    return x[key if any(part is ... for part in key) else (*key, ...)], None


@kernel
def plane_means(x: Array, *, keepdims: bool) -> Result:
    y = fill((*x.shape[:2], 1, 1), x, backend.SpatialAdaptiveAveragePooling_updateOutput, 1, 1)
    return y if keepdims else y[:, :, 0, 0], None


@kernel
def maxima(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Result:
    """Max pooling of images."""
    y = empty(shape, x.dtype)
    if x.shape[1] > 1 and x.strides[1] == x.itemsize:
        source, target = (each.transpose(0, 2, 3, 1) for each in (x, y))
        backend.ChannelsLastMaxPooling_updateOutput(source, target, *settings)
    else:
        backend.SpatialMaxPooling_updateOutput(x, y, empty(shape, np.dtype(np.int64)), *settings)
    return y, None


@kernel
def standardized(x: Array, gamma: Array | None, beta: Array | None, *, eps: float) -> Result:
    """Instance normalisation of planes of more than one element."""
    y, (mean, spread) = empty_like(x), empty((2, x.shape[1]), x.dtype)
    for source, target in zip(x, y, strict=True):
        backend.BatchNormalization_updateOutput(
            source[None], target[None], gamma, beta, None, None, mean, spread, True, 0.0, eps
        )
    return y, None


@kernel
def local_response(x: Array, *, size: int, alpha: float, beta: float, k: float) -> Result:
    y = empty_like(x)
    source, target = (np.moveaxis(each, 1, -1) for each in (x, y))
    private_LocalResponse_updateOutput(source, target, size, alpha, beta, k)
    return y, None
