"""Functions that change the shape. Types cannot count, so each axis takes an overload."""

from typing import Any, Literal, TypeVar, overload

from thnn import ops
from thnn.static._tensor import AnyTensor, Axes, Tensor, typed

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
One = Literal[1]


@overload
def unsqueeze1d(x: Tensor[*Axes], axis: Literal[0]) -> Tensor[One, *Axes]: ...
@overload
def unsqueeze1d(x: Tensor[A, *Axes], axis: Literal[1]) -> Tensor[A, One, *Axes]: ...
@overload
def unsqueeze1d(x: Tensor[A, B, *Axes], axis: Literal[2]) -> Tensor[A, B, One, *Axes]: ...
@overload
def unsqueeze1d(x: Tensor[A, B, C, *Axes], axis: Literal[3]) -> Tensor[A, B, C, One, *Axes]: ...
@overload
def unsqueeze1d(x: Tensor[*Axes], axis: Literal[-1]) -> Tensor[*Axes, One]: ...
def unsqueeze1d(x: AnyTensor, axis: int) -> AnyTensor:
    """Insert an axis of length 1."""
    return typed(ops.expand_dims, x, axis=axis)


@overload
def squeeze1d(x: Tensor[One, *Axes], axis: Literal[0]) -> Tensor[*Axes]: ...
@overload
def squeeze1d(x: Tensor[A, One, *Axes], axis: Literal[1]) -> Tensor[A, *Axes]: ...
@overload
def squeeze1d(x: Tensor[A, B, One, *Axes], axis: Literal[2]) -> Tensor[A, B, *Axes]: ...
@overload
def squeeze1d(x: Tensor[A, B, C, One, *Axes], axis: Literal[3]) -> Tensor[A, B, C, *Axes]: ...
@overload
def squeeze1d(x: Tensor[*Axes, One], axis: Literal[-1]) -> Tensor[*Axes]: ...
def squeeze1d(x: AnyTensor, axis: int) -> AnyTensor:
    """Remove an axis of length 1."""
    return typed(ops.squeeze, x, axis=axis)


def flatten_batch(x: Tensor[A, *Axes]) -> Tensor[A, Any]:
    """Merge all axes but the first."""
    return typed(ops.flatten, x)


def sum(x: Tensor[*Axes]) -> Tensor[()]:
    """The sum of all elements."""
    return typed(ops.sum, x)


def mean(x: Tensor[*Axes]) -> Tensor[()]:
    """The mean of all elements."""
    return typed(ops.mean, x)
