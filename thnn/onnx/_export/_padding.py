"""Padding and cropping. Negative pads, which many runtimes refuse, are written as slices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Shape
from thnn.graph._inner import Value
from thnn.onnx._export._indexing import sliced
from thnn.onnx._export._net import Lengths, Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import Integers, Widths, for_all_axes, integers


def extended(net: Net, x: Tensor, pairs: Sequence[Shape], mode: Any, value: float) -> Tensor:
    """Return `x` with the positive widths added."""
    widths = np.maximum(pairs, 0).reshape(-1, 2)
    if not widths.any():
        return x
    y: Term = x
    if mode == "constant":
        y = net("Pad", x, widths.T.ravel(), net.number(value))
    elif mode in ("edge", "reflect"):
        y = net("Pad", x, widths.T.ravel(), mode=mode)
    else:
        for axis in np.flatnonzero(widths.any(axis=1)).tolist():
            y = net("Gather", y, np.pad(np.arange(x.shape[axis]), widths[axis], mode), axis=axis)
    assert isinstance(y, str)
    return Value(y, tuple(np.add(x.shape, widths.sum(axis=1)).tolist()), net.dtype)


@translates(ops.pad)
def pad(net: Net, x: Tensor, *, widths: Widths, mode: str = "constant", value: float = 0) -> Term:
    pairs = for_all_axes(widths, len(x.shape))
    cuts = [slice(max(-before, 0) or None, min(after, 0) or None) for before, after in pairs]
    return sliced(net, extended(net, x, pairs, mode, value), cuts)


@translates(ops.slicez)
def slicez(net: Net, x: Tensor, *, shape: Integers, offset: Integers) -> Term:
    lengths = integers("shape", shape)
    windows = list(zip(x.shape, lengths, integers("offset", offset), strict=True))
    net.assumed.extend(size for size, length, start in windows if (start, length) != (0, size))
    if any(start >= size or start + length <= 0 for size, length, start in windows):
        return net("Expand", net.number(0), Lengths(lengths))
    return pad(net, x, widths=[(-start, start + length - size) for size, length, start in windows])
