"""Ops that rearrange, join and split arrays."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from thnn._memory import contiguous, empty
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op
from thnn.ops._rules import (
    Integers,
    along,
    common_dtype,
    distinct_axes,
    integer,
    integers,
    one_axis,
    replace_axis,
    shape_of,
    unbroadcast,
)

__all__ = [
    "broadcast_axis",
    "concatenate",
    "expand_dims",
    "flatten",
    "reshape",
    "split",
    "squeeze",
    "stack",
    "transpose",
]

KEEP, INFER, KEEP_REST, MERGE, DIVIDE = 0, -1, -2, -3, -4  # MXNet's codes for reshape


def reshaped(x: Array, shape: Shape) -> Result:
    original = x.shape
    return x.reshape(shape), lambda dy: dy.reshape(original)


def infer(lengths: Sequence[int], size: int) -> Shape:
    """Return lengths whose product is `size`, working out the one that may be -1."""
    if lengths.count(INFER) > 1:
        raise ValueError(f"{tuple(lengths)} has -1 more than once")
    known = math.prod(length for length in lengths if length != INFER)
    shape = tuple(size // known if length == INFER and known else length for length in lengths)
    if math.prod(shape) != size or min(shape, default=0) < 0:
        raise ValueError(f"cannot arrange {size} elements as {tuple(lengths)}")
    return shape


def reshape_shape(x: Shape, *, shape: Integers) -> Shape:
    codes, remaining = iter(integers("shape", shape)), iter(x)
    lengths: list[int] = []

    def consume() -> int:
        length = next(remaining, None)
        if length is None:
            raise ValueError(f"shape {shape} refers to more axes than {x} has")
        return length

    for code in codes:
        if code > 0 or code == INFER:
            lengths.append(code)
            next(remaining, None)
        elif code == KEEP:
            lengths.append(consume())
        elif code == KEEP_REST:
            lengths.extend(remaining)
        elif code == MERGE:
            lengths.append(consume() * consume())
        elif code == DIVIDE and len(factors := list(itertools.islice(codes, 2))) == 2:
            lengths.extend(infer(factors, consume()))
        else:
            raise ValueError(f"shape {shape} has {code}; codes end at -4, which takes two lengths")
    return infer(lengths, math.prod(x))


@op(shape=reshape_shape, native=True)
def reshape(x: Array, *, shape: Integers) -> Result:
    """The same elements in another shape: a view if `x` is C-contiguous.

    `shape` is read along the axes of `x`, with MXNet's codes: 0 keeps a length, -1 is inferred, -2
    keeps all the rest, -3 merges two axes, and `-4, a, b` divides one in two.
    """
    return reshaped(contiguous(x), reshape_shape(x.shape, shape=shape))


def flatten_shape(x: Shape) -> Shape:
    if not x:
        raise ValueError("x has no dimensions, expected a batch axis")
    return x[0], math.prod(x[1:])


@op(shape=flatten_shape, native=True)
def flatten(x: Array) -> Result:
    """A matrix with a row for each sample: a view if `x` is C-contiguous."""
    return reshaped(contiguous(x), flatten_shape(x.shape))


def squeeze_shape(x: Shape, *, axis: Integers | None) -> Shape:
    axes = distinct_axes(axis, len(x))
    if axis is not None and any(x[each] != 1 for each in axes):
        raise ValueError(f"x has shape {x}, expected length 1 on axis {axis}")
    return tuple(length for each, length in enumerate(x) if length != 1 or each not in axes)


@op(shape=squeeze_shape, native=True)
def squeeze(x: Array, *, axis: Integers | None = None) -> Result:
    """A view without the given axes of length 1, or without all of them."""
    return reshaped(x, squeeze_shape(x.shape, axis=axis))


def expand_dims_shape(x: Shape, *, axis: Integers) -> Shape:
    rank = len(x) + len(integers("axis", axis))
    axes, lengths = distinct_axes(axis, rank), iter(x)
    return tuple(1 if each in axes else next(lengths) for each in range(rank))


@op(shape=expand_dims_shape, native=True)
def expand_dims(x: Array, *, axis: Integers) -> Result:
    """A view with axes of length 1 at the given positions of the result."""
    return reshaped(x, expand_dims_shape(x.shape, axis=axis))


def permutation(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    order = () if axes is None else distinct_axes(axes, rank)
    if order and len(order) != rank:
        raise ValueError(f"axes is {axes}, expected all of {rank} dimensions")
    return order or tuple(reversed(range(rank)))


def transpose_shape(x: Shape, *, axes: Sequence[int] | None) -> Shape:
    return tuple(x[axis] for axis in permutation(axes, len(x)))


@op(shape=transpose_shape, native=True)
def transpose(x: Array, *, axes: Sequence[int] | None = None) -> Result:
    """A view with the axes in the given order. None or `()` reverses them."""
    order = permutation(axes, x.ndim)
    return x.transpose(order), lambda dy: dy.transpose([*map(order.index, range(len(order)))])


def broadcast_axis_shape(x: Shape, *, axis: Integers, size: Integers) -> Shape:
    axes, sizes = distinct_axes(integers("axis", axis), len(x)), integers("size", size)
    if len(axes) != len(sizes) or min(sizes, default=0) < 0:
        raise ValueError(f"size is {size}, expected a length for each of the axes {axes}")
    if any(x[each] != 1 for each in axes):
        raise ValueError(f"x has shape {x}, expected length 1 on axis {axis}")
    stretched = dict(zip(axes, sizes, strict=True))
    return tuple(stretched.get(each, length) for each, length in enumerate(x))


@op(shape=broadcast_axis_shape)
def broadcast_axis(x: Array, *, axis: Integers, size: Integers) -> Result:
    """A copy in which axes of length 1 are stretched to the given sizes."""
    y, original = empty(broadcast_axis_shape(x.shape, axis=axis, size=size), x.dtype), x.shape
    y[...] = x
    return y, lambda dy: unbroadcast(dy, original)


def join(parts: Sequence[Array], axis: int, shape: Shape) -> Array:
    return np.concatenate(parts, axis, out=empty(shape, common_dtype(*parts)))


def cut(x: Array, axis: int, lengths: Iterable[int]) -> tuple[Array, ...]:
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return tuple(x[along(axis, slice(begin, end))] for begin, end in bounds)


def stack_shape(*arrays: Shape, axis: int) -> Shape:
    if len(set(arrays)) != 1:
        raise ValueError(f"got the shapes {list(arrays)}, expected one or more equal ones")
    first = arrays[0]
    axis = one_axis(axis, len(first) + 1)
    return (*first[:axis], len(arrays), *first[axis:])


@op(shape=stack_shape)
def stack(*arrays: Array, axis: int = 0) -> Result:
    """Arrays of one shape, joined along a new axis."""
    y = empty(stack_shape(*map(shape_of, arrays), axis=axis), common_dtype(*arrays))
    keys = [along(axis % y.ndim, position) for position in range(len(arrays))]
    for key, array in zip(keys, arrays, strict=True):
        y[key] = array
    return y, lambda dy: tuple(dy[key] for key in keys)


def concatenate_shape(*arrays: Shape, dim: int) -> Shape:
    if not arrays:
        raise ValueError("got no arrays, expected one or more")
    axis = one_axis(dim, len(arrays[0]))
    if len({(len(shape), replace_axis(shape, axis)) for shape in arrays}) != 1:
        raise ValueError(f"got the shapes {list(arrays)}, which may differ only on axis {dim}")
    return replace_axis(arrays[0], axis, sum(shape[axis] for shape in arrays))


@op(shape=concatenate_shape)
def concatenate(*arrays: Array, dim: int) -> Result:
    """Arrays joined along their axis `dim`."""
    axis = dim % arrays[0].ndim
    lengths = [array.shape[axis] for array in arrays]
    y = join(arrays, axis, replace_axis(arrays[0].shape, axis, sum(lengths)))
    return y, lambda dy: cut(dy, axis, lengths)


def section_lengths(length: int, sections: int) -> list[int]:
    shorter, longer_count = divmod(length, sections)
    return [shorter + 1] * longer_count + [shorter] * (sections - longer_count)


def split_count(*, sections: int, **_: object) -> int:
    if integer("sections", sections) < 1:
        raise ValueError(f"sections is {sections}, expected at least 1")
    return sections


def split_shape(x: Shape, *, sections: int, axis: int, squeeze_axis: bool) -> list[Shape]:
    axis, sections = one_axis(axis, len(x)), split_count(sections=sections)
    if not squeeze_axis:
        return [replace_axis(x, axis, length) for length in section_lengths(x[axis], sections)]
    if sections != x[axis]:
        raise ValueError(f"squeeze_axis needs parts of length 1, not {sections} from {x[axis]}")
    return [replace_axis(x, axis)] * sections


@op(shape=split_shape, count=split_count, native=True)
def split(x: Array, *, sections: int, axis: int = 0, squeeze_axis: bool = False) -> Result:
    """A tuple of views that divide an axis as evenly as they can, with the longer ones first."""
    axis, shape = axis % x.ndim, x.shape
    parts = cut(x, axis, section_lengths(shape[axis], sections))

    def backward(dys: Sequence[Array]) -> Array:
        return join([np.expand_dims(dy, axis) for dy in dys] if squeeze_axis else dys, axis, shape)

    return tuple(part.squeeze(axis) for part in parts) if squeeze_axis else parts, backward
