"""Allocation, shape glue and arithmetic that the layers above share."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from thnn import backend
from thnn._memory import SMALL_BYTES, assign, empty, repeating, suit_routines
from thnn._typing import Array
from thnn.backend._inner import private_Arithmetic_updateOutput
from thnn.dynamic import Tensor

Sample = TypeVar("Sample", bound=Any)

# Several operands of this size fit in the L2 cache, and malloc serves it without a page fault.
BLOCK_BYTES = 1 << 16
ARITHMETIC = np.add, np.subtract, np.multiply, np.divide  # as the routine numbers them


def zeros(shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
    """Return zeros that start on a cache line."""
    return Tensor(dtype=dtype).resize_(shape).__array__()


def as_batch(x: Sample, ndim: int) -> Sample:
    """View a lone sample as a batch of one. A batch has `ndim` axes, and stays as it is."""
    batch: Sample = x.reshape(1, *x.shape) if x.ndim == ndim - 1 else x
    return batch


def product(a: Array, b: Array, out: Array | None = None) -> Array:
    """Return `a @ b`. Either may be a stack of matrices, and if both are, their lengths agree."""
    if out is None:
        out = empty((*(a.shape[:-2] or b.shape[:-2]), a.shape[-2], b.shape[-1]), a.dtype)
    backend.gemm(a, b, out, 1, 0)
    return out


def clear(array: Array) -> None:
    if array.nbytes > 4 * SMALL_BYTES:  # enough for several threads
        assign(array, repeating(0, array.shape, array.dtype))
    else:
        array.fill(0)


def combine(ufunc: np.ufunc, a: Array, b: Array, out: Array) -> Array:
    """Apply a ufunc to arrays of one shape. Large ones get a routine's threads, if there is one."""
    if out.nbytes > SMALL_BYTES and ufunc in ARITHMETIC and suit_routines(a, b, out):
        private_Arithmetic_updateOutput(a, b, out, ARITHMETIC.index(ufunc))
    else:
        ufunc(a, b, out=out)
    return out


def blocks(updated: Sequence[Array], read: Sequence[Array]) -> Iterator[tuple[Array, ...]]:
    """Yield matching pieces of arrays of one shape, each set followed by scratch of its size."""
    first = updated[0]
    length = BLOCK_BYTES // first.itemsize
    scratch = np.empty(min(length, first.size), first.dtype)
    access: list[Any] = [["readwrite"]] * len(updated) + [["readonly"]] * len(read)
    with np.nditer(
        [*updated, *read], ["external_loop", "buffered", "zerosize_ok"], access, buffersize=length
    ) as walk:
        for pieces in walk:
            yield *pieces, scratch[: len(pieces[0])]


def add_scaled(total: Array, scale: float, term: Array) -> None:
    """Do `total += scale * term` without a temporary of their size."""
    for total_piece, term_piece, scratch in blocks([total], [term]):
        total_piece += np.multiply(term_piece, scale, out=scratch)
