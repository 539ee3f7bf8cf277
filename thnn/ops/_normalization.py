"""Batch and instance normalisation."""

import math
from typing import Any

import numpy as np

from thnn._typing import Shape
from thnn.ops._activation import sqrt
from thnn.ops._arithmetic import add, divide, multiply
from thnn.ops._copying import block_grad, cast, copy, overwritten, real, zeros_like
from thnn.ops._op import composite
from thnn.ops._rules import Values, one_axis
from thnn.ops._settings import require, require_shape, spatial_rank
from thnn.ops._standardizing import rescaled, standardized
from thnn.ops._views import in_shape, per_channel

__all__ = ["batch_norm", "instance_norm"]


def batch_norm_shape(
    data: Shape,
    *parameters: Shape,
    eps: float,
    momentum: float,
    output_mean_var: bool,
    axis: int,
    **_: Any,
) -> Shape | list[Shape]:
    require(eps >= 0, "eps", eps, "at least 0")
    require(0 <= momentum <= 1, "momentum", momentum, "a number from 0 to 1")
    channels = (data[one_axis(axis, len(data))],)
    for name, shape in zip(("gamma", "beta", "moving_mean", "moving_var"), parameters, strict=True):
        require_shape(name, shape, channels)
    return [data, channels, channels] if output_mean_var else data


def require_updatable(**arrays: Values) -> None:
    for name, array in arrays.items():
        if array.dtype.kind != "f":
            raise TypeError(f"batch_norm: {name} has dtype {array.dtype}, expected a floating one")
        if isinstance(plain := block_grad(array), np.ndarray) and not plain.flags.writeable:
            raise ValueError(f"batch_norm: {name} is read-only, but training updates it")


def move(moving: Values, kept: float, batch: Values, taken: float) -> None:
    """Do `moving = kept * moving + taken * batch` in place."""
    terms = multiply(block_grad(moving), float(kept)), multiply(block_grad(batch), float(taken))
    overwritten(moving, add(*terms))


def by_own_statistics(x: Values, gamma: Values, beta: Values, eps: float, per_sample: bool) -> Any:
    """Return the result, the means and the biased variances, also of lone values."""
    count = math.prod(x.shape[2:]) * (1 if per_sample else x.shape[0])
    if count > 1:
        y, mean, _, variance = standardized(x, gamma, beta, eps=eps, per_sample=per_sample)
        return y, mean, multiply(block_grad(variance), (count - 1) / count)
    y, mean = zeros_like(x), in_shape(x, (x.size,))  # the routine refuses a lone value
    return y if beta is None else add(y, per_channel(beta, x.ndim)), mean, zeros_like(mean)


@composite(
    shape=batch_norm_shape, count=lambda output_mean_var, **_: 3 if output_mean_var else None
)
def batch_norm(
    data: Values,
    gamma: Values,
    beta: Values,
    moving_mean: Values,
    moving_var: Values,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    training: bool = False,
) -> Values:
    """`(data - mean) / sqrt(var + eps) * gamma + beta`, with statistics for each index of `axis`.

    With `fix_gamma`, which is the default, 1 stands for `gamma`, which gets no gradient.

    In training, unless `use_global_stats`, the statistics are the batch's mean and biased variance.
    The call then updates both moving arrays in place, unless the batch is empty:
    `moving = momentum * moving + (1 - momentum) * batch`. Otherwise the statistics are the moving
    arrays, which never get a gradient.

    `output_mean_var` returns `(output, mean, 1 / sqrt(var + eps))`, and the last two carry no
    gradient.
    """
    shape, axis = data.shape, one_axis(axis, data.ndim)
    x = real(data)
    if axis != 1:
        x = in_shape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))
    gamma, beta = None if fix_gamma else cast(gamma, x.dtype), cast(beta, x.dtype)
    if training and not use_global_stats and x.size:
        require_updatable(moving_mean=moving_mean, moving_var=moving_var)
        y, mean, var = by_own_statistics(x, gamma, beta, eps, False)
        move(moving_mean, momentum, mean, 1 - momentum)
        move(moving_var, momentum, var, 1 - momentum)
    else:  # copies, since they may move on before the backward pass
        mean, var = (
            copy(cast(block_grad(moving), x.dtype)) for moving in (moving_mean, moving_var)
        )
        y = rescaled(x, gamma, beta, mean, var, eps=eps)
    if output_mean_var:
        return in_shape(y, shape), copy(block_grad(mean)), divide(1, sqrt(add(var, float(eps))))
    return in_shape(y, shape)


def instance_norm_shape(
    data: Shape, gamma: Shape | None, beta: Shape | None, *, eps: float
) -> Shape:
    spatial_rank("data", data)
    require(eps >= 0, "eps", eps, "at least 0")
    require_shape("gamma", gamma, data[1:2])
    require_shape("beta", beta, data[1:2])
    return data


@composite(shape=instance_norm_shape)
def instance_norm(
    data: Values, gamma: Values = None, beta: Values = None, *, eps: float = 1e-5
) -> Values:
    """`(data - mean) / sqrt(var + eps) * gamma + beta`, for `data` of shape `(N, C, *sizes)`.

    The mean and the biased variance are those of each `data[n, c]`. `gamma` and `beta` are `(C,)`.
    """
    x = real(data)
    if not x.size:  # the routine needs a channel
        return copy(x)
    return by_own_statistics(x, cast(gamma, x.dtype), cast(beta, x.dtype), eps, True)[0]
