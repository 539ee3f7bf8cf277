"""The rules of axes, broadcasting and dtypes that families of ops share."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from thnn._typing import Array, Shape

Operand: TypeAlias = Array | float
Integers: TypeAlias = int | Sequence[int]
Values: TypeAlias = Any
"""An array or whatever stands for one, such as a traced value. Only ops may compute on it."""

INDEX = np.dtype(np.int64)


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ValueError(f"{name} has {value!r}, expected an integer") from None


def integers(name: str, values: Integers) -> tuple[int, ...]:
    if type(values) is int:
        return (values,)
    several = isinstance(values, (tuple, list)) or np.ndim(values) > 0
    items: Any = values if several else (values,)
    return tuple([value if type(value) is int else integer(name, value) for value in items])


def one_axis(axis: int, rank: int) -> int:
    """Return the axis counted from the front."""
    if not -rank <= integer("axis", axis) < rank:
        raise ValueError(f"axis {axis} is out of range for {rank} dimensions")
    return int(axis) % rank


def distinct_axes(axis: Integers | None, rank: int) -> tuple[int, ...]:
    """Return the axes counted from the front. None stands for all."""
    if axis is None:
        return tuple(range(rank))
    axes = tuple(one_axis(each, rank) for each in integers("axis", axis))
    if len(set(axes)) != len(axes):
        raise ValueError(f"the axes {axis} name one twice")
    return axes


def replace_axis(shape: Shape, axis: int, *lengths: int) -> Shape:
    """Return the shape with any number of lengths in place of an axis counted from the front."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """Return the index that applies `key` to an axis counted from the front."""
    return (*(slice(None),) * axis, key, ...)


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        raise ValueError(f"the shapes {a} and {b} do not broadcast") from None


def shape_of(x: Operand) -> Shape:
    return getattr(x, "shape", ())


def common_dtype(*operands: Any) -> np.dtype[Any]:
    """Return the dtype of a result: that of the floating data, if there is any.

    NumPy would widen float32 for an int64 mask or a float64 scalar, and the next routine would then
    refuse to mix it with its float32 weights.
    """
    floating = [x for x in operands if getattr(x, "dtype", INDEX).kind == "f"]
    deciding = [x for x in floating if x.shape] or floating or operands
    return np.result_type(*(getattr(x, "dtype", x) for x in deciding))


def floating_dtype(*operands: Operand) -> np.dtype[Any]:
    dtype = common_dtype(*operands)
    return dtype if dtype.kind == "f" else np.dtype(np.float64)
