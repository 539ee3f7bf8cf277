"""Copies, conversions and constants."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from thnn._memory import assign, converted, full, zeros
from thnn._typing import Array, DType, Shape
from thnn.ops._op import Backward, as_operand, gradient_of, inner, op, same_shape
from thnn.ops._routine import working_dtype
from thnn.ops._rules import Values

__all__ = ["astype", "block_grad", "copy", "copyto", "ones_like", "zeros_like"]

Destination = TypeVar("Destination")

DTYPES = ("bool", "float16", "float32", "float64", "int8", "uint8", "int32", "int64")


@op(shape=same_shape, native=True)
def copy(x: Array) -> Array:
    """A C-contiguous copy. The gradient passes through."""
    return converted(x)


def unchanged(*_: Any, **__: Any) -> Backward:
    return lambda dy: dy


gradient_of(copy)(unchanged)


def copyto(dst: Destination, src: Any) -> Destination:
    """Overwrite `dst` with `src`, which is broadcast, and return it. For plain values only."""
    try:
        if isinstance(dst, np.generic) or not hasattr(dst, "__array__"):  # NumPy would copy it
            raise TypeError(f"dst is a {type(dst).__name__}, expected an array or a tensor")
        with np.errstate(all="ignore"):
            np.copyto(np.asarray(as_operand(dst)), np.asarray(as_operand(src)))
    except TypeError as error:
        raise TypeError(f"copyto: {error}") from None
    except ValueError as error:
        raise ValueError(f"copyto: {error}") from None
    return dst


@op(shape=same_shape, native=True)
def block_grad(x: Array) -> Array:
    """A view of the same values, through which no gradient passes."""
    return x.view()


@op(shape=same_shape, native=True)
def zeros_like(x: Array) -> Array:
    """Zeros with the shape and dtype of `x`."""
    return zeros(x.shape, x.dtype)


@op(shape=same_shape, native=True)
def ones_like(x: Array) -> Array:
    """Ones with the shape and dtype of `x`."""
    return full(x.shape, 1, x.dtype)


def astype_shape(x: Shape, *, dtype: DTypeLike) -> Shape:
    try:
        known = dtype is not None and np.dtype(dtype) in DTYPES
    except TypeError:
        known = False
    if not known:
        raise ValueError(f"dtype is {dtype!r}, expected one of {', '.join(DTYPES)}")
    return x


@op(shape=astype_shape)
def astype(x: Array, *, dtype: DTypeLike) -> Array:
    """A copy in another dtype. Integers round toward zero, and only floats have a gradient."""
    return converted(x, np.dtype(dtype))


gradient_of(astype)(unchanged)


def cast(x: Values, dtype: DType) -> Values:
    """Return a weight or a target in the data's dtype. An absent one stays None."""
    return x if x is None or (hasattr(x, "dtype") and x.dtype == dtype) else astype(x, dtype=dtype)


def real(data: Values) -> Values:
    """Return an op's data as the routines take it."""
    return cast(data, working_dtype(data))


@inner(native=True, effect=True)
def overwritten(target: Array, contents: Array) -> Array:
    return assign(target, contents)
