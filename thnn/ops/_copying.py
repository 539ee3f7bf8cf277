"""Copies, conversions and constants."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from thnn._memory import converted, empty_like, zeros
from thnn._typing import Array, Shape
from thnn.ops._op import Result, as_operand, op, same_shape

__all__ = ["astype", "block_grad", "copy", "copyto", "ones_like", "zeros_like"]

Destination = TypeVar("Destination")

DTYPES = ("bool", "float16", "float32", "float64", "int8", "uint8", "int32", "int64")


@op(shape=same_shape, native=True)
def copy(x: Array) -> Result:
    """A C-contiguous copy. The gradient passes through."""
    return converted(x), lambda dy: dy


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
def block_grad(x: Array) -> Result:
    """A view of the same values, through which no gradient passes."""
    return x.view(), None


@op(shape=same_shape)
def zeros_like(x: Array) -> Result:
    """Zeros with the shape and dtype of `x`."""
    return zeros(x.shape, x.dtype), None


@op(shape=same_shape)
def ones_like(x: Array) -> Result:
    """Ones with the shape and dtype of `x`."""
    y = empty_like(x)
    y.fill(1)
    return y, None


def astype_shape(x: Shape, *, dtype: DTypeLike) -> Shape:
    try:
        known = dtype is not None and np.dtype(dtype) in DTYPES
    except TypeError:
        known = False
    if not known:
        raise ValueError(f"dtype is {dtype!r}, expected one of {', '.join(DTYPES)}")
    return x


@op(shape=astype_shape)
def astype(x: Array, *, dtype: DTypeLike) -> Result:
    """A copy in another dtype. Integers round toward zero, and only floats have a gradient."""
    y, original = converted(x, np.dtype(dtype)), x.dtype
    if not original.kind == y.dtype.kind == "f":
        return y, None
    return y, lambda dy: converted(dy, original)
