"""Memory for results.

Fresh memory costs a page fault every 4 KB, which is more than most ops and layers cost. Yet a
result must never change once returned. So whoever makes results keeps a few spare tensors, and
writes to one that no array views any more. A module has spares for each of its results, and ops
share those of their thread, by size. While a graph runs, its own memory serves the ops instead.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from thnn._typing import Array, DType, Shape
from thnn.backend._inner import private_Copy_updateOutput
from thnn.dynamic import Tensor

SMALL_BYTES = 1 << 16  # malloc recycles these by itself
KEPT_BYTES = 1 << 28  # by a thread's pool, in all
KEPT_OF_A_SIZE = 16
KEPT_OF_A_RESULT = 2  # the last is often still held, by the next layer, while the next is made
MOST_AXES = 16  # that a routine takes
KEPT_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.int64)))


recycle = Tensor._recycle


def recycled(shape: Shape, dtype: DType, spares: list[Tensor] | None = None) -> Array:
    """Return an array of any contents, on one of `spares` or else of the thread's pool."""
    size = math.prod(shape) * dtype.itemsize
    if size <= SMALL_BYTES or dtype not in KEPT_DTYPES or (spares is None and size > KEPT_BYTES):
        return np.empty(shape, dtype)
    tensor = pool.take(size, dtype) if spares is None else recycle(spares, dtype, KEPT_OF_A_RESULT)
    return tensor.resize_(shape).__array__()


class Pool(threading.local):
    def __init__(self) -> None:
        self.spares: dict[tuple[int, DType], list[Tensor]] = {}
        self.bytes = 0
        self.allocate: Callable[[Shape, DType], Array] = recycled

    def take(self, size: int, dtype: DType) -> Tensor:
        spares = self.spares.setdefault((size, dtype), [])
        before = len(spares)
        tensor = recycle(spares, dtype, KEPT_OF_A_SIZE)
        self.bytes += size * (len(spares) - before)
        if self.bytes > KEPT_BYTES:  # start afresh, since the sizes in use may have changed
            self.spares, self.bytes = {(size, dtype): [tensor]}, size
        return tensor


pool = Pool()


@contextlib.contextmanager
def allocating(allocate: Callable[[Shape, DType], Array]) -> Iterator[None]:
    """Have a function serve this thread's calls of `empty`."""
    outer, pool.allocate = pool.allocate, allocate
    try:
        yield
    finally:
        pool.allocate = outer


def empty(shape: Shape, dtype: DType) -> Array:
    """Return a C-contiguous array of any contents."""
    return pool.allocate(shape, dtype)


def empty_like(x: Array) -> Array:
    return empty(x.shape, x.dtype)


def mask(test: np.ufunc, *operands: Any) -> Array:
    """Return the booleans that a comparison, or another such ufunc, gives."""
    result = empty(np.broadcast(*operands).shape, np.dtype(bool))
    test(*operands, out=result)
    return result


def repeating(value: Any, shape: Shape, dtype: DType) -> Array:
    """Return an array that is one number everywhere, and takes no more memory than that."""
    return np.ndarray(shape, dtype, np.asarray(value).astype(dtype), strides=(0,) * len(shape))


def assign(target: Array, source: Array) -> Array:
    """Copy between arrays of one shape, by a routine where there is one, and return `target`."""
    if suit_routines(target, source):
        private_Copy_updateOutput(source, target)
    else:
        target[...] = source
    return target


def full(shape: Shape, value: Any, dtype: DType) -> Array:
    return assign(empty(shape, dtype), repeating(value, shape, dtype))


def zeros(shape: Shape, dtype: DType) -> Array:
    return full(shape, 0, dtype)


def converted(x: Array, dtype: DType | None = None) -> Array:
    """Return a C-contiguous copy, in another dtype if one is given."""
    return assign(empty(x.shape, x.dtype if dtype is None else dtype), x)


def suit_routines(*arrays: Array) -> bool:
    dtype = arrays[0].dtype
    for x in arrays:
        if type(x) is not np.ndarray or x.dtype != dtype or not x.flags.aligned:
            return False
    return dtype.char in "fd" and dtype.isnative and arrays[0].ndim <= MOST_AXES


def contiguous(x: Array) -> Array:
    return x if x.flags.c_contiguous else converted(x)
