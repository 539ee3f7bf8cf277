"""What the ops that call THNN's routines share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._memory import converted, empty, empty_like, zeros
from thnn._typing import Array, Shape

Pair = tuple[Array, Callable[[Array], Array]]
"""A function's result at one array, and its backward pass."""


def floating(data: Array | float) -> Array:
    """Return an op's data as an array that the routines take. Integers become float64."""
    data = np.asarray(data)
    if data.dtype.kind != "f":
        return converted(data, np.dtype(np.float64))
    if data.dtype.char not in "fd":
        raise TypeError(f"the data has dtype {data.dtype}, expected float32 or float64")
    return data


def like(data: Array, operand: Any) -> Any:
    """Return a weight or a target in the data's dtype. An absent one stays None."""
    return None if operand is None else np.asarray(operand, data.dtype)


def outline(x: Array) -> Array:
    """Stand in for `x`, without keeping its memory, where a routine reads only its shape."""
    return np.ndarray(x.shape, x.dtype, bytes(x.itemsize), strides=(0,) * x.ndim)


def fill(shape: Shape, source: Array, routine: Callable[..., None], *settings: Any) -> Array:
    """Return the output of `routine(source, output, *settings)`."""
    output = empty(shape, source.dtype)
    routine(source, output, *settings)
    return output


def gradient(routine: Callable[..., None], x: Array, dy: Array, *settings: Any) -> Array:
    """Return the `dx` of `routine(x, dy, dx, *settings)`."""
    dx = empty_like(x)
    routine(x, dy, dx, *settings)
    return dx


def fit(x: Array, shape: Shape) -> Array:
    """Crop each axis at its end, or extend it with zeros, to give `shape`."""
    common = tuple(slice(n) for n in shape)
    cropped = x[common]
    if cropped.shape == shape:
        return cropped
    extended = zeros(shape, x.dtype)
    extended[tuple(slice(n) for n in cropped.shape)] = cropped
    return extended


def together(compute: Callable[[], tuple[Any, Any]]) -> tuple[Callable[[], Any], ...]:
    """Return thunks for two gradients that come from one pass, which runs at most once."""
    found: list[Any] = []

    def one(position: int) -> Any:
        if not found:
            found.extend(compute())
        return found[position]

    return lambda: one(0), lambda: one(1)
