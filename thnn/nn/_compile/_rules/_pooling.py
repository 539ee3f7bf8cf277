"""Pooling and unpooling."""

import math
from typing import Any

from thnn import ops
from thnn._typing import Shape
from thnn._windows import Windows
from thnn.graph._inner import Traced, batch
from thnn.nn import _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._core._module import Module
from thnn.nn._layers._pooling import MaxPooling, MaxUnpooling, Window


def per_axis(m: Window, prefix: str) -> Shape:
    *time, width, height = m._each(prefix)
    return *time, height, width


def windows_of(m: Window, x: Traced) -> list[Windows]:
    settings = (per_axis(m, prefix) for prefix in ("k", "d", "pad"))
    axes = zip(x.shape[2:], *settings, strict=True)
    return [Windows(n, k, d, pad, bool(m.ceil_mode)).trimmed() for n, k, d, pad in axes]


def pooled(x: Traced, axes: list[Windows], **settings: Any) -> Any:
    """Pool in one step, unless some axes must round up and others must not."""
    overhanging = [axis.number > axis._replace(ceil=False).number for axis in axes]
    if any(overhanging) and any(a.number < a._replace(ceil=True).number for a in axes):
        for wanted in True, False:
            triples = zip(axes, overhanging, x.shape[2:], strict=True)
            x = pooled(x, [a if up == wanted else Windows(n) for a, up, n in triples], **settings)
        return x
    _, kernel, stride, pad, _ = zip(*axes, strict=True)
    convention = "full" if any(overhanging) else "valid"
    return ops.pooling(
        x, kernel=kernel, stride=stride, pad=pad, pooling_convention=convention, **settings
    )


def maxima_and_places(m: MaxPooling, x: Traced) -> Any:
    kernel, stride, pad = (per_axis(m, prefix) for prefix in ("k", "d", "pad"))
    dilate = per_axis(m, "dilation") if hasattr(m, "dilationW") else ()
    return ops.max_pool_with_indices(
        x, kernel=kernel, stride=stride, pad=pad, dilate=dilate, ceil_mode=bool(m.ceil_mode)
    )


@lowers(_layers.SpatialMaxPooling, _layers.VolumetricMaxPooling)
def max_pooling(m: MaxPooling, x: Traced) -> Any:
    x = batch(x, len(m._axes) + 2)
    x.recording.notes[m] = x.detached()
    return pooled(x, windows_of(m, x), pool_type="max")


@lowers(_layers.SpatialDilatedMaxPooling, _layers.VolumetricDilatedMaxPooling)
def dilated_max_pooling(m: MaxPooling, x: Traced) -> Any:
    return maxima_and_places(m, batch(x, len(m._axes) + 2))[0]


@lowers(_layers.SpatialMaxUnpooling, _layers.VolumetricMaxUnpooling)
def unpooling(m: MaxUnpooling, x: Traced) -> Any:
    if (source := x.recording.notes.get(m.pooling)) is None:
        raise ValueError("the pooling is not part of this pass")
    places = maxima_and_places(m.pooling, source)[1]
    return ops.max_unpool(x.reshape(*places.shape), places, size=source.shape[2:])


@lowers(_layers.SpatialAveragePooling, _layers.VolumetricAveragePooling)
def average_pooling(
    m: _layers.SpatialAveragePooling | _layers.VolumetricAveragePooling, x: Traced
) -> Any:
    x = batch(x, len(m._axes) + 2)
    y = pooled(x, windows_of(m, x), pool_type="avg", count_include_pad=bool(m.count_include_pad))
    return y * (m.kW * m.kH) if isinstance(m, _layers.SpatialAveragePooling) and not m.divide else y


@lowers(_layers.SpatialAdaptiveAveragePooling, _layers.SpatialAdaptiveMaxPooling)
def adaptive_pooling(m: Module, x: Traced) -> Any:
    x, size = batch(x, 4), m.output.shape[-2:]
    pool_type = "max" if isinstance(m, _layers.SpatialAdaptiveMaxPooling) else "avg"
    if size == (1, 1):
        return ops.pooling(x, kernel=x.shape[2:], pool_type=pool_type)
    return ops.adaptive_pooling(x, size=size, pool_type=pool_type)


def along_rows(x: Traced, width: int, stride: int, pool_type: str) -> Any:
    """Pool along axis 1 of a batch of matrices."""
    planes = ops.expand_dims(x, axis=1)
    return ops.pooling(planes, kernel=(width, 1), stride=(stride, 1), pool_type=pool_type)


@lowers(_layers.TemporalMaxPooling)
def temporal_max_pooling(m: _layers.TemporalMaxPooling, x: Traced) -> Any:
    width, stride = m._settings
    return along_rows(batch(x, 3), width, stride, "max")


@lowers(_layers.TemporalSubSampling)
def temporal_subsampling(m: _layers.TemporalSubSampling, x: Traced) -> Any:
    return along_rows(batch(x, 3), m.kW, m.dW, "sum") * m.weight + m.bias


@lowers(_layers.SpatialSubSampling)
def spatial_subsampling(m: _layers.SpatialSubSampling, x: Traced) -> Any:
    means = ops.pooling(batch(x, 4), kernel=(m.kH, m.kW), stride=(m.dH, m.dW), pool_type="avg")
    # In old files these may be longer than there are planes.
    weight, bias = (each.reshape(-1, 1, 1)[: means.shape[1]] for each in (m.weight, m.bias))
    return means * (weight * (m.kH * m.kW)) + bias


@lowers(_layers.FeatureLPPooling)
def feature_pooling(m: _layers.FeatureLPPooling, x: Traced) -> Any:
    x = x if m.batch_mode else x.reshape(1, *x.shape)
    powers = ops.power(x.reshape(*x.shape[:2], math.prod(x.shape[2:])), exponent=m.power)
    return ops.power(along_rows(powers, m.width, m.stride, "sum"), exponent=1 / m.power)
