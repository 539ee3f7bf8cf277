"""Padding, upsampling and local normalisation."""

from typing import Any

from thnn import ops
from thnn.graph._inner import Traced, batch
from thnn.nn import _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._layers._border import Border
from thnn.nn._layers._upsampling import Enlarging


def bordering(mode: str) -> Any:
    def border(m: Border, x: Traced) -> Any:
        sides = m._settings  # they start with the last axis
        return ops.pad(x, widths=[*zip(sides[::2], sides[1::2], strict=True)][::-1], mode=mode)

    return border


lowers(_layers.SpatialZeroPadding)(bordering("constant"))
lowers(_layers.SpatialReflectionPadding)(bordering("reflect"))
lowers(_layers.SpatialReplicationPadding, _layers.VolumetricReplicationPadding)(bordering("edge"))


@lowers(_layers.SpatialUpSamplingNearest, _layers.SpatialUpSamplingBilinear, _layers.UpSampling)
def upsampling(m: Enlarging, x: Traced) -> Any:
    rank = m._rank(x.array)
    if m.mode == "nearest":
        return ops.upsample_nearest(batch(x, rank + 2), scale=m.scale_factor)
    return ops.upsample_linear(batch(x, rank + 2), size=m.output.shape[-rank:])


@lowers(_layers.SpatialCrossMapLRN)
def lrn(m: _layers.SpatialCrossMapLRN, x: Traced) -> Any:
    return ops.lrn(batch(x, 4), size=m.size, alpha=m.alpha, beta=m.beta, k=m.k)
