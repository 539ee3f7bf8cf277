"""Max pooling that tells where it found each maximum, and its undoing."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty, empty_like, zeros
from thnn._typing import Array, Shape
from thnn._windows import Windows, reach
from thnn.ops._copying import cast, real
from thnn.ops._op import Backward, adjoints, composite, gradient_of, inner, op
from thnn.ops._resampling import resized_shape
from thnn.ops._routine import fill, floating, gradient, outline
from thnn.ops._rules import INDEX, Integers, Values
from thnn.ops._settings import per_axis, require, require_shape, spatial_rank
from thnn.ops._views import in_shape

__all__ = ["max_pool_with_indices", "max_unpool"]

TAP_BITS = 8  # of each axis, in the indices of the volumetric routine


# A place is an index into one plane of `(N, C, H, W)`, flattened.


@inner(native=True, indexed=True)
def added_to_places(x: Array, places: Array, *, shape: Shape) -> Array:
    routine = backend.SpatialAdaptiveMaxPooling_updateGradInput
    return gradient(routine, outline(shape, x.dtype), x, places)


@inner(native=True, indexed=True)
def at_places(x: Array, places: Array, *, shape: Shape) -> Array:
    routine = backend.SpatialMaxUnpooling_updateGradInput
    return gradient(routine, outline(shape, x.dtype), x, places, x.shape[3], x.shape[2])


@inner(native=True, indexed=True)
def put_in_places(x: Array, places: Array, *, shape: Shape) -> Array:
    return fill(shape, x, backend.SpatialMaxUnpooling_updateOutput, places, shape[3], shape[2])


adjoints(added_to_places, at_places)
put_in_places._gradient = added_to_places._gradient


def planar(shape: Shape) -> Shape:
    """Return the shape of images in which each element of a sequence or volume keeps its place."""
    return (*shape[:2], math.prod(shape[2:-1]), shape[-1])


def from_maxima(results: Values, x: Values, **_: Any) -> Backward:
    """The gradient rule of an op that returns some elements of `x`, and their places."""
    source, pooled, places = x.shape, planar(results[1].shape), results[1]

    def backward(dys: Values) -> Values:
        arrays = in_shape(dys[0], pooled), in_shape(places, pooled)
        return in_shape(added_to_places(*arrays, shape=planar(source)), source)

    return backward


def window_settings(
    rank: int, kernel: Integers, stride: Integers, pad: Integers, dilate: Integers
) -> list[Shape]:
    settings = ("kernel", kernel, 1), ("stride", stride, 1), ("pad", pad, 0), ("dilate", dilate, 1)
    return [per_axis(name, value, rank, least) for name, value, least in settings]


def dilated_windows(sizes: Shape, settings: list[Shape], ceil_mode: bool) -> list[Windows]:
    axes = []
    for size, kernel, stride, pad, dilate in zip(sizes, *settings, strict=True):
        require(2 * pad <= kernel, "pad", pad, f"at most half the kernel, {kernel}")
        axes.append(Windows(size, reach(kernel, dilate), stride, pad, bool(ceil_mode)).trimmed())
        axes[-1].check()
    return axes


def window_counts(sizes: Shape, settings: list[Shape], ceil_mode: bool) -> Shape:
    return tuple(axis.number for axis in dilated_windows(sizes, settings, ceil_mode))


def max_pool_with_indices_shape(x: Shape, *, ceil_mode: bool, **settings: Integers) -> list[Shape]:
    counts = window_counts(x[2:], window_settings(spatial_rank("x", x), **settings), ceil_mode)
    return [(*x[:2], *counts)] * 2


def positions_in_volume(taps: Array, sizes: Shape, settings: list[Shape]) -> Array:
    positions, tap = zeros(taps.shape, taps.dtype), empty_like(taps)
    windows = np.indices(taps.shape[2:], sparse=True)
    for axis, (size, _, stride, pad, dilate) in enumerate(zip(sizes, *settings, strict=True)):
        np.right_shift(taps, TAP_BITS * axis, out=tap)
        tap &= (1 << TAP_BITS) - 1
        tap *= dilate
        positions *= size
        positions += tap
        positions += windows[axis] * stride - pad
    return positions


@op(shape=max_pool_with_indices_shape, count=lambda **_: 2, indexed=True)
def max_pool_with_indices(
    x: Array,
    *,
    kernel: Integers,
    stride: Integers = (),
    pad: Integers = (),
    dilate: Integers = (),
    ceil_mode: bool = False,
) -> tuple[Array, Array]:
    """The maxima of windows of `(N, C, *sizes)`, and as int64 their places in `x[n, c].ravel()`.

    The settings are those of `pooling`, with taps `dilate` apart. `pad` is at most half the kernel,
    and over 3 axes the kernel is at most 256. `ceil_mode` rounds the number of windows up, unless
    the last would then start beyond `x`.
    """
    source, settings = x.shape, window_settings(x.ndim - 2, kernel, stride, pad, dilate)
    shape = (*source[:2], *window_counts(source[2:], settings, ceil_mode))
    if x.ndim == 5:
        name, pooled = "VolumetricDilatedMaxPooling", shape
        ordered = [value for T, H, W in settings for value in (T, W, H)]
    else:  # a sequence is a plane of one row
        name, pooled = "SpatialDilatedMaxPooling", (*shape[:2], *(1, *shape[2:])[-2:])
        x = x.reshape(*source[:2], *(1, *source[2:])[-2:])
        pairs = zip(settings, (1, 1, 0, 1), strict=True)
        ordered = [value for axes, unit in pairs for value in (*axes[::-1], unit)[:2]]

    found, routine = empty(pooled, INDEX), getattr(backend, f"{name}_updateOutput")
    y = fill(pooled, floating(x), routine, found, *ordered, bool(ceil_mode))
    places = positions_in_volume(found, source[2:], settings) if x.ndim == 5 else found
    return y.reshape(shape), places.reshape(shape)


gradient_of(max_pool_with_indices)(from_maxima)


def max_unpool_shape(x: Shape, indices: Shape, *, size: Integers) -> Shape:
    require_shape("indices", indices, x)
    return resized_shape(x, size=size)


@composite(shape=max_unpool_shape)
def max_unpool(x: Values, indices: Values, *, size: Integers) -> Values:
    """Zeros of shape `(N, C, *size)`, with each element of `x` at its index in `y[n, c].ravel()`.

    Of elements with the same index the last wins, yet each gets the gradient of that place.
    """
    if indices.dtype.kind not in "iu":
        raise TypeError(f"max_unpool: indices has dtype {indices.dtype}, expected integers")
    pooled, shape = planar(x.shape), resized_shape(x.shape, size=size)
    arrays = in_shape(real(x), pooled), in_shape(cast(indices, INDEX), pooled)
    return in_shape(put_in_places(*arrays, shape=planar(shape)), shape)
