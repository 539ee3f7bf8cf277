"""The views in which gradients are written, and their adjoints."""

import functools
from typing import Any

import numpy as np

from thnn._memory import assign, contiguous, full, zeros
from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.backend._inner import (
    private_Arithmetic_updateOutput,
    private_ChannelSums_accGradParameters,
)
from thnn.ops._op import Backward, adding, adjoints, gradient_of, inner
from thnn.ops._rules import Values

Key = tuple[Any, ...]
"""A basic index of NumPy's."""


@inner(native=True)
def reshaped(x: Array, *, shape: Shape) -> Array:
    """A view if `x` is C-contiguous, or if only axes of length 1 come or go."""
    alike = [n for n in x.shape if n != 1] == [n for n in shape if n != 1]
    return (x if alike else contiguous(x)).reshape(shape)


adjoints(reshaped, reshaped)


def in_shape(x: Values, shape: Shape) -> Values:
    return x if getattr(x, "shape", ()) == shape else reshaped(x, shape=shape)


@inner(native=True)
def stretched(x: Array, *, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


@inner()
def summed_to(x: Array, *, shape: Shape) -> Array:
    padded = (1,) * (x.ndim - len(shape)) + shape
    return summed(x, tuple(axis for axis, n in enumerate(padded) if n == 1)).reshape(shape)


adjoints(stretched, summed_to)


def broadcast(x: Values, shape: Shape) -> Values:
    return x if x.shape == shape else stretched(x, shape=shape)


def unbroadcast(gradient: Values, shape: Shape) -> Values:
    """Add a gradient up over the axes along which an array of this shape was stretched."""
    return gradient if gradient.shape == shape else summed_to(gradient, shape=shape)


def window(x: Array, key: Key) -> Array:
    """Return a view, even of one element."""
    return x[key if any(each is ... for each in key) else (*key, ...)]


@inner(lambda x, *, key: np.empty(x, np.dtype([]))[key].shape, native=True)
def part(x: Array, *, key: Key) -> Array:
    return window(x, key)


@gradient_of(part)
def _(y: Values, x: Values, *, key: Key) -> Backward:
    return functools.partial(placed, shape=x.shape, key=key)


@inner(native=True)
def placed(x: Array, *, shape: Shape, key: Key, value: float = 0) -> Array:
    """An array that is `x` at `key`, and `value` elsewhere."""
    y = full(shape, value, x.dtype)
    assign(window(y, key), x)
    return y


@adding(placed)
def _(total: Array, x: Array, *, shape: Shape, key: Key, value: float) -> None:
    assert not value, "only gradients are added up"
    private_Arithmetic_updateOutput(window(total, key), x, window(total, key), 0)


@gradient_of(placed)
def _(y: Values, x: Values, *, key: Key, **_: Any) -> Backward:
    return functools.partial(part, key=key)


def fit(x: Values, shape: Shape) -> Values:
    """Crop each axis at its end, or extend it with zeros, to give `shape`."""
    key = tuple(map(slice, map(min, x.shape, shape)))
    cropped = part(x, key=key)
    return cropped if cropped.shape == shape else placed(cropped, shape=shape, key=key)


@inner(lambda x: x[1:2], native=True)
def channel_sums(x: Array) -> Array:
    """The sums over every axis but 1, as the gradient of a bias is."""
    total = zeros(x.shape[1:2], x.dtype)
    private_ChannelSums_accGradParameters(x, total)
    return total


adding(channel_sums)(lambda total, x: private_ChannelSums_accGradParameters(x, total))


def per_channel(vector: Values, rank: int) -> Values:
    """Shape a vector to broadcast along axis 1 of an array of this rank."""
    return in_shape(vector, (*vector.shape, *[1] * (rank - 2)))


@gradient_of(channel_sums)
def _(y: Values, x: Values) -> Backward:
    shape = x.shape
    return lambda dy: stretched(per_channel(dy, len(shape)), shape=shape)


@inner(native=True)
def substituted(x: Array, contents: Array) -> Array:
    """`contents`, whose gradient goes to `x`: as if somebody had overwritten `x` unnoticed."""
    return contents.view()


gradient_of(substituted)(lambda *_: lambda dy: (dy, None))
