"""Upsampling of sequences, images and volumes."""

from typing import Any

from thnn import backend
from thnn._typing import Shape
from thnn.backend._inner import private_Resize_updateGradInput, private_Resize_updateOutput
from thnn.ops._copying import real
from thnn.ops._op import Op, composite
from thnn.ops._routine import adjoint_pair, linear_map
from thnn.ops._rules import Integers, Values
from thnn.ops._settings import per_axis, require_counts, spatial_rank

__all__ = ["upsample_linear", "upsample_nearest"]


def interpolation(name: str) -> Op:
    routine = getattr(backend, f"{name}_updateGradInput")
    return linear_map(name, lambda x, dy, dx, *sizes: routine(dy, dx, *x.shape, *sizes))


# By the number of spatial axes, less one.
NEAREST = [linear_map(f"{kind}UpSamplingNearest") for kind in ("Temporal", "Spatial", "Volumetric")]
LINEAR = [
    interpolation("TemporalUpSamplingLinear"),
    interpolation("SpatialUpSamplingBilinear"),
    interpolation("VolumetricUpSamplingTrilinear"),
]
CENTRED = adjoint_pair("Resize", private_Resize_updateOutput, private_Resize_updateGradInput)


def upsample_nearest_shape(x: Shape, *, scale: int) -> Shape:
    spatial_rank("x", x)
    require_counts(scale=scale)
    return (*x[:2], *(length * scale for length in x[2:]))


@composite(shape=upsample_nearest_shape)
def upsample_nearest(x: Values, *, scale: int) -> Values:
    """Repeat each element of `(N, C, *sizes)` `scale` times along each of 1 to 3 spatial axes."""
    shape = upsample_nearest_shape(x.shape, scale=scale)
    return NEAREST[x.ndim - 3](real(x), shape=shape, settings=(scale,))


def resized_shape(x: Shape, *, size: Integers, **_: Any) -> Shape:
    return (*x[:2], *per_axis("size", size, spatial_rank("x", x), 1))


@composite(shape=resized_shape)
def upsample_linear(x: Values, *, size: Integers, align_corners: bool = True) -> Values:
    """Interpolate `(N, C, *sizes)` linearly to `(N, C, *size)`, over 1 to 3 axes.

    With `align_corners`, the first and last elements of an axis stay its first and last. Without,
    elements are the centres of pixels, and the outer edges of those stay: the half-pixel rule.
    `size` may be the smaller.
    """
    shape = resized_shape(x.shape, size=size)
    if not align_corners:
        return CENTRED(real(x), shape=shape, settings=(shape[2:],))
    return LINEAR[x.ndim - 3](real(x), shape=shape, settings=shape[2:])
