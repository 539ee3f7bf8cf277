"""Normalisations in which each sample has statistics of its own."""

import math
from typing import Any

import numpy as np

from thnn._memory import empty_like
from thnn._sums import squarable, summed
from thnn._typing import Array, Shape
from thnn._windows import Windows
from thnn.ops._normalization import batch_norm
from thnn.ops._op import Result, op
from thnn.ops._pooling import mean_planes
from thnn.ops._routine import floating
from thnn.ops._settings import require, require_counts, require_shape, spatial_rank

__all__ = ["instance_norm", "lrn"]


def instance_norm_shape(
    data: Shape, gamma: Shape | None, beta: Shape | None, *, eps: float
) -> Shape:
    spatial_rank("data", data)
    require(eps >= 0, "eps", eps, "at least 0")
    require_shape("gamma", gamma, data[1:2])
    require_shape("beta", beta, data[1:2])
    return data


@op(shape=instance_norm_shape)
def instance_norm(
    data: Array, gamma: Array | None = None, beta: Array | None = None, *, eps: float = 1e-5
) -> Result:
    """`(data - mean) / sqrt(var + eps) * gamma + beta`, for `data` of shape `(N, C, *sizes)`.

    The mean and the biased variance are those of each `data[n, c]`. `gamma` and `beta` are `(C,)`.
    """
    shape = N, C, *_ = data.shape
    if N == 0:  # the routine needs a channel
        return empty_like(floating(data)), None
    x = floating(data).reshape(1, N * C, math.prod(shape[2:]))  # each plane is a channel of its own
    gains = np.ones(N * C) if gamma is None else np.tile(gamma, N)
    shifts = np.zeros(N * C) if beta is None else np.tile(beta, N)
    y, gradients = batch_norm._definition(
        x, gains, shifts, *np.zeros((2, N * C)), eps=eps, fix_gamma=False, training=True
    )
    assert gradients is not None

    def backward(dy: Array) -> tuple[Any, ...]:
        to_x, to_gains, to_shifts, *_ = gradients(dy)
        return (
            to_x and (lambda: to_x().reshape(shape)),
            lambda: summed(to_gains().reshape(N, C), 0)[0],
            lambda: summed(to_shifts().reshape(N, C), 0)[0],
        )

    return y.reshape(shape), backward


def lrn_shape(x: Shape, *, size: int, **_: Any) -> Shape:
    require_counts(size=size)
    if len(x) < 2 or 0 in x[1:]:
        raise ValueError(f"x has shape {x}, expected (N, C, ...), where only N may be 0")
    return x


def mean_nearby(x: Array, size: int, mirrored: bool = False) -> Array:
    """Average across channels. An even window reaches further ahead, unless `mirrored`."""
    channels, area = x.shape[1], math.prod(x.shape[2:])
    across = Windows(channels, size, pad=size // 2)
    means, _ = mean_planes(x.reshape(len(x), 1, channels, area), across, Windows(area))
    return (means[:, :, :channels] if mirrored else means[:, :, -channels:]).reshape(x.shape)


def lrn_scale(x: Array, size: int, alpha: float, k: float) -> Array:
    """Return `k + alpha * mean(x**2)`, in a dtype that can hold it."""
    x = squarable(x)
    scale = mean_nearby(np.square(x, out=empty_like(x)), size)
    scale *= alpha
    scale += k
    return scale


def lrn_output(x: Array, scale: Array, beta: float, y: Array) -> Array:
    factors = np.power(scale, -beta, out=y if y.dtype == scale.dtype else None)
    return np.multiply(x, factors, out=y)


def lrn_gradient(
    x: Array, y: Array, dy: Array, scale: Array, size: int, alpha: float, beta: float, dx: Array
) -> Array:
    ratios = np.divide(y, scale, out=dx if dx.dtype == scale.dtype else None)
    ratios *= dy
    through_scale = mean_nearby(ratios, size, mirrored=True)
    through_scale *= x
    through_scale *= 2 * alpha * beta
    return np.subtract(lrn_output(dy, scale, beta, dx), through_scale, out=dx)


@op(shape=lrn_shape)
def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Result:
    """Local response normalisation of `(N, C, ...)`: `x / (k + alpha * mean(x**2)) ** beta`.

    The mean is over the `size` channels from `c - (size - 1) // 2`. Missing ones count as zeros.
    """
    x = floating(x)
    scale = lrn_scale(x, size, alpha, k)
    y = lrn_output(x, scale, beta, empty_like(x))
    return y, lambda dy: lrn_gradient(x, y, dy, scale, size, alpha, beta, empty_like(y))
