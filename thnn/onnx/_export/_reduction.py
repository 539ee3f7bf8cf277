"""Sums, means and extremes."""

import math
from functools import partial

from thnn import ops
from thnn.onnx._export._net import Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import Integers, distinct_axes, norm


def reduce(kind: str, net: Net, x: Tensor, *, axis: Integers | None, keepdims: bool) -> Term:
    return net.reduce(kind, x, distinct_axes(axis, len(x.shape)), bool(keepdims))


translates(ops.sum)(partial(reduce, "ReduceSum"))
translates(ops.mean)(partial(reduce, "ReduceMean"))
translates(ops.min)(partial(reduce, "ReduceMin"))
translates(ops.max)(partial(reduce, "ReduceMax"))


@translates(norm)
def p_norm(net: Net, x: Tensor, *, p: float, axis: int, eps: float) -> Term:
    powers = net("Mul", x, x) if p == 2 else net("Pow", net("Abs", x), float(p))
    total = net.reduce("ReduceSum", powers, [axis % len(x.shape)], keepdims=True)
    total = net("Add", total, float(eps)) if eps else total
    return net("Sqrt", total) if p == 2 else net("Pow", total, 1 / p)


@translates(ops.argmax)
def argmax(net: Net, x: Tensor, *, axis: int | None, keepdims: bool) -> Term:
    if axis is None:
        flat = net("ArgMax", net.reshape(x, (math.prod(x.shape),)), axis=0)
        return net.reshape(net.cast(flat, net.dtype), net.shape)
    found = net("ArgMax", x, axis=axis % len(x.shape), keepdims=int(bool(keepdims)))
    return net.cast(found, net.dtype)


@translates(ops.cumsum)
def cumsum(net: Net, x: Tensor, *, axis: int | None) -> Term:
    return net("CumSum", net.reshape(x, net.shape), int(axis or 0))
