"""Padding and cropping."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import contiguous, converted, empty
from thnn._typing import Array, Shape
from thnn.ops._indexing import placed, take
from thnn.ops._op import Result, op
from thnn.ops._routine import Pair, fill, floating, gradient, outline
from thnn.ops._rules import integers
from thnn.ops._settings import require, require_choice

__all__ = ["pad"]

Widths = Sequence[Sequence[int]]

PADDING_ROUTINES = {
    "reflect": (
        backend.SpatialReflectionPadding_updateOutput,
        backend.SpatialReflectionPadding_updateGradInput,
    ),
    "edge": (
        backend.SpatialReplicationPadding_updateOutput,
        backend.SpatialReplicationPadding_updateGradInput,
    ),
}


def for_all_axes(widths: Widths, rank: int) -> list[Shape]:
    pairs = [integers("widths", pair) for pair in widths] if np.iterable(widths) else [()]
    fits = len(pairs) <= rank and all(len(pair) == 2 for pair in pairs)
    require(fits, "widths", widths, f"a pair of integers for each of up to {rank} last axes")
    return [(0, 0)] * (rank - len(pairs)) + pairs


def pad_shape(x: Shape, *, widths: Widths, mode: str, **_: Any) -> Shape:
    require_choice("mode", mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
    pairs = for_all_axes(widths, len(x))
    for length, pair in zip(x, pairs, strict=True):
        if not any(pair):
            continue
        require(length + sum(pair) > 0, "widths", widths, f"to leave some of each axis of {x}")
        if mode != "constant" and not (mode == "edge" and length):
            most = max(length - (mode == "reflect"), 0)
            expected = f"at most {most} in mode {mode!r}, for an axis of length {length}"
            require(max(pair) <= most, "widths", widths, expected)
    return tuple(length + sum(pair) for length, pair in zip(x, pairs, strict=True))


def framed(x: Array, pairs: list[Shape], value: float) -> Pair:
    source, shape, in_x, in_y = x.shape, [], [], []
    for length, (before, after) in zip(source, pairs, strict=True):
        begin = max(-before, 0)
        end = max(begin, length + min(after, 0))
        shape.append(before + length + after)
        in_x.append(slice(begin, end))
        in_y.append(slice(begin + before, end + before))
    y = empty(tuple(shape), x.dtype)
    y.fill(value)
    y[tuple(in_y)] = x[tuple(in_x)]
    return y, lambda dy: placed(dy[tuple(in_y)], tuple(in_x), source)


def padded_planes(x: Array, rows: Shape, columns: Shape, mode: str) -> Pair:
    (forward, backward), source = PADDING_ROUTINES[mode], x.shape
    planes = x.reshape(math.prod(source[:-2]), 1, *source[-2:])
    shape = (len(planes), 1, source[-2] + sum(rows), source[-1] + sum(columns))
    y, blank = fill(shape, planes, forward, *columns, *rows), outline(planes)

    def to_x(dy: Array) -> Array:
        return gradient(backward, blank, dy.reshape(shape), *columns, *rows).reshape(source)

    return y.reshape(*source[:-2], *shape[2:]), to_x


def padded_axis(x: Array, axis: int, pair: Shape, mode: Any) -> Pair:
    (before, after), length = pair, x.shape[axis]
    sources = np.pad(np.arange(length), (max(before, 0), max(after, 0)), mode)
    kept = sources[max(-before, 0) :][: before + length + after]
    y, backward = take._definition(x, kept, axis=axis)
    assert backward is not None
    return y, lambda dy: contiguous(backward(dy)[0]())


@op(shape=pad_shape)
def pad(x: Array, *, widths: Widths, mode: str = "constant", value: float = 0.0) -> Result:
    """Extend the last axes of `x`, each by a pair `(before, after)` from `widths`.

    The modes are NumPy's: "constant" fills with `value`, "edge" repeats the ends, "reflect" mirrors
    about them, "symmetric" mirrors them too, and "wrap" continues from the other end. The last
    three add no more than one image of the axis on a side. A negative width then crops the result.
    """
    pairs = for_all_axes(widths, x.ndim)
    if mode == "constant":
        return framed(x, pairs, value)

    y = source = floating(x)
    passes = []
    if mode in PADDING_ROUTINES and x.ndim > 1 and x.size:
        *pairs, rows, columns = pairs
        y, to_previous = padded_planes(y, rows, columns, mode)
        passes.append(to_previous)
    for axis, pair in enumerate(pairs):
        if any(pair):
            y, to_previous = padded_axis(y, axis, pair, mode)
            passes.append(to_previous)

    def backward(dy: Array) -> Array:
        for to_previous in reversed(passes):
            dy = to_previous(dy)
        return dy

    return converted(y) if y is source else y, backward
