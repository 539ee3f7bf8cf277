"""The passes of the batch normalisation routine, on arrays whose channels are on axis 1."""

import math
from typing import Any

from thnn import backend
from thnn._memory import empty, empty_like, zeros
from thnn._typing import Array, Shape
from thnn.backend._inner import (
    private_Standardize_repeat,
    private_Standardize_updateGradInput,
    private_Standardize_updateOutput,
)
from thnn.ops._arithmetic import power
from thnn.ops._copying import block_grad
from thnn.ops._op import Backward, expansion_of, gradient_of, inner
from thnn.ops._reduction import mean as mean_of
from thnn.ops._routine import Routine
from thnn.ops._rules import Values
from thnn.ops._views import channel_sums, per_channel


def gradient_shapes(dy: Shape, *_: Shape | None, **__: Any) -> list[Shape]:
    return [dy, dy[1:2], dy[1:2]]


def affine_gradients(dy: Values, standard: Values, gamma: Values) -> tuple[Values, ...]:
    """Return the gradients of all three in `standard * gamma + beta`."""
    to_standard = dy if gamma is None else dy * per_channel(gamma, dy.ndim)
    return to_standard, channel_sums(dy * standard), channel_sums(dy)


# By given statistics.


@inner(native=True)
def rescaled(x: Array, gamma: Any, beta: Any, mean: Array, variance: Array, *, eps: float) -> Array:
    y = empty_like(x)
    backend.BatchNormalization_updateOutput(
        x, y, gamma, beta, mean, variance, None, None, False, 0, eps
    )
    return y


@gradient_of(rescaled)
def _(y: Values, x: Values, gamma: Values, beta: Values, *given: Values, eps: float) -> Backward:
    return lambda dy: (*rescaled_gradients(dy, x, gamma, *given, eps=eps), None, None)


@inner(gradient_shapes, native=True)
def rescaled_gradients(
    dy: Array, x: Array, gamma: Any, mean: Array, variance: Array, *, eps: float
) -> tuple[Array, ...]:
    results = empty_like(x), zeros(mean.shape, x.dtype), zeros(mean.shape, x.dtype)
    backend.BatchNormalization_backward(
        x, dy, *results, gamma, mean, variance, None, None, False, 1, eps
    )
    return results


@expansion_of(rescaled_gradients)
def _(dy: Values, x: Values, gamma: Values, mean: Values, variance: Values, *, eps: float) -> Any:
    inverse = per_channel(power(variance + eps, exponent=-0.5), x.ndim)
    to_standard, *rest = affine_gradients(dy, (x - per_channel(mean, x.ndim)) * inverse, gamma)
    return to_standard * inverse, *rest


# By the array's own statistics: those of the batch, or a row of them for each sample. A residual
# and a ramp come only from a graph's passes, after it has been differentiated.

Ramp = tuple[float, float, float]
NO_RAMP = 1.0, -math.inf, math.inf  # the slope below 0, and the bounds


def each_group(
    routine: Routine, per_sample: bool, images: Any, statistics: Any, *rest: Any
) -> None:
    if not per_sample:
        return routine(*images, *statistics, *rest)
    for n, rows in enumerate(zip(*statistics, strict=True)):
        routine(*(x if x is None else x[n : n + 1] for x in images), *rows, *rest)
    return None


def standardized_shapes(x: Shape, *_: Shape | None, per_sample: bool, **__: Any) -> list[Shape]:
    return [x, *[x[:2] if per_sample else x[1:2]] * 3]


@inner(standardized_shapes, native=True)
def standardized(
    x: Array,
    gamma: Any,
    beta: Any,
    residual: Any = None,
    *,
    eps: float,
    per_sample: bool = False,
    ramp: Ramp = NO_RAMP,
) -> tuple[Array, ...]:
    """The result, the means, the inverse deviations and the unbiased variances.

    Only the result has a gradient.
    """
    y, shape = empty_like(x), standardized_shapes(x.shape, per_sample=per_sample)[1]
    statistics = empty(shape, x.dtype), empty(shape, x.dtype), zeros(shape, x.dtype)
    each_group(
        private_Standardize_updateOutput,
        per_sample,
        (x, residual, y),
        statistics,
        gamma,
        beta,
        eps,
        *ramp,
    )
    return y, *statistics


@inner(native=True)
def standardized_again(
    x: Array,
    mean: Array,
    inverse: Array,
    gamma: Any,
    beta: Any,
    *,
    eps: float,
    per_sample: bool,
    ramp: Ramp,
) -> Array:
    y = empty_like(x)
    each_group(private_Standardize_repeat, per_sample, (x, y), (mean, inverse), gamma, beta, *ramp)
    return y


@gradient_of(standardized)
def _(results: Values, x: Values, gamma: Values, *_: Values, **settings: Any) -> Backward:
    mean, inverse = map(block_grad, results[1:3])
    return lambda dys: (*standardized_gradients(dys[0], x, mean, inverse, gamma, **settings), None)


@inner(gradient_shapes, native=True)
def standardized_gradients(
    dy: Array,
    x: Array,
    mean: Array,
    inverse: Array,
    gamma: Any,
    former_gamma: Any = None,
    former_beta: Any = None,
    *,
    eps: float,
    per_sample: bool,
    ramp: Ramp,
) -> tuple[Array, ...]:
    dx, totals = empty_like(x), (zeros(x.shape[1:2], x.dtype), zeros(x.shape[1:2], x.dtype))
    rest = *totals, gamma, former_gamma, former_beta, *ramp
    each_group(private_Standardize_updateGradInput, per_sample, (x, dy, dx), (mean, inverse), *rest)
    return dx, *totals


@expansion_of(standardized_gradients)
def _(dy: Values, x: Values, *others: Values, eps: float, per_sample: bool, ramp: Ramp) -> Any:
    def mean(values: Values) -> Values:
        return mean_of(values, axis=(0, *range(2, x.ndim))[per_sample:], keepdims=True)

    centred = x - mean(x)  # the statistics that were saved do not follow `x`
    inverse = power(mean(centred * centred) + eps, exponent=-0.5)
    standard = centred * inverse
    to_standard, *rest = affine_gradients(dy, standard, others[2])
    return (
        to_standard - mean(to_standard) - standard * mean(to_standard * standard)
    ) * inverse, *rest
