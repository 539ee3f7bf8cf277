"""Batch normalisation."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty_like
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op
from thnn.ops._routine import fill, floating, like, together
from thnn.ops._rules import one_axis
from thnn.ops._settings import require, require_shape

__all__ = ["batch_norm"]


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


def require_updatable(**arrays: Array) -> None:
    for name, array in arrays.items():
        if array.dtype.kind != "f":
            raise TypeError(f"batch_norm: {name} has dtype {array.dtype}, expected a floating one")
        if not array.flags.writeable:
            raise ValueError(f"batch_norm: {name} is read-only, but training updates it")


@op(shape=batch_norm_shape, count=lambda output_mean_var, **_: 3 if output_mean_var else None)
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    training: bool = False,
) -> Result:
    """`(data - mean) / sqrt(var + eps) * gamma + beta`, with statistics for each index of `axis`.

    With `fix_gamma`, which is the default, 1 stands for `gamma`, which gets no gradient.

    In training, unless `use_global_stats`, the statistics are the batch's mean and biased variance.
    The call then updates both moving arrays in place, unless the batch is empty:
    `moving = momentum * moving + (1 - momentum) * batch`. Otherwise the statistics are the moving
    arrays, which never get a gradient.

    `output_mean_var` returns `(output, mean, 1 / sqrt(var + eps))`, and the last two carry no
    gradient.
    """
    data = floating(data)
    shape, axis = data.shape, one_axis(axis, data.ndim)
    x = data.reshape(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))
    weight, bias = None if fix_gamma else like(x, gamma), like(x, beta)
    count = x.shape[0] * x.shape[2]
    learning = bool(training) and not use_global_stats and count > 0
    train = learning and count > 1  # the routine refuses a lone value, which is its own mean

    mean, var, saved_mean, inverse_std = np.zeros((4, shape[axis]), x.dtype)
    if learning:
        require_updatable(moving_mean=moving_mean, moving_var=moving_var)
        if not train:
            mean[:] = x.reshape(-1)
    else:
        mean[:], var[:] = moving_mean, moving_var  # copies: they may move on before backward
    statistics = mean, var, saved_mean, inverse_std, train
    # With a momentum of 1, training leaves the batch's own statistics in mean and var.
    routine = backend.BatchNormalization_updateOutput
    y = fill(x.shape, x, routine, weight, bias, *statistics, 1.0, eps).reshape(shape)
    if learning:
        var *= (count - 1) / count
        for moving, batch in (moving_mean, mean), (moving_var, var):
            moving[:] = momentum * moving + (1 - momentum) * batch

    def gradients(dy: Array, dx: Array | None) -> tuple[Array, Array]:
        dgamma, dbeta = np.zeros((2, x.shape[1]), x.dtype)
        backend.BatchNormalization_backward(
            x, dy.reshape(x.shape), dx, dgamma, dbeta, weight, *statistics, 1.0, eps
        )
        return dgamma, dbeta

    def backward(dy: Any) -> tuple[Any, ...]:
        dy = dy[0] if output_mean_var else dy
        found: list[tuple[Array, Array]] = []

        def to_data() -> Array:
            dx = empty_like(x)
            found.append(gradients(dy, dx))  # its pass yields the parameters' gradients too
            return dx.reshape(shape)

        to_gamma, to_beta = together(lambda: found[0] if found else gradients(dy, None))
        constant = learning and not train
        return None if constant else to_data, None if fix_gamma else to_gamma, to_beta, None, None

    if output_mean_var:
        return (y, mean.copy(), 1 / np.sqrt(var + x.dtype.type(eps))), backward
    return y, backward
