"""The dimensions in a tensor's type, and how a shape is matched against them."""

import operator
import typing
from contextvars import ContextVar
from types import EllipsisType
from typing import Any, Literal, NewType, TypeAlias, TypeVar, TypeVarTuple, Unpack

from thnn._typing import Shape

Dimension: TypeAlias = int | str | TypeVarTuple | EllipsisType | None
"""A size, a name, a named or a nameless run of axes, or None for any one size."""

Bindings: TypeAlias = dict[str, int | Shape]

call_bindings: ContextVar[Bindings] = ContextVar("call_bindings")
"""What the names stand for in the innermost `checked` call."""


def parse(written: Any) -> Dimension:
    """Return the dimension that one item of `Tensor[...]` stands for."""
    origin, arguments = typing.get_origin(written), typing.get_args(written)
    if origin is Literal and len(arguments) == 1:
        written = arguments[0]
    elif origin is Unpack and isinstance(arguments[0], TypeVarTuple):
        return arguments[0]
    elif written is ... or ... in arguments or (origin is Unpack and parse(arguments[0]) is ...):
        return ...
    if written is int or written is Any:
        return None
    if isinstance(written, str):
        return written
    if isinstance(written, NewType | TypeVar) or (
        isinstance(written, type) and issubclass(written, int)
    ):
        return str(written.__name__)
    if isinstance(written, bool) or not hasattr(type(written), "__index__"):
        raise TypeError(f"Tensor: a dimension is {written!r}, expected a size or a name")
    if written < 0:
        raise ValueError(f"Tensor: a dimension is {written}, expected no negative size")
    return operator.index(written)


def is_run(dimension: Dimension) -> bool:
    return dimension is ... or isinstance(dimension, TypeVarTuple)


def spell(dimension: Dimension) -> str:
    if isinstance(dimension, TypeVarTuple):
        return f"*{dimension.__name__}"
    return "..." if dimension is ... else "int" if dimension is None else str(dimension)


def match(dimensions: tuple[Dimension, ...], shape: Shape, bindings: Bindings) -> None:
    """Bind the names that are still free, or raise ValueError if the shape does not fit."""
    runs = sum(map(is_run, dimensions))
    rank = len(dimensions) - runs
    if len(shape) < rank or (len(shape) > rank and not runs):
        raise ValueError(f"it has {len(shape)} axes, expected {'at least ' * runs}{rank}")
    axis = 0
    for dimension in dimensions:
        if is_run(dimension):
            sizes = shape[axis : axis + len(shape) - rank]
            name = spell(dimension)
            if dimension is not ... and bindings.setdefault(name, sizes) != sizes:
                raise ValueError(f"{name} is {sizes}, expected {bindings[name]}")
            axis += len(sizes)
            continue
        size = shape[axis]
        if isinstance(dimension, str) and bindings.setdefault(dimension, size) != size:
            raise ValueError(f"axis {axis} is {size}, expected {dimension} = {bindings[dimension]}")
        if isinstance(dimension, int) and dimension != size:
            raise ValueError(f"axis {axis} is {size}, expected {dimension}")
        axis += 1


def resolve(dimensions: tuple[Dimension, ...], bindings: Bindings) -> Shape:
    """Return the one shape that fits, or raise ValueError if a size is open."""
    shape: list[int] = []
    for dimension in dimensions:
        sizes = dimension if isinstance(dimension, int) else bindings.get(spell(dimension))
        if sizes is None:
            raise ValueError(f"the size of {spell(dimension)} is not known")
        shape += sizes if isinstance(sizes, tuple) else [sizes]
    return tuple(shape)
