"""Functions that change the shape. Types cannot count, so each axis takes an overload."""

import itertools
import math
import operator
from typing import Any, Literal, TypeVar, overload

from thnn import ops
from thnn._typing import Shape
from thnn.ops._inner import one_axis, reshaped
from thnn.static._tensor import AnyTensor, Axes, Tensor, typed, unwrap

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Shaped = TypeVar("Shaped", bound=AnyTensor)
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


@overload
def transpose(
    x: Tensor[A, B, *Axes], first: Literal[0], second: Literal[1]
) -> Tensor[B, A, *Axes]: ...
@overload
def transpose(
    x: Tensor[A, B, C, *Axes], first: Literal[0], second: Literal[2]
) -> Tensor[C, B, A, *Axes]: ...
@overload
def transpose(
    x: Tensor[A, B, C, D, *Axes], first: Literal[0], second: Literal[3]
) -> Tensor[D, B, C, A, *Axes]: ...
@overload
def transpose(
    x: Tensor[A, B, C, *Axes], first: Literal[1], second: Literal[2]
) -> Tensor[A, C, B, *Axes]: ...
@overload
def transpose(
    x: Tensor[A, B, C, D, *Axes], first: Literal[1], second: Literal[3]
) -> Tensor[A, D, C, B, *Axes]: ...
@overload
def transpose(
    x: Tensor[A, B, C, D, *Axes], first: Literal[2], second: Literal[3]
) -> Tensor[A, B, D, C, *Axes]: ...
@overload
def transpose(
    x: Tensor[*Axes, A, B], first: Literal[-2], second: Literal[-1]
) -> Tensor[*Axes, B, A]: ...
def transpose(x: AnyTensor, first: int, second: int) -> AnyTensor:
    """Swap two axes."""
    axes = list(range(x.ndim))
    try:
        first, second = one_axis(first, x.ndim), one_axis(second, x.ndim)
    except ValueError as error:
        raise ValueError(f"transpose: {error}") from None
    axes[first], axes[second] = second, first
    return typed(ops.transpose, x, axes=tuple(axes))


def reshape(x: AnyTensor, kind: type[Shaped], **sizes: int) -> Shaped:
    """Split axes, or else merge them, to fit a type. Keywords give the sizes of named dimensions.

    To do both at once is an error, since that is what a forgotten `transpose` looks like.
    """
    if not (isinstance(kind, type) and issubclass(kind, Tensor)):
        raise TypeError(f"reshape: kind is {kind!r}, expected a type such as Tensor[2, 3]")
    shape = kind._only_shape(sizes)
    subject = f"reshape: x of shape {x.shape} cannot become {shape}"
    if math.prod(shape) != x.size:
        raise ValueError(f"{subject}: it has {x.size} elements, expected {math.prod(shape)}")
    if not (cuts(shape) <= cuts(x.shape) or cuts(shape) >= cuts(x.shape)):
        raise ValueError(f"{subject} by only splitting or only merging axes: transpose it first?")
    return kind._around(reshaped(unwrap(x), shape=shape))


def cuts(shape: Shape) -> set[int]:
    """Return how many parts each run of leading axes cuts an array into."""
    return set(itertools.accumulate(shape, operator.mul, initial=1))


@overload
def concatenate(*tensors: Tensor[Any, *Axes], axis: Literal[0]) -> Tensor[Any, *Axes]: ...
@overload
def concatenate(*tensors: Tensor[A, Any, *Axes], axis: Literal[1]) -> Tensor[A, Any, *Axes]: ...
@overload
def concatenate(
    *tensors: Tensor[A, B, Any, *Axes], axis: Literal[2]
) -> Tensor[A, B, Any, *Axes]: ...
@overload
def concatenate(
    *tensors: Tensor[A, B, C, Any, *Axes], axis: Literal[3]
) -> Tensor[A, B, C, Any, *Axes]: ...
@overload
def concatenate(*tensors: Tensor[*Axes, Any], axis: Literal[-1]) -> Tensor[*Axes, Any]: ...
def concatenate(*tensors: AnyTensor, axis: int) -> AnyTensor:
    """Join tensors along one axis. Their other axes are equal."""
    return typed(ops.concatenate, *tensors, dim=axis)


def flatten_batch(x: Tensor[A, *Axes]) -> Tensor[A, Any]:
    """Merge all axes but the first."""
    return typed(ops.flatten, x)


def sum(x: Tensor[*Axes]) -> Tensor[()]:
    """The sum of all elements."""
    return typed(ops.sum, x)


def mean(x: Tensor[*Axes]) -> Tensor[()]:
    """The mean of all elements."""
    return typed(ops.mean, x)
