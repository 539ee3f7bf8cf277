# cython: auto_pickle=False
"""The library's settings, its errors and its random stream."""

import operator
import os

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t

from thnn.backend cimport _library as lib

cnp.import_array()

cdef dict EXCEPTIONS = {
    lib.THNN_TYPE_ERROR: TypeError,
    lib.THNN_VALUE_ERROR: ValueError,
    lib.THNN_INDEX_ERROR: IndexError,
    lib.THNN_MEMORY_ERROR: MemoryError,
}


cdef int check(thnn_status status) except -1:
    if status != lib.THNN_OK:
        raise EXCEPTIONS[status](lib.thnn_last_error().decode(errors="replace"))
    return 0


def set_num_threads(n):
    """Use at most `n` threads, from 1 to 1024, in the whole process. None restores the default."""
    if n is not None and not 1 <= operator.index(n) <= lib.THNN_MAX_THREADS:
        raise ValueError(f"set_num_threads: n is {n}, expected 1 to {lib.THNN_MAX_THREADS}")
    check(lib.thnn_set_num_threads(n or 0))


def get_num_threads():
    """Return the most threads that a routine would use now."""
    return lib.thnn_get_num_threads()


def set_fast_convolution(on):
    """Allow or forbid Winograd's method for convolution, in the whole process.

    It is allowed at first. Its error in float32 is up to 1e-5 of the largest result, and it spreads
    a NaN or an infinity over a tile of several outputs.
    """
    lib.thnn_set_fast_convolution(bool(on))


def build_info():
    """Return a dict with the "isa", "openmp", "threads", "compiler" and "version" in use."""
    cdef lib.thnn_build_info info
    check(lib.thnn_get_build_info(&info))
    return {
        "isa": info.isa.decode(),
        "openmp": info.openmp,
        "threads": info.threads,
        "compiler": info.compiler.decode(),
        "version": info.version.decode(),
    }


cdef int describe(cnp.ndarray draws, lib.thnn_tensor *view) except -1:
    """Describe in `view` an array that is to be filled with draws."""
    if draws.dtype not in (np.float32, np.float64):
        raise TypeError(f"Generator: dtype is {draws.dtype}, expected float32 or float64")
    if not cnp.PyArray_ISCARRAY(draws):
        raise ValueError("Generator: the array to fill must be contiguous and writable")
    cdef int64_t count = draws.size
    kind = lib.THNN_FLOAT32 if draws.itemsize == 4 else lib.THNN_FLOAT64
    view[0] = lib.thnn_dense(cnp.PyArray_DATA(draws), kind, 1, &count)
    return 0


cdef cnp.ndarray blank(size, dtype, lib.thnn_tensor *view):
    draws = np.empty(() if size is None else size, dtype)
    describe(draws, view)
    return draws


cdef check_weights(weights, n, replacement):
    if weights.ndim not in (1, 2):
        raise ValueError(f"multinomial: weights has shape {weights.shape}, expected 1 or 2 axes")
    if n < 0:
        raise ValueError(f"multinomial: n is {n}, expected 0 or more")
    with np.errstate(all="ignore"):
        if (weights < 0).any() or not np.isfinite(weights.sum(-1)).all():
            raise ValueError("multinomial: weights must be 0 or more, and have a finite sum")
    counts, needed = np.count_nonzero(weights, axis=-1), 1 if replacement else max(n, 1)
    if np.any(counts < needed):
        raise ValueError(
            f"multinomial: {counts.min()} of the weights are above 0, expected at least {needed}"
            + " to draw without replacement" * (needed > 1)
        )


cdef quantiles(weights, fractions):
    """Return the first index by which the weights add up to each fraction of their sum."""
    sums = weights.cumsum()
    # A fraction of 0 must not choose a leading weight of 0.
    return (sums / sums[-1]).searchsorted(np.maximum(fractions, DBL_MIN))


cdef class Generator:
    """Generator(seed=None)

    Torch7's random stream: a seed gives the numbers that `torch.manualSeed` gave for it.

    Without a seed it takes one from the operating system. Methods with a `size` return an array
    filled in C order, or one number if `size` is None. Both dtypes consume the same draws.
    """

    # No method releases the GIL, which is what keeps a shared generator consistent.

    def __cinit__(self):
        # A state of zeros would yield only zeros, so none is left unseeded.
        lib.thnn_seed(&self.state, int.from_bytes(os.urandom(4)))

    def __init__(self, seed=None):
        if seed is not None:
            self.manual_seed(seed)

    def manual_seed(self, seed):
        """Start the stream again. As in Torch7, only the low 32 bits of `seed` count."""
        lib.thnn_seed(&self.state, operator.index(seed) & 0xFFFFFFFF)

    def random(self, a=None, b=None):
        """Return the next 32-bit word, or an integer from `a` to `b` with both ends included.

        As in Torch7, `random(n)` is `random(1, n)`.
        """
        if a is None and b is None:
            return lib.thnn_random(&self.state)
        if a is None or b is None:
            a, b = 1, a if b is None else b
        a, b = operator.index(a), operator.index(b)
        if b < a:
            raise ValueError(f"random: there is no integer from {a} to {b}")
        return a + self.random() % (b - a + 1)

    def uniform(self, double a=0, double b=1, size=None, *, dtype=np.float64):
        """Draw uniformly from `a` up to `b`."""
        cdef lib.thnn_tensor view
        draws = blank(size, dtype, &view)
        check(lib.thnn_uniform(&self.state, &view, a, b))
        return draws.item() if size is None else draws

    def normal(self, double mean=0, double std=1, size=None, *, dtype=np.float64):
        """Draw from a normal distribution."""
        cdef lib.thnn_tensor view
        draws = blank(size, dtype, &view)
        check(lib.thnn_normal(&self.state, &view, mean, std))
        return draws.item() if size is None else draws

    def bernoulli(self, double p=0.5, size=None, *, dtype=np.float64):
        """Draw 1 with probability `p`, and else 0."""
        cdef lib.thnn_tensor view
        draws = blank(size, dtype, &view)
        check(lib.thnn_bernoulli(&self.state, &view, p))
        return draws.item() if size is None else draws

    def _fill_bernoulli(self, cnp.ndarray draws not None, double p):
        cdef lib.thnn_tensor view
        describe(draws, &view)
        check(lib.thnn_bernoulli(&self.state, &view, p))

    def randperm(self, n):
        """Return the int64 numbers from 0 to `n - 1` in random order."""
        cdef cnp.ndarray order = np.empty(operator.index(n), np.int64)
        cdef int64_t count = order.size
        cdef lib.thnn_tensor view
        view = lib.thnn_dense(cnp.PyArray_DATA(order), lib.THNN_INT64, 1, &count)
        check(lib.thnn_randperm(&self.state, &view))
        return order

    def multinomial(self, weights, n, replacement=False):
        """Draw `n` int64 indices, each as likely as its weight. A matrix gives `n` for each row.

        The weights need not add up to 1. Without replacement no index comes twice in a row of the
        result, so `n` weights must be above 0.
        """
        weights, n = np.array(weights, np.float64), operator.index(n)  # Torch sums in float64
        check_weights(weights, n, replacement)
        rows = np.atleast_2d(weights)
        chosen = np.empty((len(rows), n), np.int64)
        for row, draws, indices in zip(rows, self.uniform(size=chosen.shape), chosen):
            if replacement:
                indices[:] = quantiles(row, draws)
            else:
                for i, draw in enumerate(draws):
                    indices[i] = quantiles(row, draw)
                    row[indices[i]] = 0
        return chosen if weights.ndim == 2 else chosen[0]

    def __reduce__(self):
        spare = self.state.spare_normal if self.state.has_spare_normal else None
        return type(self), (0,), (self.state.words, self.state.used, spare)

    def __setstate__(self, state):
        words, used, spare = state
        self.state.words = words
        self.state.used = used
        self.state.has_spare_normal = spare is not None
        self.state.spare_normal = spare or 0


(<PyTypeObject *>Generator).tp_name = "thnn.Generator"  # as pickles are to name it
