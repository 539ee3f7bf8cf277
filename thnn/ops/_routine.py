"""What the ops that call THNN's routines share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import converted, empty, repeating
from thnn._typing import Array, DType, Shape
from thnn.ops._op import Op, adjoints, inner

Routine = Callable[..., None]


def working_dtype(data: Any) -> DType:
    """Return the dtype in which the routines take an op's data. Integers become float64."""
    dtype: DType = getattr(data, "dtype", np.dtype(np.float64))
    if dtype.kind == "f" and dtype.char not in "fd":
        raise TypeError(f"the data has dtype {dtype}, expected float32 or float64")
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def floating(data: Array | float) -> Array:
    data, dtype = np.asarray(data), working_dtype(data)
    return data if data.dtype == dtype else converted(data, dtype)


def like(data: Array, operand: Any) -> Any:
    """Return a weight or a target in the data's dtype. An absent one stays None."""
    return None if operand is None else np.asarray(operand, data.dtype)


def outline(shape: Shape, dtype: DType) -> Array:
    """Stand in for an array of which a routine reads only the shape."""
    return repeating(0, shape, dtype)


def fill(shape: Shape, source: Array, routine: Routine, *settings: Any) -> Array:
    """Return the output of `routine(source, output, *settings)`."""
    output = empty(shape, source.dtype)
    routine(source, output, *settings)
    return output


def gradient(routine: Routine, x: Array, dy: Array, *settings: Any) -> Array:
    """Return the `dx` of `routine(x, dy, dx, *settings)`."""
    dx = empty(x.shape, x.dtype)
    routine(x, dy, dx, *settings)
    return dx


@functools.cache
def linear_map(name: str, backward: Routine | None = None) -> Op:
    """Return the op of a THNN module that is linear in its input, with its adjoint as the gradient.

    `backward(x, dy, dx, *settings)` is needed if the module's own routine takes other arguments.
    """
    forward = getattr(backend, f"{name}_updateOutput")
    return adjoint_pair(name, forward, backward or getattr(backend, f"{name}_updateGradInput"))


def adjoint_pair(name: str, forward: Routine, pull_back: Routine) -> Op:
    def there(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Array:
        return fill(shape, x, forward, *settings)

    def back(dy: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Array:
        return gradient(pull_back, outline(shape, dy.dtype), dy, *settings)

    there.__name__, back.__name__ = name, f"{name} gradient"
    pair = inner(native=True)(there), inner(native=True)(back)
    adjoints(*pair)
    return pair[0]
