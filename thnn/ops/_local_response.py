"""Local response normalisation."""

import math
from typing import Any

from thnn._memory import empty_like
from thnn._typing import Array, Shape
from thnn._windows import Windows
from thnn.backend._inner import (
    private_LocalResponse_updateGradInput,
    private_LocalResponse_updateOutput,
)
from thnn.ops._op import Backward, expansion_of, gradient_of, inner, op
from thnn.ops._pooling import mean_planes
from thnn.ops._routine import floating
from thnn.ops._rules import Values, along
from thnn.ops._settings import require_counts
from thnn.ops._views import in_shape, part

__all__ = ["lrn"]


def pixels(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def lrn_shape(x: Shape, *, size: int, **_: Any) -> Shape:
    require_counts(size=size)
    if len(x) < 2 or 0 in x[1:]:
        raise ValueError(f"x has shape {x}, expected (N, C, ...), where only N may be 0")
    return x


@op(shape=lrn_shape, native=True)
def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Array:
    """Local response normalisation of `(N, C, ...)`: `x / (k + alpha * mean(x**2)) ** beta`.

    The mean is over the `size` channels from `c - (size - 1) // 2`. Missing ones count as zeros.
    """
    x = floating(x)
    y = empty_like(x)
    private_LocalResponse_updateOutput(pixels(x), pixels(y), size, alpha, beta, k)
    return y


@gradient_of(lrn)
def _(y: Values, x: Values, **settings: Any) -> Backward:
    return lambda dy: lrn_gradient(x, dy, **settings)


@inner(native=True)
def lrn_gradient(x: Array, dy: Array, *, size: int, alpha: float, beta: float, k: float) -> Array:
    dx = empty_like(x)
    private_LocalResponse_updateGradInput(pixels(x), pixels(dy), pixels(dx), size, alpha, beta, k)
    return dx


@expansion_of(lrn_gradient)
def _(x: Values, dy: Values, *, size: int, alpha: float, beta: float, k: float) -> Values:
    (N, C), area = x.shape[:2], math.prod(x.shape[2:])

    def mean_nearby(values: Values, windows: slice) -> Values:
        rows = in_shape(values, (N, 1, C, area))
        means = mean_planes(rows, Windows(C, size, pad=size // 2), Windows(area))
        return in_shape(part(means, key=along(2, windows)), x.shape)

    # An even window reaches further ahead, and its adjoint further behind.
    scale = k + alpha * mean_nearby(x * x, slice(-C, None))
    direct = dy * scale**-beta
    return direct - 2 * alpha * beta * x * mean_nearby(direct * x / scale, slice(C))
