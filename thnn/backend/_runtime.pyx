# cython: auto_pickle=False
"""The library's settings, its errors and its random stream."""

import operator
import os

import numpy as np

cimport numpy as cnp
from cpython.object cimport PyTypeObject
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

    def random(self):
        """Return the next 32-bit word."""
        return lib.thnn_random(&self.state)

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
