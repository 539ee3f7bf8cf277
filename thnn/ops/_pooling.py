"""Pooling, on THNN's routines for planes.

A sequence is a plane of one row. A volume is pooled plane by plane and then across the planes,
which breaks ties in the same order, and is free of the volumetric routine's limit on the kernel.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty, empty_like
from thnn._typing import Array, Shape
from thnn._windows import Windows
from thnn.ops._activation import sqrt, square
from thnn.ops._arithmetic import divide, multiply
from thnn.ops._copying import real
from thnn.ops._indexing import where
from thnn.ops._op import composite, gradient_of, inner
from thnn.ops._padding import pad as padded
from thnn.ops._routine import fill, linear_map
from thnn.ops._rules import INDEX, Integers, Values
from thnn.ops._settings import (
    per_axis,
    remembered,
    require,
    require_choice,
    require_counts,
    spatial_rank,
)
from thnn.ops._unpooling import from_maxima
from thnn.ops._views import fit, in_shape

__all__ = ["max_pool1", "max_pool2d_unpadded", "pooling"]


Pool = Callable[[Values, Windows, Windows], Values]

means = linear_map("SpatialAveragePooling")


@remembered
def pooling_arguments(x: Shape, h: Windows, w: Windows) -> tuple[Shape, tuple[Any, ...]]:
    """Return the output's shape and the routines' settings."""
    settings = w.kernel, h.kernel, w.stride, h.stride, w.pad, h.pad, h.ceil or w.ceil
    return (*x[:2], h.number, w.number), settings


def prepadded(x: Values, h: Windows, w: Windows, mode: str) -> tuple[Values, Windows, Windows]:
    """Apply the padding beforehand, if it is more than the routines take."""
    if 2 * h.pad <= h.kernel and 2 * w.pad <= w.kernel:
        return x, h, w
    return (
        padded(x, widths=((h.pad, h.pad), (w.pad, w.pad)), mode=mode),
        h.prepadded(),
        w.prepadded(),
    )


@inner(lambda x, *, shape, settings: [shape, shape], native=True, indexed=True)
def maxima(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> tuple[Array, Array]:
    places = empty(shape, INDEX)
    return fill(shape, x, backend.SpatialMaxPooling_updateOutput, places, *settings), places


gradient_of(maxima)(from_maxima)


def max_planes(x: Values, h: Windows, w: Windows) -> Values:
    # Copies of the edge change no maximum. Unlike -inf, they pass a gradient on if they win.
    x, h, w = prepadded(x, h, w, "edge")
    shape, settings = pooling_arguments(x.shape, h, w)
    return maxima(x, shape=shape, settings=settings)[0]


def mean_planes(x: Values, h: Windows, w: Windows) -> Values:
    """Means in which the padding counts."""
    x, h, w = prepadded(x, h, w, "constant")
    shape, settings = pooling_arguments(x.shape, h, w)
    return means(x, shape=shape, settings=(*settings, True))


def pool(planes: Pool, x: Values, axes: list[Windows]) -> Values:
    """Pool the last 1 to 3 axes of `x`."""
    if x.ndim == 4 and len(axes) == 2 and x.shape[1]:  # as the routines take it
        return planes(x, *axes)
    outer = x.shape[: -len(axes)]
    shape = (*outer, *(axis.number for axis in axes))
    if len(axes) == 3:
        slices, area = pool(planes, x, axes[1:]), Windows(shape[-2] * shape[-1])
        y = pool(planes, in_shape(slices, (*slices.shape[:-2], area.size)), [axes[0], area])
        return in_shape(y, shape)
    h, w = axes if len(axes) == 2 else (Windows(1), axes[0])
    return in_shape(planes(in_shape(x, (math.prod(outer), 1, h.size, w.size)), h, w), shape)


def rescaled_means(x: Values, axes: list[Windows], factors: list[Array]) -> Values:
    """Return the means times a factor for each window, which is a product over the axes."""
    factor = functools.reduce(np.multiply.outer, factors).astype(x.dtype)
    return multiply(pool(mean_planes, x, axes), factor)


def sums(x: Values, axes: list[Windows]) -> Values:
    return rescaled_means(x, axes, [axis.cells(padding=True) for axis in axes])


@inner()
def cube_root(x: Array) -> Array:
    """Its slope at 0 is 0, like that of `sqrt`."""
    y: Array = np.cbrt(x, out=empty_like(x))
    return y


gradient_of(cube_root)(lambda y, x: lambda dy: where(y, divide(dy, multiply(square(y), 3)), 0))


def pooling_windows(
    x: Shape, kernel: Integers, stride: Integers, pad: Integers, convention: str
) -> list[Windows]:
    rank = len(x) - 2
    kernels, strides = per_axis("kernel", kernel, rank, 1), per_axis("stride", stride, rank, 1)
    settings = zip(x[2:], kernels, strides, per_axis("pad", pad, rank, 0), strict=True)
    return [Windows(*axis, convention == "full") for axis in settings]


checked_windows = remembered(pooling_windows)


def pooling_shape(
    x: Shape,
    *,
    kernel: Integers,
    pool_type: str,
    stride: Integers,
    pad: Integers,
    pooling_convention: str,
    global_pool: bool,
    p_value: int | None,
    **_: Any,
) -> Shape:
    rank = spatial_rank("x", x)
    require_choice("pool_type", pool_type, ("max", "avg", "sum", "lp"))
    require_choice("pooling_convention", pooling_convention, ("valid", "full"))
    if pool_type == "lp":
        require_choice("p_value", p_value, (1, 2, 3))
    if global_pool:
        return x[:2] + (1,) * rank
    missing = isinstance(kernel, tuple | list) and not kernel
    require(not missing, "kernel", kernel, "a size for each spatial axis, or global_pool")
    axes = pooling_windows(x, kernel, stride, pad, pooling_convention)
    for axis in axes:
        axis.check()
    return (*x[:2], *(axis.number for axis in axes))


@composite(shape=pooling_shape)
def pooling(
    x: Values,
    *,
    kernel: Integers = (),
    pool_type: str = "max",
    stride: Integers = (),
    pad: Integers = (),
    pooling_convention: str = "valid",
    count_include_pad: bool = True,
    global_pool: bool = False,
    p_value: int | None = None,
) -> Values:
    """Reduce windows of `x`, of shape `(N, C, *sizes)`, over 1 to 3 axes.

    `kernel`, `stride` and `pad` are tuples with an entry for each axis, or one int for all. The
    stride defaults to 1, not to the kernel. `global_pool` ignores all three, and leaves axes of
    length 1. Otherwise each length is `(n + 2 * pad - kernel) / stride + 1`, rounded down if
    `pooling_convention` is "valid" and up if it is "full". Every window must hold some of `x`.

    `pool_type` is one of

    - "max", which ignores the padding. On a tie the first element takes the whole gradient.
    - "avg", over the cells inside the padded input, or without `count_include_pad` inside `x`.
    - "sum".
    - "lp": `sum(x**p) ** (1 / p)`, with no absolute value, for a `p_value` of 1, 2 or 3.
    """
    x = real(x)
    if global_pool:
        axes = [Windows(size, size) for size in x.shape[2:]]
    else:
        axes = checked_windows(x.shape, kernel, stride, pad, pooling_convention)

    if pool_type == "max":
        return pool(max_planes, x, axes)
    if pool_type == "avg":
        if count_include_pad or not any(axis.pad for axis in axes):
            return pool(mean_planes, x, axes)
        return rescaled_means(x, axes, [axis.cells(True) / axis.cells(False) for axis in axes])
    if pool_type == "lp" and p_value == 2:
        return sqrt(sums(square(x), axes))
    if pool_type == "lp" and p_value == 3:
        return cube_root(sums(multiply(square(x), x), axes))
    return sums(x, axes)


def max_pool1_shape(x: Shape, *, ksize: int, stride: int) -> Shape:
    require_counts(ksize=ksize, stride=stride)
    if len(x) != 1 or x[0] < ksize:
        raise ValueError(f"x has shape {x}, expected a vector of at least ksize, {ksize}, elements")
    return (Windows(x[0], ksize, stride).number,)


@composite(shape=max_pool1_shape)
def max_pool1(x: Values, *, ksize: int, stride: int) -> Values:
    """Maxima of the `(len(x) - ksize) // stride + 1` whole windows of a vector."""
    return pool(max_planes, real(x), [Windows(x.size, ksize, stride)])


def max_pool2d_unpadded_shape(x: Shape, *, ksize: int, stride: int) -> Shape:
    require_counts(ksize=ksize, stride=stride)
    if len(x) != 4:
        raise ValueError(f"x has shape {x}, expected (N, C, H, W)")
    return (*x[:2], x[2] // stride, x[3] // stride)


@composite(shape=max_pool2d_unpadded_shape)
def max_pool2d_unpadded(x: Values, *, ksize: int, stride: int) -> Values:
    """Maxima of square windows of `(N, C, H, W)`, giving `H // stride` by `W // stride`.

    A window that overhangs the image includes zeros, and if one of them wins, its gradient is lost.
    """
    x, shape = real(x), max_pool2d_unpadded_shape(x.shape, ksize=ksize, stride=stride)
    if 0 in shape:
        return fit(x, shape)
    axes = [Windows((n - 1) * stride + ksize, ksize, stride) for n in shape[2:]]
    return pool(max_planes, fit(x, (*shape[:2], axes[0].size, axes[1].size)), axes)
