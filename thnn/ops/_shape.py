"""Ops that rearrange, join and split arrays."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.ops._copying import cast, copy
from thnn.ops._op import Backward, composite, gradient_of, op
from thnn.ops._rules import (
    Integers,
    Values,
    common_dtype,
    distinct_axes,
    integer,
    integers,
    one_axis,
    replace_axis,
    shape_of,
)
from thnn.ops._views import in_shape, part, reshaped, stretched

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


@composite(shape=reshape_shape)
def reshape(x: Values, *, shape: Integers) -> Values:
    """The same elements in another shape: a view if `x` is C-contiguous.

    `shape` is read along the axes of `x`, with MXNet's codes: 0 keeps a length, -1 is inferred, -2
    keeps all the rest, -3 merges two axes, and `-4, a, b` divides one in two.
    """
    return reshaped(x, shape=reshape_shape(x.shape, shape=shape))


def flatten_shape(x: Shape) -> Shape:
    if not x:
        raise ValueError("x has no dimensions, expected a batch axis")
    return x[0], math.prod(x[1:])


@composite(shape=flatten_shape)
def flatten(x: Values) -> Values:
    """A matrix with a row for each sample: a view if `x` is C-contiguous."""
    return reshaped(x, shape=flatten_shape(x.shape))


def squeeze_shape(x: Shape, *, axis: Integers | None) -> Shape:
    axes = distinct_axes(axis, len(x))
    if axis is not None and any(x[each] != 1 for each in axes):
        raise ValueError(f"x has shape {x}, expected length 1 on axis {axis}")
    return tuple(length for each, length in enumerate(x) if length != 1 or each not in axes)


@composite(shape=squeeze_shape)
def squeeze(x: Values, *, axis: Integers | None = None) -> Values:
    """A view without the given axes of length 1, or without all of them."""
    return reshaped(x, shape=squeeze_shape(x.shape, axis=axis))


def expand_dims_shape(x: Shape, *, axis: Integers) -> Shape:
    rank = len(x) + len(integers("axis", axis))
    axes, lengths = distinct_axes(axis, rank), iter(x)
    return tuple(1 if each in axes else next(lengths) for each in range(rank))


@composite(shape=expand_dims_shape)
def expand_dims(x: Values, *, axis: Integers) -> Values:
    """A view with axes of length 1 at the given positions of the result."""
    return reshaped(x, shape=expand_dims_shape(x.shape, axis=axis))


def permutation(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    order = () if axes is None else distinct_axes(axes, rank)
    if order and len(order) != rank:
        raise ValueError(f"axes is {axes}, expected all of {rank} dimensions")
    return order or tuple(reversed(range(rank)))


def transpose_shape(x: Shape, *, axes: Sequence[int] | None) -> Shape:
    return tuple(x[axis] for axis in permutation(axes, len(x)))


@op(shape=transpose_shape, native=True)
def transpose(x: Array, *, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in the given order. None or `()` reverses them."""
    return x.transpose(permutation(axes, x.ndim))


@gradient_of(transpose)
def _(y: Values, x: Values, *, axes: Sequence[int] | None) -> Backward:
    order = permutation(axes, x.ndim)
    return functools.partial(transpose, axes=tuple(map(order.index, range(x.ndim))))


def broadcast_axis_shape(x: Shape, *, axis: Integers, size: Integers) -> Shape:
    axes, sizes = distinct_axes(integers("axis", axis), len(x)), integers("size", size)
    if len(axes) != len(sizes) or min(sizes, default=0) < 0:
        raise ValueError(f"size is {size}, expected a length for each of the axes {axes}")
    if any(x[each] != 1 for each in axes):
        raise ValueError(f"x has shape {x}, expected length 1 on axis {axis}")
    stretched = dict(zip(axes, sizes, strict=True))
    return tuple(stretched.get(each, length) for each, length in enumerate(x))


@composite(shape=broadcast_axis_shape)
def broadcast_axis(x: Values, *, axis: Integers, size: Integers) -> Values:
    """A copy in which axes of length 1 are stretched to the given sizes."""
    return copy(stretched(x, shape=broadcast_axis_shape(x.shape, axis=axis, size=size)))


def places_of(lengths: Iterable[int], axis: int) -> list[tuple[slice, ...]]:
    """Return where each part lies in a concatenation, along an axis counted from the front."""
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [(*[slice(None)] * axis, slice(*pair)) for pair in bounds]


def stack_shape(*arrays: Shape, axis: int) -> Shape:
    if len(set(arrays)) != 1:
        raise ValueError(f"got the shapes {list(arrays)}, expected one or more equal ones")
    first = arrays[0]
    axis = one_axis(axis, len(first) + 1)
    return (*first[:axis], len(arrays), *first[axis:])


@composite(shape=stack_shape)
def stack(*arrays: Values, axis: int = 0) -> Values:
    """Arrays of one shape, joined along a new axis."""
    shape = stack_shape(shape_of(arrays[0]), axis=axis)
    dtype = common_dtype(*arrays)  # which a 0-d array does not decide, unlike a vector of one
    return concatenate(*(reshaped(cast(x, dtype), shape=shape) for x in arrays), dim=axis)


def concatenate_shape(*arrays: Shape, dim: int) -> Shape:
    if not arrays:
        raise ValueError("got no arrays, expected one or more")
    axis = one_axis(dim, len(arrays[0]))
    if len({(len(shape), replace_axis(shape, axis)) for shape in arrays}) != 1:
        raise ValueError(f"got the shapes {list(arrays)}, which may differ only on axis {dim}")
    return replace_axis(arrays[0], axis, sum(shape[axis] for shape in arrays))


@op(shape=concatenate_shape)
def concatenate(*arrays: Array, dim: int) -> Array:
    """Arrays joined along their axis `dim`."""
    axis = dim % arrays[0].ndim
    shape = replace_axis(arrays[0].shape, axis, sum(array.shape[axis] for array in arrays))
    return np.concatenate(arrays, axis, out=empty(shape, common_dtype(*arrays)))


@gradient_of(concatenate)
def _(y: Values, *arrays: Values, dim: int) -> Backward:
    places = places_of([x.shape[dim] for x in arrays], dim % y.ndim)
    return lambda dy: [functools.partial(part, dy, key=key) for key in places]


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
def split(
    x: Array, *, sections: int, axis: int = 0, squeeze_axis: bool = False
) -> tuple[Array, ...]:
    """A tuple of views that divide an axis as evenly as they can, with the longer ones first."""
    axis %= x.ndim
    parts = (x[key] for key in places_of(section_lengths(x.shape[axis], sections), axis))
    return tuple(each.squeeze(axis) if squeeze_axis else each for each in parts)


@gradient_of(split)
def _(ys: Values, x: Values, *, sections: int, axis: int, squeeze_axis: bool) -> Backward:
    shapes = split_shape(x.shape, sections=sections, axis=axis, squeeze_axis=False)
    return lambda dys: concatenate(*map(in_shape, dys, shapes), dim=axis)
