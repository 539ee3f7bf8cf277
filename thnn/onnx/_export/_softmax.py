"""Softmax and its relatives."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Shape
from thnn.onnx._export._arithmetic import truth
from thnn.onnx._export._net import FLOAT, Net, Tensor, Term
from thnn.onnx._export._registry import translates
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


@translates(ops.attention, convert=False)
def attention(
    net: Net,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    scale: float | None,
    causal: bool,
) -> Term:
    query, key, value = (net.converted(x, FLOAT) for x in (query, key, value))
    (L, D), S, rank = query.shape[-2:], key.shape[-2], len(key.shape)
    scores = net(
        "MatMul", query, net("Transpose", key, perm=[*range(rank - 2), rank - 1, rank - 2])
    )
    scores = net("Mul", scores, 1 / math.sqrt(D or 1) if scale is None else float(scale))
    if causal:
        sees = net("LessOrEqual", np.arange(S), np.arange(L).reshape(L, 1))
        scores = net("Add", scores, net("Where", sees, 0.0, -math.inf))
    if mask is None:
        return net("MatMul", net("Softmax", scores, axis=-1), value)
    bias = mask if mask.dtype.kind == "f" else net("Where", truth(net, mask), 0.0, -math.inf)
    weights = net("Softmax", net("Add", scores, bias), axis=-1)
    return net("MatMul", net("Where", net("IsNaN", weights), 0.0, weights), value)
