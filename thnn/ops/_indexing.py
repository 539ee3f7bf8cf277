"""Ops that select elements."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import converted, empty, mask, zeros
from thnn._typing import Array, Shape
from thnn.ops._op import Backward, Result, op
from thnn.ops._rules import (
    Integers,
    Operand,
    along,
    broadcast_shape,
    common_dtype,
    integer,
    integers,
    one_axis,
    replace_axis,
    shape_of,
    unbroadcast,
)

__all__ = ["index", "pick", "slice_axis", "slicez", "take", "where"]

NO_PADDING_ROW = -1


def placed(values: Array, key: Any, shape: Shape) -> Array:
    """Return zeros with `values` at `key`, which must select no element twice."""
    result = zeros(shape, values.dtype)
    result[key] = values
    return result


def is_basic(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, slice | int | np.integer)


def index_shape(x: Shape, *, key: Any) -> Shape:
    # Elements of no bytes let NumPy apply its own rules, with no data to move.
    shape: Shape = np.empty(x, np.dtype([]))[key].shape
    return shape


@op(shape=index_shape)
def index(x: Array, *, key: Any) -> Result:
    """`x[key]` as in NumPy: a view unless the key has arrays. Gradients of repeats add up."""
    parts, shape = key if isinstance(key, tuple) else (key,), x.shape
    if all(map(is_basic, parts)):
        return np.asarray(x[key]), lambda dy: placed(dy, key, shape)
    # A ufunc, unlike a subscript, refuses tensors and traced integers.
    key = tuple(np.asarray(part) if hasattr(part, "__array__") else part for part in parts)

    def backward(dy: Array) -> Array:
        dx = zeros(shape, dy.dtype)
        np.add.at(dx, key, dy)
        return dx

    return np.asarray(x[key]), backward


def slice_axis_shape(x: Shape, *, axis: int, begin: int, end: int | None) -> Shape:
    axis = one_axis(axis, len(x))
    length = x[axis]
    bounds = integer("begin", begin), length if end is None else integer("end", end)
    start, stop = (bound + length if bound < 0 else bound for bound in bounds)
    if not 0 <= start < stop <= length:
        raise ValueError(f"{begin} to {end} is empty or out of range for the length {length}")
    return replace_axis(x, axis, stop - start)


@op(shape=slice_axis_shape)
def slice_axis(x: Array, *, axis: int, begin: int, end: int | None) -> Result:
    """A view of `begin:end` along an axis, which must be in range and not empty."""
    key, shape = along(axis % x.ndim, slice(begin, end)), x.shape
    return x[key], lambda dy: placed(dy, key, shape)


def slicez_shape(x: Shape, *, shape: Integers, offset: Integers) -> Shape:
    lengths = integers("shape", shape)
    if not len(lengths) == len(integers("offset", offset)) == len(x):
        raise ValueError(f"shape is {shape} and offset is {offset}, expected {len(x)} in each")
    if min(lengths, default=0) < 0:
        raise ValueError(f"shape is {shape}, expected no negative length")
    return lengths


@op(shape=slicez_shape)
def slicez(x: Array, *, shape: Integers, offset: Integers) -> Result:
    """The window of this shape that starts at `offset`, with zeros wherever it lies outside `x`."""
    original, lengths = x.shape, integers("shape", shape)
    in_x, in_window = [], []
    for available, length, start in zip(original, lengths, integers("offset", offset), strict=True):
        begin = max(start, 0)
        end = max(begin, min(start + length, available))
        in_x.append(slice(begin, end))
        in_window.append(slice(begin - start, end - start))
    y = placed(x[tuple(in_x)], tuple(in_window), lengths)
    return y, lambda dy: placed(dy[tuple(in_window)], tuple(in_x), original)


def check_lookup(length: int, indices: Shape, mode: str, modes: tuple[str, ...]) -> None:
    if mode not in modes:
        raise ValueError(f"mode is {mode!r}, expected one of {modes}")
    if length == 0 and 0 not in indices:
        raise ValueError("cannot select from an axis of length 0")


def positions(name: str, indices: Operand, length: int, mode: str) -> Array:
    """Return indices as int64 in `range(length)`. They get there first, so no cast overflows."""
    given = np.asarray(indices)
    if given.dtype.kind == "f":
        whole = np.trunc(given, dtype=np.float64)
    else:
        whole = given if given.dtype == np.uint64 else given.astype(np.int64, copy=False)
    if mode == "clip":
        whole = np.clip(whole, 0, max(length - 1, 0))
    elif mode == "wrap":
        whole = whole % length
    valid = (whole >= 0) & (whole < length)
    if not valid.all():
        raise IndexError(f"{name}: index {given[~valid][0]} is out of range for length {length}")
    return np.array(whole, np.int64)


def take_shape(x: Shape, indices: Shape, *, axis: int, mode: str) -> Shape:
    axis = one_axis(axis, len(x))
    check_lookup(x[axis], indices, mode, ("clip", "wrap", "raise"))
    return replace_axis(x, axis, *indices)


@op(shape=take_shape)
def take(x: Array, indices: Operand, *, axis: int = 0, mode: str = "clip") -> Result:
    """The slices at `indices` along an axis. Floating indices round toward zero.

    Outside `range(n)`, "clip" clamps an index, so that -1 means 0; "wrap" reduces it modulo `n`;
    and "raise" gives IndexError. Gradients of repeated indices add up.
    """
    axis = axis % x.ndim
    length, others = x.shape[axis], replace_axis(x.shape, axis)
    chosen = positions("take", indices, length, mode)
    y = empty(replace_axis(x.shape, axis, *chosen.shape), x.dtype)
    np.take(x, chosen, axis, out=y, mode="clip")  # "raise" would go through a buffer

    def backward(dy: Array) -> Array:
        dtype, width = np.promote_types(dy.dtype, np.float32), math.prod(others)
        slices = np.moveaxis(dy.reshape(*others[:axis], chosen.size, *others[axis:]), axis, 0)
        dense = (
            slices
            if slices.dtype == dtype and slices.flags.c_contiguous
            else converted(slices, dtype)
        )
        rows = dense.reshape(chosen.size, width)
        table = zeros((length, width), dtype)
        if rows.size:
            backend.LookupTable_accGradParameters(
                chosen.ravel(), rows, table, None, None, None, False, NO_PADDING_ROW, 1
            )
        return np.moveaxis(table.reshape(length, *others), 0, axis)

    return y, lambda dy: (lambda: backward(dy), None)


def pick_shape(x: Shape, index: Shape, *, axis: int, keepdims: bool, mode: str) -> Shape:
    axis = one_axis(axis, len(x))
    dropped, kept = replace_axis(x, axis), replace_axis(x, axis, 1)
    if index not in (dropped, kept):
        raise ValueError(f"index has shape {index}, expected {dropped} or {kept}")
    check_lookup(x[axis], index, mode, ("clip", "wrap"))
    return kept if keepdims else dropped


def picked(x: Array, chosen: Array, axis: int, result_shape: Shape) -> tuple[Array, Backward]:
    """Select one valid position along an axis counted from the front, for each of the others."""
    shape = x.shape
    chosen = chosen.reshape(replace_axis(shape, axis, 1))

    def backward(dy: Array) -> Array:
        dx = zeros(shape, dy.dtype)
        np.put_along_axis(dx, chosen, dy.reshape(chosen.shape), axis)
        return dx

    return np.take_along_axis(x, chosen, axis).reshape(result_shape), backward


@op(shape=pick_shape)
def pick(
    x: Array, index: Operand, *, axis: int = -1, keepdims: bool = False, mode: str = "clip"
) -> Result:
    """One element along an axis for each position of the others. Indices are read as by `take`."""
    shape = pick_shape(x.shape, shape_of(index), axis=axis, keepdims=keepdims, mode=mode)
    y, backward = picked(x, positions("pick", index, x.shape[axis], mode), axis % x.ndim, shape)
    return y, lambda dy: (lambda: backward(dy), None)


def condition_shape(condition: Shape, rank: int) -> Shape:
    return condition + (1,) * (rank - 1) if len(condition) == 1 else condition


def where_shape(condition: Shape, x: Shape, y: Shape) -> Shape:
    values = broadcast_shape(x, y)
    return broadcast_shape(condition_shape(condition, len(values)), values)


@op(shape=where_shape)
def where(condition: Operand, x: Operand, y: Operand) -> Result:
    """`x` where the condition is non-zero, and `y` elsewhere. A 1-d condition picks whole rows."""
    x_shape, y_shape = shape_of(x), shape_of(y)
    shape = where_shape(shape_of(condition), x_shape, y_shape)
    holds = converted(np.asarray(condition), np.dtype(bool))
    holds = holds.reshape(condition_shape(holds.shape, len(shape)))
    numbers = not any(isinstance(value, np.ndarray) for value in (x, y))
    result = empty(shape, common_dtype(condition, x, y) if numbers else common_dtype(x, y))
    np.copyto(result, y)
    np.copyto(result, x, where=holds)

    def share(dy: Array, chosen: Array, shape: Shape) -> Array:
        gradient = zeros(dy.shape, dy.dtype)
        np.copyto(gradient, dy, where=chosen)
        return unbroadcast(gradient, shape)

    return result, lambda dy: (
        None,
        lambda: share(dy, holds, x_shape),
        lambda: share(dy, mask(np.logical_not, holds), y_shape),
    )
