"""Memory for the results of ops.

Fresh memory costs a page fault every 4 KB, which is more than most ops cost. So each thread keeps
the large blocks that it has handed out, and hands one out again once no array views it.
While a graph runs, its arena serves the thread instead.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.dynamic import Tensor

SMALL_BYTES = 1 << 16  # malloc recycles these by itself
KEPT_BYTES = 1 << 28  # by a thread, in all
KEPT_OF_A_SIZE = 16
KEPT_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.int64)))


class Pool(threading.local):
    def __init__(self) -> None:
        self.blocks: dict[tuple[int, np.dtype[Any]], list[Tensor]] = {}
        self.bytes = 0
        self.allocate: Callable[[tuple[int, ...], np.dtype[Any]], Array] = recycled


def recycled(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    count = math.prod(shape)
    size = count * dtype.itemsize
    if not SMALL_BYTES < size <= KEPT_BYTES or dtype not in KEPT_DTYPES:
        return np.empty(shape, dtype)
    for block in pool.blocks.get((count, dtype), ()):
        if not block._is_viewed():
            return block.__array__().reshape(shape)

    if pool.bytes + size > KEPT_BYTES:
        pool.blocks.clear()
        pool.bytes = 0
    block = Tensor(dtype=dtype).resize_(count)
    kept = pool.blocks.setdefault((count, dtype), [])
    if len(kept) < KEPT_OF_A_SIZE:
        kept.append(block)
        pool.bytes += size
    return block.__array__().reshape(shape)


pool = Pool()


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return a C-contiguous array of any contents."""
    return pool.allocate(shape, dtype)


def empty_like(x: Array) -> Array:
    return empty(x.shape, x.dtype)


def mask(test: np.ufunc, *operands: Any) -> Array:
    """Return the booleans that a comparison, or another such ufunc, gives."""
    result = empty(np.broadcast(*operands).shape, np.dtype(bool))
    test(*operands, out=result)
    return result


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = empty(shape, dtype)
    array.fill(0)
    return array


def converted(x: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Return a C-contiguous copy, in another dtype if one is given."""
    array = empty(x.shape, x.dtype if dtype is None else dtype)
    array[...] = x
    return array


def contiguous(x: Array) -> Array:
    return x if x.flags.c_contiguous else converted(x)
