"""Ops that select elements."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import converted, empty, zeros
from thnn._typing import Array, Shape
from thnn.ops._op import Backward, adjoints, composite, gradient_of, inner, op
from thnn.ops._rules import (
    Integers,
    Operand,
    Values,
    along,
    broadcast_shape,
    common_dtype,
    integer,
    integers,
    one_axis,
    replace_axis,
    shape_of,
)
from thnn.ops._views import in_shape, part, placed, unbroadcast

__all__ = ["index", "pick", "slice_axis", "slicez", "take", "where"]

NO_PADDING_ROW = -1


def is_basic(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice | int | np.integer)


def index_shape(x: Shape, *, key: Any) -> Shape:
    # Elements of no bytes let NumPy apply its own rules, with no data to move.
    shape: Shape = np.empty(x, np.dtype([]))[key].shape
    return shape


@inner()
def gathered(x: Array, *, shape: Shape, key: Any) -> Array:
    return np.asarray(x[key])


@inner()
def added_at(x: Array, *, shape: Shape, key: Any) -> Array:
    total = zeros(shape, x.dtype)
    np.add.at(total, key, x)
    return total


adjoints(gathered, added_at)


@composite(shape=index_shape)
def index(x: Values, *, key: Any) -> Values:
    """`x[key]` as in NumPy: a view unless the key has arrays. Gradients of repeats add up."""
    items = key if isinstance(key, tuple) else (key,)
    if all(is_basic(item) and not isinstance(item, bool) for item in items):
        return part(x, key=items)
    # A ufunc, unlike a subscript, refuses tensors and traced integers.
    key = tuple(np.asarray(item) if hasattr(item, "__array__") else item for item in items)
    return gathered(x, shape=index_shape(x.shape, key=key), key=key)


def slice_axis_shape(x: Shape, *, axis: int, begin: int, end: int | None) -> Shape:
    axis = one_axis(axis, len(x))
    length = x[axis]
    bounds = integer("begin", begin), length if end is None else integer("end", end)
    start, stop = (bound + length if bound < 0 else bound for bound in bounds)
    if not 0 <= start < stop <= length:
        raise ValueError(f"{begin} to {end} is empty or out of range for the length {length}")
    return replace_axis(x, axis, stop - start)


@composite(shape=slice_axis_shape)
def slice_axis(x: Values, *, axis: int, begin: int, end: int | None) -> Values:
    """A view of `begin:end` along an axis, which must be in range and not empty."""
    return part(x, key=along(axis % x.ndim, slice(begin, end)))


def slicez_shape(x: Shape, *, shape: Integers, offset: Integers) -> Shape:
    lengths = integers("shape", shape)
    if not len(lengths) == len(integers("offset", offset)) == len(x):
        raise ValueError(f"shape is {shape} and offset is {offset}, expected {len(x)} in each")
    if min(lengths, default=0) < 0:
        raise ValueError(f"shape is {shape}, expected no negative length")
    return lengths


@composite(shape=slicez_shape)
def slicez(x: Values, *, shape: Integers, offset: Integers) -> Values:
    """The window of this shape that starts at `offset`, with zeros wherever it lies outside `x`."""
    return framed(x, integers("shape", shape), integers("offset", offset), 0)


def framed(x: Values, shape: Shape, offset: Shape, value: float) -> Values:
    in_x, in_window = [], []
    for available, length, start in zip(x.shape, shape, offset, strict=True):
        begin = max(start, 0)
        end = max(begin, min(start + length, available))
        in_x.append(slice(begin, end))
        in_window.append(slice(begin - start, end - start))
    return placed(part(x, key=tuple(in_x)), shape=shape, key=tuple(in_window), value=value)


def check_lookup(length: int, indices: Shape, mode: str, modes: tuple[str, ...]) -> None:
    if mode not in modes:
        raise ValueError(f"mode is {mode!r}, expected one of {modes}")
    if length == 0 and 0 not in indices:
        raise ValueError("cannot select from an axis of length 0")


@inner(indexed=True)
def positions(given: Array, *, name: str, length: int, mode: str) -> Array:
    """Indices as int64 in `range(length)`. They get there first, so no cast overflows."""
    if given.dtype.kind == "f":
        whole = np.trunc(given, dtype=np.float64)
    else:
        whole = given if given.dtype == np.uint64 else given.astype(np.int64, copy=False)
    if mode == "clip":
        whole = np.clip(whole, 0, max(length - 1, 0))
    elif mode == "wrap":
        whole = whole % length
    elif mode == "signed":
        whole = np.where(whole < 0, whole + length, whole)
    valid = (whole >= 0) & (whole < length)
    if not valid.all():
        raise IndexError(f"{name}: index {given[~valid][0]} is out of range for length {length}")
    return np.array(whole, np.int64)


@inner(indexed=True)
def slices_at(x: Array, chosen: Array, *, shape: Shape, axis: int) -> Array:
    y = empty(shape, x.dtype)
    return np.take(x, chosen, axis, out=y, mode="clip")  # "raise" would go through a buffer


@inner(indexed=True)
def added_to_slices(x: Array, chosen: Array, *, shape: Shape, axis: int) -> Array:
    others, dtype = replace_axis(shape, axis), np.promote_types(x.dtype, np.float32)
    slices = np.moveaxis(x.reshape(replace_axis(shape, axis, chosen.size)), axis, 0)
    if slices.dtype != dtype or not slices.flags.c_contiguous:
        slices = converted(slices, dtype)
    table = zeros((shape[axis], math.prod(others)), dtype)
    if slices.size:
        rows = slices.reshape(chosen.size, -1)
        backend.LookupTable_accGradParameters(
            chosen.ravel(), rows, table, None, None, None, False, NO_PADDING_ROW, 1
        )
    return np.moveaxis(table.reshape(shape[axis], *others), 0, axis)


adjoints(slices_at, added_to_slices)


def take_shape(x: Shape, indices: Shape, *, axis: int, mode: str) -> Shape:
    axis = one_axis(axis, len(x))
    check_lookup(x[axis], indices, mode, ("clip", "wrap", "raise", "signed"))
    return replace_axis(x, axis, *indices)


@composite(shape=take_shape)
def take(x: Values, indices: Values, *, axis: int = 0, mode: str = "clip") -> Values:
    """The slices at `indices` along an axis. Floating indices round toward zero.

    Outside `range(n)`, "clip" clamps an index, so that -1 means 0; "wrap" reduces it modulo `n`;
    and "raise" gives IndexError. So does "signed", but for `-n` to -1, which count from the end.
    Gradients of repeated indices add up.
    """
    axis %= x.ndim
    chosen = positions(indices, name="take", length=x.shape[axis], mode=mode)
    return slices_at(x, chosen, shape=replace_axis(x.shape, axis, *chosen.shape), axis=axis)


def pick_shape(x: Shape, index: Shape, *, axis: int, keepdims: bool, mode: str) -> Shape:
    axis = one_axis(axis, len(x))
    dropped, kept = replace_axis(x, axis), replace_axis(x, axis, 1)
    if index not in (dropped, kept):
        raise ValueError(f"index has shape {index}, expected {dropped} or {kept}")
    check_lookup(x[axis], index, mode, ("clip", "wrap"))
    return kept if keepdims else dropped


@inner(indexed=True)
def elements_at(x: Array, chosen: Array, *, shape: Shape, axis: int) -> Array:
    return np.take_along_axis(x, chosen, axis)


@inner(indexed=True)
def put_among_zeros(x: Array, chosen: Array, *, shape: Shape, axis: int) -> Array:
    y = zeros(shape, x.dtype)
    np.put_along_axis(y, chosen, x, axis)
    return y


adjoints(elements_at, put_among_zeros)


def picked(x: Values, chosen: Values, axis: int, shape: Shape) -> Values:
    """Select one valid position along an axis counted from the front, for each of the others."""
    kept = replace_axis(x.shape, axis, 1)
    return in_shape(elements_at(x, in_shape(chosen, kept), shape=kept, axis=axis), shape)


@composite(shape=pick_shape)
def pick(
    x: Values, index: Values, *, axis: int = -1, keepdims: bool = False, mode: str = "clip"
) -> Values:
    """One element along an axis for each position of the others. Indices are read as by `take`."""
    shape = pick_shape(x.shape, shape_of(index), axis=axis, keepdims=keepdims, mode=mode)
    chosen = positions(index, name="pick", length=x.shape[axis], mode=mode)
    return picked(x, chosen, axis % x.ndim, shape)


def condition_shape(condition: Shape, rank: int) -> Shape:
    return condition + (1,) * (rank - 1) if len(condition) == 1 else condition


def where_shape(condition: Shape, x: Shape, y: Shape) -> Shape:
    values = broadcast_shape(x, y)
    return broadcast_shape(condition_shape(condition, len(values)), values)


@op(shape=where_shape)
def where(condition: Operand, x: Operand, y: Operand) -> Array:
    """`x` where the condition is non-zero, and `y` elsewhere. A 1-d condition picks whole rows."""
    shape = where_shape(shape_of(condition), shape_of(x), shape_of(y))
    holds = converted(np.asarray(condition), np.dtype(bool))
    holds = holds.reshape(condition_shape(holds.shape, len(shape)))
    numbers = not any(isinstance(value, np.ndarray) for value in (x, y))
    result = empty(shape, common_dtype(condition, x, y) if numbers else common_dtype(x, y))
    np.copyto(result, y)
    np.copyto(result, x, where=holds)
    return result


@gradient_of(where)
def _(result: Values, condition: Values, x: Values, y: Values) -> Backward:
    x_shape, y_shape = shape_of(x), shape_of(y)
    return lambda dy: (
        None,
        lambda: unbroadcast(where(condition, dy, 0), x_shape),
        lambda: unbroadcast(where(condition, 0, dy), y_shape),
    )
