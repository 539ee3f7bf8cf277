"""Ops that rearrange, join and split arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn import ops
from thnn.onnx._export._net import Lengths, Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import permutation, section_lengths


@translates(ops.reshape, ops.flatten, ops.squeeze, ops.expand_dims)
def reshape(net: Net, x: Tensor, **_: Any) -> Term:
    return net.reshape(x, net.shape)


@translates(ops.transpose)
def transpose(net: Net, x: Tensor, *, axes: Sequence[int] | None) -> Term:
    order = permutation(axes, len(x.shape))
    if isinstance(x, np.ndarray) and x.ndim > 2:  # a filter, which some runtimes need as a constant
        return x.transpose(order)
    return x if order == tuple(sorted(order)) else net("Transpose", x, perm=order)


@translates(ops.broadcast_axis)
def broadcast_axis(net: Net, x: Tensor, **_: Any) -> Term:
    return net("Expand", x, Lengths(net.shape))


@translates(ops.concatenate)
def concatenate(net: Net, *arrays: Tensor, dim: int) -> Term:
    return net("Concat", *arrays, axis=dim % len(net.shape))


@translates(ops.stack)
def stack(net: Net, *arrays: Tensor, axis: int) -> Term:
    axis %= len(net.shape)
    return net("Concat", *(net("Unsqueeze", x, np.array([axis])) for x in arrays), axis=axis)


@translates(ops.split)
def split(net: Net, x: Tensor, *, sections: int, axis: int, squeeze_axis: bool) -> list[Term]:
    axis %= len(x.shape)
    net.assumed.append(x.shape[axis])
    lengths = np.array(section_lengths(x.shape[axis], sections))
    parts = net.several(sections, "Split", x, lengths, axis=axis)
    return [net.reshape(part, net.shape) if squeeze_axis else part for part in parts]
