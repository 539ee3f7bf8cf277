"""Padding and cropping."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._typing import Shape
from thnn.ops._copying import copy, real
from thnn.ops._indexing import framed, take
from thnn.ops._op import composite
from thnn.ops._routine import linear_map
from thnn.ops._rules import Values, integers
from thnn.ops._settings import require, require_choice
from thnn.ops._views import in_shape

__all__ = ["pad"]

Widths = Sequence[Sequence[int]]

BORDERS = {
    "reflect": linear_map("SpatialReflectionPadding"),
    "edge": linear_map("SpatialReplicationPadding"),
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


def padded_planes(x: Values, rows: Shape, columns: Shape, mode: str) -> Values:
    outer, (H, W) = x.shape[:-2], x.shape[-2:]
    planes, sides = (
        outer if x.ndim == 4 else (math.prod(outer), 1),
        (H + sum(rows), W + sum(columns)),
    )
    y = BORDERS[mode](in_shape(x, (*planes, H, W)), shape=planes + sides, settings=columns + rows)
    return in_shape(y, outer + sides)


def padded_axis(x: Values, axis: int, pair: Shape, mode: Any) -> Values:
    (before, after), length = pair, x.shape[axis]
    sources = np.pad(np.arange(length), (max(before, 0), max(after, 0)), mode)
    return take(x, sources[max(-before, 0) :][: before + length + after], axis=axis)


@composite(shape=pad_shape)
def pad(x: Values, *, widths: Widths, mode: str = "constant", value: float = 0.0) -> Values:
    """Extend the last axes of `x`, each by a pair `(before, after)` from `widths`.

    The modes are NumPy's: "constant" fills with `value`, "edge" repeats the ends, "reflect" mirrors
    about them, "symmetric" mirrors them too, and "wrap" continues from the other end. The last
    three add no more than one image of the axis on a side. A negative width then crops the result.
    """
    pairs = for_all_axes(widths, x.ndim)
    if mode == "constant":
        shape = tuple(length + sum(pair) for length, pair in zip(x.shape, pairs, strict=True))
        return framed(x, shape, tuple(-before for before, _ in pairs), value)

    y = source = real(x)
    if mode in BORDERS and x.ndim > 1 and x.size:
        *pairs, rows, columns = pairs
        y = padded_planes(y, rows, columns, mode)
    for axis, pair in enumerate(pairs):
        if any(pair):
            y = padded_axis(y, axis, pair, mode)
    return copy(y) if y is source else y
