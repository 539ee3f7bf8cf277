"""Layers and losses."""

from typing import Any, TypeAlias, TypeVar

from thnn import ops
from thnn._typing import Array
from thnn.static._checks import check_rank
from thnn.static._tensor import Axes, Tensor, elementwise, typed

Batch = TypeVar("Batch")
Inputs = TypeVar("Inputs")
Outputs = TypeVar("Outputs")
Queries = TypeVar("Queries")
Keys = TypeVar("Keys")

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


def conv_transpose2d(
    x: Tensor[Batch, Inputs, Any, Any],
    weight: Tensor[Inputs, Outputs, Any, Any],
    bias: Tensor[Outputs] | None = None,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    output_padding: Pair = 0,
) -> Tensor[Batch, Outputs, Any, Any]:
    """The adjoint of `conv2d`, which enlarges images by its stride."""
    check_rank("conv_transpose2d", 4, x=x, weight=weight)
    settings = {"stride": both(stride), "pad": both(padding), "dilate": both(dilation)}
    return typed(ops.transposed_convolution, x, weight, bias, adj=both(output_padding), **settings)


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


def upsample_nearest2d(
    x: Tensor[Batch, Inputs, Any, Any], scale: int
) -> Tensor[Batch, Inputs, Any, Any]:
    """Repeat each pixel `scale` times down and across."""
    check_rank("upsample_nearest2d", 4, x=x)
    return typed(ops.upsample_nearest, x, scale=scale)


def upsample_bilinear2d(
    x: Tensor[Batch, Inputs, Any, Any], size: Pair, *, align_corners: bool = True
) -> Tensor[Batch, Inputs, Any, Any]:
    """Interpolate images to a height and a width, as `ops.upsample_linear` does."""
    check_rank("upsample_bilinear2d", 4, x=x)
    return typed(ops.upsample_linear, x, size=both(size), align_corners=align_corners)


def attention(
    query: Tensor[*Axes, Queries, Inputs],
    key: Tensor[*Axes, Keys, Inputs],
    value: Tensor[*Axes, Keys, Outputs],
    mask: Tensor[Queries, Keys] | Tensor[*Axes, Queries, Keys] | Array | None = None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Tensor[*Axes, Queries, Outputs]:
    """Scaled dot-product attention, as `ops.attention` defines it.

    Nothing is broadcast but a mask that is one matrix, or that is a NumPy array.
    """
    for name, tensor in ("key", key), ("value", value):
        if tensor.shape[:-2] != query.shape[:-2]:
            raise ValueError(
                f"attention: {name} has shape {tensor.shape}, "
                f"expected the leading axes {query.shape[:-2]} of query"
            )
    scores = (*query.shape[:-1], *key.shape[-2:-1])
    if isinstance(mask, Tensor) and mask.shape not in (scores, scores[-2:]):
        raise ValueError(
            f"attention: mask has shape {mask.shape}, expected {scores[-2:]} or {scores}"
        )
    return typed(ops.attention, query, key, value, mask, scale=scale, causal=causal)


def nll_loss(log_probabilities: Tensor[Batch, Any], labels: Tensor[Batch]) -> Tensor[()]:
    """The mean over the batch of minus the log-probability of each int64 label."""
    check_rank("nll_loss", 2, log_probabilities=log_probabilities)
    return typed(ops.nll_loss, log_probabilities, labels)


def mse_loss(pred: Tensor[*Axes], target: Tensor[*Axes]) -> Tensor[()]:
    """The mean of the squared differences."""
    return elementwise(ops.mse_loss, pred, target)
