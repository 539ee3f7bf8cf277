"""Softmax and its relatives."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Shape
from thnn.onnx._net import FLOAT, Net, Tensor, Term
from thnn.onnx._registry import translates
from thnn.ops._inner import replace_axis


def normalize(net: Net, kind: str, x: Term, shape: Shape, axis: int | None) -> Term:
    """Apply Softmax or LogSoftmax along an axis, or over all elements."""
    if axis is None:
        return net.reshape(net(kind, net.reshape(x, (1, math.prod(shape))), axis=1), shape)
    return net(kind, x, axis=axis % len(shape))


def within(net: Net, length: Tensor, shape: Shape, axis: int | None) -> Term:
    """Return a mask of the positions that `length` keeps."""
    if axis is None:
        return net("Less", np.arange(math.prod(shape), dtype=FLOAT).reshape(shape), length)
    axis %= len(shape)
    ramp = np.arange(shape[axis], dtype=FLOAT).reshape(-1, *(1,) * (len(shape) - 1 - axis))
    return net("Less", ramp, net.reshape(length, replace_axis(shape, axis, 1)))


@translates(ops.softmax)
def softmax(
    net: Net,
    x: Tensor,
    length: Tensor | None = None,
    *,
    axis: int | None,
    temperature: float | None,
) -> Term:
    logits = x if temperature is None else net("Div", x, float(temperature))
    if length is None:
        return normalize(net, "Softmax", logits, x.shape, axis)
    kept = within(net, length, x.shape, axis)
    y = normalize(net, "Softmax", net("Where", kept, logits, -math.inf), x.shape, axis)
    return net("Where", kept, y, 0.0)  # a length of 0 has given NaN


@translates(ops.log_softmax)
def log_softmax(net: Net, x: Tensor, *, axis: int | None) -> Term:
    return normalize(net, "LogSoftmax", x, x.shape, axis)


@translates(ops.logsumexp)
def logsumexp(net: Net, x: Tensor) -> Term:
    return net.reduce("ReduceLogSumExp", x, range(len(x.shape)))


@translates(ops.softmax_output, convert=False)
def softmax_output(net: Net, x: Tensor, label: Tensor, *, multi_output: bool, **_: Any) -> Term:
    return normalize(net, "Softmax", net.converted(x, FLOAT), x.shape, 1 if multi_output else -1)
