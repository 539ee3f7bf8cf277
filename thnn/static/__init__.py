"""Tensors with their shape in their type, and differentiable functions of them.

A type checker finds shapes that do not fit before the program runs. The sizes that types cannot
compute, such as a convolution's, are `Any` to it, and are checked at the call.
"""

from thnn import _public
from thnn.static._activation import (
    abs,
    elu,
    hard_shrink,
    hard_tanh,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    log_softmax_batch,
    log_softmax_n,
    prelu,
    relu,
    rrelu,
    sigmoid,
    soft_shrink,
    softmax,
    softmax_batch,
    softmax_n,
    softplus,
    sqrt,
    square,
    tanh,
    threshold,
)
from thnn.static._checks import checked
from thnn.static._layers import conv2d, linear, max_pool2d, mse_loss, nll_loss
from thnn.static._shape import flatten_batch, mean, squeeze1d, sum, unsqueeze1d
from thnn.static._tensor import Tensor

__all__ = [
    "Tensor",
    "abs",
    "checked",
    "conv2d",
    "elu",
    "flatten_batch",
    "hard_shrink",
    "hard_tanh",
    "leaky_relu",
    "linear",
    "log_sigmoid",
    "log_softmax",
    "log_softmax_batch",
    "log_softmax_n",
    "max_pool2d",
    "mean",
    "mse_loss",
    "nll_loss",
    "prelu",
    "relu",
    "rrelu",
    "sigmoid",
    "soft_shrink",
    "softmax",
    "softmax_batch",
    "softmax_n",
    "softplus",
    "sqrt",
    "square",
    "squeeze1d",
    "sum",
    "tanh",
    "threshold",
    "unsqueeze1d",
]

_public.publish(__name__)
