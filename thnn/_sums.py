"""Sums, means and norms that stay accurate at any length, and for large values."""

import math
from typing import TypeAlias

import numpy as np

from thnn._memory import converted, empty, empty_like
from thnn._typing import Array

Axes: TypeAlias = int | tuple[int, ...] | None

# Except along a contiguous axis, NumPy adds one term after another, and so drifts by up to a sixth
# of a unit in the last place for each.
TOLERATED_DRIFT = 2.0**-15
LARGEST_SQUARABLE = 2.0**56  # in float32, with room for a sum


def summed(x: Array, axes: Axes = None, out: Array | None = None, *, mean: bool = False) -> Array:
    """Return the sums or the means along axes, which stay with length 1.

    `out` may lack those axes, and have another dtype than `x`.
    """
    axes = tuple(range(x.ndim)) if axes is None else axes if isinstance(axes, tuple) else (axes,)
    kept = tuple(1 if i in axes or i - x.ndim in axes else n for i, n in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    out = empty(kept, x.dtype) if out is None else out
    total = result = out.reshape(kept)
    is_narrow = out.dtype.kind == "f" and out.itemsize < 8
    if is_narrow and (mean or count * float(np.finfo(out.dtype).eps) > TOLERATED_DRIFT):
        total = empty(kept, np.dtype(np.float64))
    np.add.reduce(x, axes, total.dtype, total, keepdims=True)
    if mean:
        np.divide(total, count, out=result)
    elif total is not result:
        result[...] = total
    return out


def inner(a: Array, b: Array) -> Array:
    """Return the inner products along the last axis, which is kept."""
    return summed(a * b, -1)


def norms(x: Array, p: float = 2, axis: int = -1, eps: float = 0) -> Array:
    """Return `(sum(abs(x) ** p) + eps) ** (1 / p)`, or with an infinite `p` the largest plus `eps`.

    The axis is kept.
    """

    def largest(least: float) -> Array:
        peaks: Array = np.abs(x).max(axis, keepdims=True, initial=least)
        return peaks

    def roots(values: Array, added: Array | float) -> Array:
        powers = np.abs(values, out=empty_like(values))
        powers **= p
        total = summed(powers, axis)
        total += added
        total **= 1 / p
        return total

    if p == math.inf:
        return largest(0) + eps
    with np.errstate(over="ignore"):
        result = roots(x, eps)
        if np.isinf(result).any():  # the powers may have overflowed, where the norm would not
            units = np.nan_to_num(largest(1), posinf=1)
            result[...] = units * roots(x / units, eps / units**p)
    return result


def squarable(x: Array) -> Array:
    """Return `x`, in float64 if its squares would overflow float32."""
    is_large = x.itemsize < 8 and x.size and max(x.max(), -x.min()) > LARGEST_SQUARABLE
    return converted(x, np.dtype(np.float64)) if is_large else x
