"""Layers and losses."""

from typing import Any, TypeAlias, TypeVar

from thnn import ops
from thnn.static._checks import check_rank
from thnn.static._tensor import Axes, Tensor, elementwise, typed

Batch = TypeVar("Batch")
Inputs = TypeVar("Inputs")
Outputs = TypeVar("Outputs")

Pair: TypeAlias = int | tuple[int, int]
"""A setting for the height and the width, or one for both."""


def both(setting: Pair) -> tuple[int, ...]:
    return tuple(setting) if isinstance(setting, tuple | list) else (setting, setting)


def linear(
    x: Tensor[*Axes, Inputs], weight: Tensor[Outputs, Inputs], bias: Tensor[Outputs] | None = None
) -> Tensor[*Axes, Outputs]:
    """`x @ weight.T + bias`."""
    return typed(ops.fully_connected, x, weight, bias, flatten=False)


def conv2d(
    x: Tensor[Batch, Inputs, Any, Any],
    weight: Tensor[Outputs, Inputs, Any, Any],
    bias: Tensor[Outputs] | None = None,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
) -> Tensor[Batch, Outputs, Any, Any]:
    """Convolve a batch of images, without flipping the kernel."""
    check_rank("conv2d", 4, x=x, weight=weight)
    settings = {"stride": both(stride), "pad": both(padding), "dilate": both(dilation)}
    return typed(ops.convolution, x, weight, bias, **settings)


def max_pool2d(
    x: Tensor[Batch, Inputs, Any, Any],
    kernel: Pair,
    *,
    stride: Pair | None = None,
    padding: Pair = 0,
) -> Tensor[Batch, Inputs, Any, Any]:
    """The maximum of each window. The stride defaults to the kernel's size."""
    check_rank("max_pool2d", 4, x=x)
    stride = kernel if stride is None else stride
    return typed(ops.pooling, x, kernel=both(kernel), stride=both(stride), pad=both(padding))


def nll_loss(log_probabilities: Tensor[Batch, Any], labels: Tensor[Batch]) -> Tensor[()]:
    """The mean over the batch of minus the log-probability of each int64 label."""
    check_rank("nll_loss", 2, log_probabilities=log_probabilities)
    return typed(ops.nll_loss, log_probabilities, labels)


def mse_loss(pred: Tensor[*Axes], target: Tensor[*Axes]) -> Tensor[()]:
    """The mean of the squared differences."""
    return elementwise(ops.mse_loss, pred, target)
