# cython: auto_pickle=False
"""The resizable tensor."""

import math
import operator
import sys

import numpy as np

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.ref cimport PyObject, _Py_REFCNT

cnp.import_array()

__all__ = ["Tensor"]

cdef tuple DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64))
cdef int ALIGNMENT = 64

# Older versions mark every array that they take through DLPack as read-only.
cdef bint DLPACK_LOSES_WRITABILITY = np.lib.NumpyVersion(np.__version__) < "2.2.5"


cdef cnp.ndarray view_of(source):
    """Return an array on the memory of `source`, or None if it exposes none."""
    if isinstance(source, Tensor):
        return (<Tensor>source).array
    if isinstance(source, cnp.ndarray):
        return source
    if isinstance(source, np.generic):
        return None
    if PyObject_CheckBuffer(source):
        return np.asarray(memoryview(source))
    if not hasattr(source, "__dlpack__"):
        return None
    cdef cnp.ndarray view = np.from_dlpack(source)
    if DLPACK_LOSES_WRITABILITY:
        cnp.PyArray_ENABLEFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
    return view


cdef cnp.ndarray allocate(count, dtype):
    """Return zeros that start on a cache line, where vector loads are fastest."""
    size = count * dtype.itemsize + ALIGNMENT
    if size > sys.maxsize:
        raise MemoryError(f"Tensor: cannot allocate {count} elements")
    block = np.zeros(size, np.uint8)
    skipped = -<size_t>cnp.PyArray_DATA(block) % ALIGNMENT
    # Through a memoryview, so that the result and not the block is the `base` of all its views.
    return np.frombuffer(memoryview(block), dtype, count, skipped)


cdef check_dtype(dtype):
    if dtype not in DTYPES:
        raise TypeError(f"Tensor: the dtype is {dtype}, expected float32, float64 or int64")
    return dtype


cdef class Tensor:
    """Tensor(data=None, *, dtype=None)

    An array that routines may resize.

    `Tensor(dtype=np.float32)` is empty; the dtype defaults to float64. `Tensor(array)` shares the
    memory of an array, or of any object with the buffer protocol or DLPack. `np.asarray(tensor)`
    views the elements, and that view stays valid whatever happens to the tensor later.
    """

    def __cinit__(self):
        self.array = np.empty(0)

    def __init__(self, data=None, *, dtype=None):
        if data is None:
            self.array = np.empty(0, check_dtype(np.dtype(dtype)))
            self.storage = None
            return
        view = view_of(data)
        if view is None:
            raise TypeError(
                f"Tensor: data is {type(data).__name__}, expected an array to share; "
                "make one with numpy.array()"
            )
        check_dtype(view.dtype)
        if dtype is not None and np.dtype(dtype) != view.dtype:
            raise TypeError(f"Tensor: data is {view.dtype}, but dtype is {np.dtype(dtype)}")
        # A view of its own, so that reshaping the caller's array in place changes nothing here.
        self.array = np.asarray(view).view()
        self.storage = self.array.reshape(-1) if view.flags.c_contiguous else None

    cdef cnp.ndarray resize_to(self, tuple shape):
        cdef cnp.ndarray storage = self.storage, old = self.array
        if (<object>old).shape == shape:
            return old
        count = math.prod(shape)
        if storage is None or storage.size < count:
            kept = old.reshape(-1)[:count] if storage is None else storage
            storage = allocate(count, old.dtype)
            storage[: kept.size] = kept
        cdef cnp.ndarray array = storage[:count].reshape(shape)
        self.storage, self.array = storage, array
        return array

    def _is_viewed(self):
        """Tell whether anything else can still reach memory that the tensor allocated."""
        # Views refer to the storage, as do the tensor and its array; buffers refer to the array.
        return _Py_REFCNT(<PyObject *>self.array) > 1 or (
            self.storage is not None and _Py_REFCNT(<PyObject *>self.storage) > 2
        )

    def resize_(self, *shape):
        """Take a new shape, given as sizes or as one tuple, and return the tensor.

        The tensor becomes C-contiguous, unless the shape is unchanged. Its first elements stay. If
        its memory is too small it moves to new memory, and stops sharing with any array.
        """
        if len(shape) == 1 and isinstance(shape[0], (tuple, list)):
            shape = tuple(shape[0])
        sizes = tuple([operator.index(size) for size in shape])
        if min(sizes, default=0) < 0:
            raise ValueError(f"Tensor.resize_: the shape is {sizes}, expected no negative size")
        self.resize_to(sizes)
        return self

    @property
    def shape(self):
        """The length of each axis."""
        return (<object>self.array).shape

    @property
    def dtype(self):
        """The NumPy dtype of the elements."""
        return self.array.dtype

    @property
    def ndim(self):
        """The number of axes."""
        return self.array.ndim

    @property
    def size(self):
        """The number of elements."""
        return self.array.size

    def __len__(self):
        return len(self.array)

    def __array__(self, dtype=None, copy=None):
        converted = dtype is not None and np.dtype(dtype) != self.array.dtype
        if converted and copy is False:
            raise ValueError(f"a {self.array.dtype} Tensor cannot become {dtype} without a copy")
        return np.array(self.array, dtype) if converted or copy else self.array.view()

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        # The buffer belongs to the present array, and so outlives any resizing.
        PyObject_GetBuffer(self.array, buffer, flags)

    def __reduce__(self):
        return type(self), (self.array,)

    def __repr__(self):
        elements = np.array2string(self.array, separator=", ", prefix="Tensor(")
        return f"Tensor({elements}, dtype={self.array.dtype})"
