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
from thnn._memory import empty, empty_like, mask, zeros
from thnn._typing import Array, Shape
from thnn._windows import Windows
from thnn.ops._op import Result, op
from thnn.ops._routine import Pair, fill, fit, floating, gradient, outline
from thnn.ops._rules import Integers
from thnn.ops._settings import (
    per_axis,
    remembered,
    require,
    require_choice,
    require_counts,
    spatial_rank,
)

__all__ = ["max_pool1", "max_pool2d_unpadded", "pooling"]


Pool = Callable[[Array, Windows, Windows], Pair]


@remembered
def pooling_arguments(x: Shape, h: Windows, w: Windows) -> tuple[Shape, tuple[Any, ...]]:
    """Return the output's shape and the routines' settings."""
    settings = w.kernel, h.kernel, w.stride, h.stride, w.pad, h.pad, h.ceil or w.ceil
    return (*x[:2], h.number, w.number), settings


def overpadded(h: Windows, w: Windows) -> bool:
    """Whether there is more padding than the routines take."""
    return 2 * h.pad > h.kernel or 2 * w.pad > w.kernel


def max_planes(x: Array, h: Windows, w: Windows) -> Pair:
    blank = outline(x)
    if overpadded(h, w):
        # Copies of the edge change no maximum. Unlike -inf, they pass a gradient on if they win.
        margins, inner = (w.pad, w.pad, h.pad, h.pad), (h.prepadded(), w.prepadded())
        shape = (*x.shape[:2], inner[0].size, inner[1].size)
        padded = fill(shape, x, backend.SpatialReplicationPadding_updateOutput, *margins)
        y, to_padded = max_planes(padded, *inner)
        routine = backend.SpatialReplicationPadding_updateGradInput
        return y, lambda dy: gradient(routine, blank, to_padded(dy), *margins)

    shape, settings = pooling_arguments(x.shape, h, w)
    settings = empty(shape, np.dtype(np.int64)), *settings
    y = fill(shape, x, backend.SpatialMaxPooling_updateOutput, *settings)
    return y, lambda dy: gradient(backend.SpatialMaxPooling_updateGradInput, blank, dy, *settings)


def mean_planes(x: Array, h: Windows, w: Windows) -> Pair:
    """Means in which the padding counts."""
    if overpadded(h, w):
        inside = np.s_[..., h.pad : h.pad + h.size, w.pad : w.pad + w.size]
        h, w = h.prepadded(), w.prepadded()
        padded = zeros((*x.shape[:2], h.size, w.size), x.dtype)
        padded[inside] = x
        y, to_padded = mean_planes(padded, h, w)
        return y, lambda dy: to_padded(dy)[inside]

    (shape, settings), blank = pooling_arguments(x.shape, h, w), outline(x)
    y = fill(shape, x, backend.SpatialAveragePooling_updateOutput, *settings, True)
    routine = backend.SpatialAveragePooling_updateGradInput
    return y, lambda dy: gradient(routine, blank, dy, *settings, True)


def pool(planes: Pool, x: Array, axes: list[Windows]) -> Pair:
    """Pool the last 1 to 3 axes of `x`."""
    if x.ndim == 4 and len(axes) == 2 and x.shape[1]:  # as the routines take it
        return planes(x, *axes)
    source, outer = x.shape, x.shape[: -len(axes)]
    shape = (*outer, *(axis.number for axis in axes))
    if len(axes) == 3:
        slices, to_x = pool(planes, x, axes[1:])
        between, area = slices.shape, Windows(shape[-2] * shape[-1])
        y, to_slices = pool(planes, slices.reshape(*between[:-2], area.size), [axes[0], area])
        pooled = y.shape
        return y.reshape(shape), lambda dy: to_x(to_slices(dy.reshape(pooled)).reshape(between))

    h, w = axes if len(axes) == 2 else (Windows(1), axes[0])
    y, backward = planes(x.reshape(math.prod(outer), 1, h.size, w.size), h, w)
    pooled = y.shape
    return y.reshape(shape), lambda dy: backward(dy.reshape(pooled)).reshape(source)


def rescaled_means(x: Array, axes: list[Windows], factors: list[Array]) -> Pair:
    """Return the means times a factor for each window, which is a product over the axes."""
    y, backward = pool(mean_planes, x, axes)
    factor = functools.reduce(np.multiply.outer, factors).astype(x.dtype)
    y *= factor
    return y, lambda dy: backward(np.multiply(dy, factor, out=empty_like(dy)))


def sums(x: Array, axes: list[Windows]) -> Pair:
    return rescaled_means(x, axes, [axis.cells(padding=True) for axis in axes])


def norms(x: Array, axes: list[Windows], p: int) -> Pair:
    """Return `sum(x**p) ** (1 / p)` for a `p` of 2 or 3. The slope is 0 where that is 0."""
    powers = np.multiply(x, x, out=empty_like(x))
    if p == 3:
        powers *= x
    y, to_powers = sums(powers, axes)
    (np.sqrt if p == 2 else np.cbrt)(y, out=y)

    def backward(dy: Array) -> Array:
        scaled, divisor = zeros(y.shape, y.dtype), y if p == 2 else np.square(y, out=empty_like(y))
        dx = to_powers(np.divide(dy, divisor, out=scaled, where=mask(np.not_equal, y, 0)))
        for _ in range(p - 1):
            dx *= x
        return dx

    return y, backward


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


@op(shape=pooling_shape)
def pooling(
    x: Array,
    *,
    kernel: Integers = (),
    pool_type: str = "max",
    stride: Integers = (),
    pad: Integers = (),
    pooling_convention: str = "valid",
    count_include_pad: bool = True,
    global_pool: bool = False,
    p_value: int | None = None,
) -> Result:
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
    x = floating(x)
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
    if pool_type == "lp" and p_value in (2, 3):
        return norms(x, axes, int(p_value))
    return sums(x, axes)


def max_pool1_shape(x: Shape, *, ksize: int, stride: int) -> Shape:
    require_counts(ksize=ksize, stride=stride)
    if len(x) != 1 or x[0] < ksize:
        raise ValueError(f"x has shape {x}, expected a vector of at least ksize, {ksize}, elements")
    return (Windows(x[0], ksize, stride).number,)


@op(shape=max_pool1_shape)
def max_pool1(x: Array, *, ksize: int, stride: int) -> Result:
    """Maxima of the `(len(x) - ksize) // stride + 1` whole windows of a vector."""
    return pool(max_planes, floating(x), [Windows(len(x), ksize, stride)])


def max_pool2d_unpadded_shape(x: Shape, *, ksize: int, stride: int) -> Shape:
    require_counts(ksize=ksize, stride=stride)
    if len(x) != 4:
        raise ValueError(f"x has shape {x}, expected (N, C, H, W)")
    return (*x[:2], x[2] // stride, x[3] // stride)


@op(shape=max_pool2d_unpadded_shape)
def max_pool2d_unpadded(x: Array, *, ksize: int, stride: int) -> Result:
    """Maxima of square windows of `(N, C, H, W)`, giving `H // stride` by `W // stride`.

    A window that overhangs the image includes zeros, and if one of them wins, its gradient is lost.
    """
    x = floating(x)
    source, shape = x.shape, max_pool2d_unpadded_shape(x.shape, ksize=ksize, stride=stride)
    if 0 in shape:
        return empty(shape, x.dtype), None
    axes = [Windows((n - 1) * stride + ksize, ksize, stride) for n in shape[2:]]
    y, backward = pool(max_planes, fit(x, (*shape[:2], axes[0].size, axes[1].size)), axes)
    return y, lambda dy: fit(backward(dy), source)
