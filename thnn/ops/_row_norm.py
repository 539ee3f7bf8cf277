"""Layer, RMS and group normalisation, which take the statistics of each sample by itself."""

import math
from typing import Any

import numpy as np

from thnn._memory import empty_like
from thnn._typing import Array, Shape
from thnn.backend._inner import private_RowNorm_updateGradInput, private_RowNorm_updateOutput
from thnn.ops._arithmetic import multiply
from thnn.ops._copying import cast, real
from thnn.ops._elementary import rsqrt
from thnn.ops._op import Backward, composite, expansion_of, gradient_of, inner
from thnn.ops._reduction import mean
from thnn.ops._rules import Integers, Values, distinct_axes
from thnn.ops._settings import require, require_counts, require_shape
from thnn.ops._standardizing import rescaled
from thnn.ops._views import channel_sums, in_shape

__all__ = ["group_norm", "layer_norm", "rms_norm"]


@inner(native=True)
def normalized(x: Array, gamma: Any, beta: Any, *, axis: int, eps: float, centred: bool) -> Array:
    y = empty_like(x)
    source, target = (np.moveaxis(each, axis, -1) for each in (x, y))
    private_RowNorm_updateOutput(source, target, gamma, beta, eps, centred)
    return y


@gradient_of(normalized)
def _(y: Values, x: Values, gamma: Values, beta: Values, **settings: Any) -> Backward:
    axis, shape = settings["axis"], x.shape
    around = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])

    def sums(values: Values) -> Values:
        return channel_sums(in_shape(values, around))

    return lambda dy: (
        lambda: normalized_gradient(dy, x, gamma, **settings),
        lambda: sums(multiply(dy, normalized(x, None, None, **settings))),
        lambda: sums(dy),
    )


@inner(native=True)
def normalized_gradient(
    dy: Array, x: Array, gamma: Any, *, axis: int, eps: float, centred: bool
) -> Array:
    dx = empty_like(x)
    source, given, target = (np.moveaxis(each, axis, -1) for each in (x, dy, dx))
    private_RowNorm_updateGradInput(source, given, target, gamma, eps, centred)
    return dx


@expansion_of(normalized_gradient)
def _(dy: Values, x: Values, gamma: Values, *, axis: int, eps: float, centred: bool) -> Values:
    def average(values: Values) -> Values:
        return mean(values, axis=axis, keepdims=True)

    if gamma is not None:
        dy = dy * in_shape(gamma, (gamma.size, *[1] * (x.ndim - 1 - axis)))
    if centred:
        x, dy = x - average(x), dy - average(dy)
    inverse = rsqrt(average(x * x) + eps)
    return (dy - x * average(dy * x) * inverse * inverse) * inverse


def adjacent_axes(axis: Integers, rank: int) -> slice:
    axes = sorted(distinct_axes(axis, rank))
    fits = bool(axes) and axes[-1] - axes[0] == len(axes) - 1
    require(fits, "axis", axis, "an axis, or several that are adjacent")
    return slice(axes[0], axes[-1] + 1)


def row_norm_shape(
    x: Shape, gamma: Shape | None, beta: Shape | None = None, *, axis: Integers, eps: float
) -> Shape:
    require(eps >= 0, "eps", eps, "at least 0")
    lengths = x[adjacent_axes(axis, len(x))]
    require_shape("gamma", gamma, lengths)
    require_shape("beta", beta, lengths)
    return x


def along_axes(x: Values, gamma: Values, beta: Values, axis: Integers, **settings: Any) -> Values:
    shape, axes = x.shape, adjacent_axes(axis, x.ndim)
    length = math.prod(shape[axes])
    x = in_shape(real(x), (*shape[: axes.start], length, *shape[axes.stop :]))
    vectors = (v if v is None else in_shape(cast(v, x.dtype), (length,)) for v in (gamma, beta))
    return in_shape(normalized(x, *vectors, axis=axes.start, **settings), shape)


@composite(shape=row_norm_shape)
def layer_norm(
    x: Values, gamma: Values = None, beta: Values = None, *, axis: Integers = -1, eps: float = 1e-5
) -> Values:
    """`(x - mean) / sqrt(var + eps) * gamma + beta`, along one axis or several adjacent ones.

    The variance is the biased one. `gamma` and `beta` have the lengths of those axes.
    """
    return along_axes(x, gamma, beta, axis, eps=eps, centred=True)


@composite(shape=row_norm_shape)
def rms_norm(x: Values, gamma: Values = None, *, axis: Integers = -1, eps: float = 1e-5) -> Values:
    """`x / sqrt(mean(x**2) + eps) * gamma`, with `axis` and `gamma` as for `layer_norm`."""
    return along_axes(x, gamma, None, axis, eps=eps, centred=False)


def group_norm_shape(
    x: Shape, gamma: Shape | None, beta: Shape | None, *, num_groups: int, eps: float
) -> Shape:
    require_counts(num_groups=num_groups)
    if len(x) < 2 or x[1] % num_groups:
        raise ValueError(f"x has shape {x}, expected (N, C, ...), where {num_groups} divides C")
    return row_norm_shape(x, gamma, beta, axis=1, eps=eps)


@composite(shape=group_norm_shape)
def group_norm(
    x: Values, gamma: Values = None, beta: Values = None, *, num_groups: int, eps: float = 1e-5
) -> Values:
    """`(x - mean) / sqrt(var + eps) * gamma + beta`, for `x` of shape `(N, C, ...)`.

    The mean and the biased variance are those of each of `num_groups` runs of channels in a sample.
    `gamma` and `beta` are `(C,)`.
    """
    groups = in_shape(x, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    y = in_shape(along_axes(groups, None, None, 2, eps=eps, centred=True), x.shape)
    if (gamma is None and beta is None) or not y.size:
        return y
    standard = np.zeros(x.shape[1], y.dtype), np.ones(x.shape[1], y.dtype)
    return rescaled(y, cast(gamma, y.dtype), cast(beta, y.dtype), *standard, eps=0)
