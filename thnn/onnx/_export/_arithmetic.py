"""Arithmetic, comparisons, logic and copies."""

from functools import partial
from typing import Any

import numpy as np

from thnn import ops
from thnn.onnx._export._net import FLOAT, INTEGER, Lengths, Net, Tensor, Term
from thnn.onnx._export._registry import translates


@translates(ops.ceil)
def ceil(net: Net, x: Tensor) -> Term:
    return net("Ceil", x) if net.dtype == FLOAT else x


@translates(ops.floor)
def floor(net: Net, x: Tensor) -> Term:
    return net("Floor", x) if net.dtype == FLOAT else x


@translates(ops.clip)
def clip(net: Net, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Term:
    y: Term = x if low is None else net("Max", x, low)
    return y if high is None else net("Min", y, high)


@translates(ops.copy, ops.block_grad)
def copy(net: Net, x: Tensor) -> Term:
    return x


@translates(ops.astype, convert=False)
def astype(net: Net, x: Tensor, *, dtype: Any) -> Term:
    if np.dtype(dtype) == bool:  # or a half would first be rounded to 0
        return net.cast(truth(net, x), INTEGER)
    return net.converted(x, net.dtype)


@translates(ops.zeros_like)
def zeros_like(net: Net, x: Tensor) -> Term:
    return net("Expand", net.number(0), Lengths(x.shape))


@translates(ops.ones_like)
def ones_like(net: Net, x: Tensor) -> Term:
    return net("Expand", net.number(1), Lengths(x.shape))


def truth(net: Net, x: Term) -> Term:
    """Return ONNX's booleans for where `x` is not zero."""
    return net.cast(x, np.dtype(bool))


def compare(kind: str, net: Net, a: Tensor, b: Tensor) -> Term:
    dtype = FLOAT if "f" in (a.dtype.kind, b.dtype.kind) else INTEGER
    operands = net.converted(a, dtype), net.converted(b, dtype)
    holds = net("Not", net("Equal", *operands)) if kind == "NotEqual" else net(kind, *operands)
    return net.cast(holds, net.dtype)


def connect(kind: str, net: Net, *operands: Tensor) -> Term:
    return net.cast(net(kind, *(truth(net, x) for x in operands)), net.dtype)


COMPARISONS = {
    ops.equal: "Equal",
    ops.not_equal: "NotEqual",
    ops.less: "Less",
    ops.less_equal: "LessOrEqual",
    ops.greater: "Greater",
    ops.greater_equal: "GreaterOrEqual",
}
CONNECTIVES = {
    ops.logical_and: "And",
    ops.logical_or: "Or",
    ops.logical_xor: "Xor",
    ops.logical_not: "Not",
}

for op, kind in COMPARISONS.items():
    translates(op, convert=False)(partial(compare, kind))
for op, kind in CONNECTIVES.items():
    translates(op, convert=False)(partial(connect, kind))
