"""Normalisations. `gamma` scales the result and `beta` shifts it."""

from typing import TypeVar

from thnn import ops
from thnn.static._tensor import Axes, Tensor, typed

Batch = TypeVar("Batch")
Channels = TypeVar("Channels")


def layer_norm(
    x: Tensor[*Axes, Channels],
    gamma: Tensor[Channels] | None = None,
    beta: Tensor[Channels] | None = None,
    *,
    eps: float = 1e-5,
) -> Tensor[*Axes, Channels]:
    """Bring the last axis to a mean of 0 and a variance of 1."""
    return typed(ops.layer_norm, x, gamma, beta, eps=eps)


def rms_norm(
    x: Tensor[*Axes, Channels], gamma: Tensor[Channels] | None = None, *, eps: float = 1e-5
) -> Tensor[*Axes, Channels]:
    """Divide the last axis by its root mean square."""
    return typed(ops.rms_norm, x, gamma, eps=eps)


def group_norm(
    x: Tensor[Batch, Channels, *Axes],
    gamma: Tensor[Channels] | None = None,
    beta: Tensor[Channels] | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
) -> Tensor[Batch, Channels, *Axes]:
    """Bring each group of a sample's channels to a mean of 0 and a variance of 1."""
    return typed(ops.group_norm, x, gamma, beta, num_groups=num_groups, eps=eps)


def instance_norm(
    x: Tensor[Batch, Channels, *Axes],
    gamma: Tensor[Channels] | None = None,
    beta: Tensor[Channels] | None = None,
    *,
    eps: float = 1e-5,
) -> Tensor[Batch, Channels, *Axes]:
    """Bring each channel of each sample to a mean of 0 and a variance of 1."""
    return typed(ops.instance_norm, x, gamma, beta, eps=eps)


def batch_norm(
    x: Tensor[Batch, Channels, *Axes],
    gamma: Tensor[Channels],
    beta: Tensor[Channels],
    moving_mean: Tensor[Channels],
    moving_var: Tensor[Channels],
    *,
    eps: float = 1e-5,
    momentum: float = 0.9,
    training: bool = False,
) -> Tensor[Batch, Channels, *Axes]:
    """Normalise each channel by the moving statistics, or in training by the batch's.

    Training also updates them in place: `moving = momentum * moving + (1 - momentum) * batch`.
    """
    settings = {"eps": eps, "momentum": momentum, "training": training, "fix_gamma": False}
    return typed(ops.batch_norm, x, gamma, beta, moving_mean, moving_var, **settings)
