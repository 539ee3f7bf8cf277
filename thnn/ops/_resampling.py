"""Upsampling of sequences, images and volumes."""

from thnn import backend
from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op
from thnn.ops._routine import fill, floating, gradient, outline
from thnn.ops._rules import Integers
from thnn.ops._settings import per_axis, require_counts, spatial_rank

__all__ = ["upsample_linear", "upsample_nearest"]

# By the number of spatial axes.
NEAREST = {
    1: "TemporalUpSamplingNearest",
    2: "SpatialUpSamplingNearest",
    3: "VolumetricUpSamplingNearest",
}
LINEAR = {
    1: "TemporalUpSamplingLinear",
    2: "SpatialUpSamplingBilinear",
    3: "VolumetricUpSamplingTrilinear",
}


def upsample_nearest_shape(x: Shape, *, scale: int) -> Shape:
    spatial_rank("x", x)
    require_counts(scale=scale)
    return (*x[:2], *(length * scale for length in x[2:]))


@op(shape=upsample_nearest_shape, native=True)
def upsample_nearest(x: Array, *, scale: int) -> Result:
    """Repeat each element of `(N, C, *sizes)` `scale` times along each of 1 to 3 spatial axes."""
    x = floating(x)
    name, blank = NEAREST[x.ndim - 2], outline(x)
    shape = upsample_nearest_shape(x.shape, scale=scale)
    y = fill(shape, x, getattr(backend, f"{name}_updateOutput"), scale)
    return y, lambda dy: gradient(getattr(backend, f"{name}_updateGradInput"), blank, dy, scale)


def resized_shape(x: Shape, *, size: Integers) -> Shape:
    return (*x[:2], *per_axis("size", size, spatial_rank("x", x), 1))


@op(shape=resized_shape, native=True)
def upsample_linear(x: Array, *, size: Integers) -> Result:
    """Interpolate `(N, C, *sizes)` linearly to `(N, C, *size)`, over 1 to 3 axes.

    The first and last elements of an axis stay its first and last. `size` may be the smaller.
    """
    x = floating(x)
    name, source, shape = LINEAR[x.ndim - 2], x.shape, resized_shape(x.shape, size=size)

    def backward(dy: Array) -> Array:
        dx = empty(source, dy.dtype)
        getattr(backend, f"{name}_updateGradInput")(dy, dx, *source, *shape[2:])
        return dx

    return fill(shape, x, getattr(backend, f"{name}_updateOutput"), *shape[2:]), backward
