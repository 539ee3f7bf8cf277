"""Ops that select elements."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn.onnx._export._arithmetic import truth
from thnn.onnx._export._net import INTEGER, Lengths, Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import condition_shape, is_basic, replace_axis

BEFORE_THE_FIRST = np.iinfo(np.int64).min  # as the end of a Slice, where -1 would mean the last


def sliced(net: Net, x: Tensor, parts: list[slice]) -> Term:
    """Return `x[parts]`, for slices of the leading axes that select something."""
    rows = []
    for axis, (part, length) in enumerate(zip(parts, x.shape, strict=False)):
        if part == slice(None):
            continue
        start, stop, step = part.indices(length)
        clamped = any(abs(bound or 0) > length for bound in (part.start, part.stop))
        if clamped or abs(step) > 1:
            net.assumed.append(length)
        rows.append((start, BEFORE_THE_FIRST if stop < 0 else stop, axis, step))
    if not rows:
        return x
    starts, stops, axes, steps = zip(*rows, strict=True)
    return net("Slice", x, Lengths(starts), Lengths(stops), np.array(axes), np.array(steps))


def spelled_out(parts: list[Any], rank: int) -> list[Any]:
    """Return a key without None or an ellipsis."""
    parts = [part for part in parts if part is not None]
    whole = [slice(None)] * (rank - len(parts) + 1)
    return [each for part in parts for each in (whole if part is ... else [part])]


@translates(ops.index)
def index(net: Net, x: Tensor, *, key: Any) -> Term:
    given = key if isinstance(key, tuple) else (key,)
    parts = [p if is_basic(p) and not isinstance(p, bool) else np.asarray(p) for p in given]
    parts = spelled_out(parts, len(x.shape))
    if all(map(is_basic, parts)):
        cuts = [p if isinstance(p, slice) else slice(int(p), int(p) + 1 or None) for p in parts]
        y = sliced(net, x, cuts)
        same_axes = all(part is ... or isinstance(part, slice) for part in given)
        return y if same_axes else net.reshape(y, net.shape)

    axis, *others = (i for i, part in enumerate(parts) if not isinstance(part, slice))
    if others or parts[axis].dtype == bool:  # NumPy may merge or move the axes then
        return gathered(net, x, key)
    chosen, parts[axis] = parts[axis], slice(None)
    return net.reshape(net("Gather", sliced(net, x, parts), chosen, axis=axis), net.shape)


def gathered(net: Net, x: Tensor, key: Any) -> Term:
    """Return `x[key]` for any key, by a table of where each element comes from."""
    size = math.prod(x.shape)
    sources = np.asarray(np.arange(size).reshape(x.shape)[key])
    return net("Gather", net.reshape(x, (size,)), sources, axis=0)


@translates(ops.slice_axis)
def slice_axis(net: Net, x: Tensor, *, axis: int, begin: int, end: int | None) -> Term:
    return sliced(net, x, [slice(None)] * (axis % len(x.shape)) + [slice(begin, end)])


def positions(net: Net, indices: Tensor, length: int, mode: str) -> Term:
    if mode == "clip" and indices.dtype.kind == "f":  # first, so that the cast cannot overflow
        last = net.cast(Lengths(length - 1), np.dtype(np.float32))
        return net.cast(net("Min", net("Max", indices, 0.0), last), INTEGER)
    whole = net.converted(indices, INTEGER)
    if mode == "clip":
        return net("Clip", whole, 0, Lengths(length - 1))
    return net("Mod", whole, Lengths(length)) if mode == "wrap" else whole


@translates(ops.take, convert=False)
def take(net: Net, x: Tensor, indices: Tensor, *, axis: int, mode: str) -> Term:
    return net("Gather", x, positions(net, indices, x.shape[axis], mode), axis=axis % len(x.shape))


@translates(ops.pick, convert=False)
def pick(net: Net, x: Tensor, index: Tensor, *, axis: int, keepdims: bool, mode: str) -> Term:
    axis %= len(x.shape)
    chosen = positions(net, net.reshape(index, replace_axis(x.shape, axis, 1)), x.shape[axis], mode)
    y = net("GatherElements", x, chosen, axis=axis)
    return y if keepdims else net.reshape(y, net.shape)


@translates(ops.where, convert=False)
def where(net: Net, condition: Tensor, x: Tensor, y: Tensor) -> Term:
    mask = truth(net, net.reshape(condition, condition_shape(condition.shape, len(net.shape))))
    return net("Where", mask, net.converted(x, net.dtype), net.converted(y, net.dtype))
