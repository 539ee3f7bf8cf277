"""Padding, upsampling and local normalisation."""

from typing import Any

from thnn import nn, ops
from thnn.nn._border import Border
from thnn.nn._lowering._rules import lowers
from thnn.nn._lowering._traced import Traced, batch
from thnn.nn._upsampling import Enlarging


def bordering(mode: str) -> Any:
    def border(m: Border, x: Traced) -> Any:
        sides = m._settings  # they start with the last axis
        return ops.pad(x, widths=[*zip(sides[::2], sides[1::2], strict=True)][::-1], mode=mode)

    return border


lowers(nn.SpatialZeroPadding)(bordering("constant"))
lowers(nn.SpatialReflectionPadding)(bordering("reflect"))
lowers(nn.SpatialReplicationPadding, nn.VolumetricReplicationPadding)(bordering("edge"))


@lowers(nn.SpatialUpSamplingNearest, nn.SpatialUpSamplingBilinear, nn.UpSampling)
def upsampling(m: Enlarging, x: Traced) -> Any:
    rank = m._rank(x.array)
    if m.mode == "nearest":
        return ops.upsample_nearest(batch(x, rank + 2), scale=m.scale_factor)
    return ops.upsample_linear(batch(x, rank + 2), size=m.output.shape[-rank:])


@lowers(nn.SpatialCrossMapLRN)
def lrn(m: nn.SpatialCrossMapLRN, x: Traced) -> Any:
    return ops.lrn(batch(x, 4), size=m.size, alpha=m.alpha, beta=m.beta, k=m.k)
