# cython: auto_pickle=False
"""The resizable tensor: a strided view of a storage that can grow."""

import math
import numbers
import operator
import sys
import threading

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport PyObject, _Py_REFCNT
from libc.stdint cimport uint32_t, uint64_t

cnp.import_array()

__all__ = ["Tensor"]

cdef tuple DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64))
cdef int ALIGNMENT = 64


# The start of DLPack's DLManagedTensorVersioned.
ctypedef struct VersionedTensor:
    uint32_t major, minor
    void *manager
    void *deleter
    uint64_t flags


cdef bint is_marked_read_only(producer) except -1:
    """Only the versioned protocol has the mark. NumPy takes all else for read-only, too."""
    try:
        capsule = producer.__dlpack__(max_version=(1, 0))
    except TypeError:
        return False
    if not PyCapsule_IsValid(capsule, "dltensor_versioned"):
        return False
    return (<VersionedTensor *>PyCapsule_GetPointer(capsule, "dltensor_versioned")).flags & 1


cdef cnp.ndarray view_of(source):
    """Return an array on the memory of `source`, or None if it exposes none."""
    if isinstance(source, Tensor):
        return (<Tensor>source).array()
    if isinstance(source, cnp.ndarray):
        return source
    if isinstance(source, np.generic):
        return None
    if PyObject_CheckBuffer(source):
        return np.asarray(memoryview(source))
    if not hasattr(source, "__dlpack__"):
        return None
    cdef cnp.ndarray view = np.from_dlpack(source)
    if not cnp.PyArray_ISWRITEABLE(view) and not is_marked_read_only(source):
        cnp.PyArray_ENABLEFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
    return view


cdef object by_thread = threading.local()


cdef rehearsal():
    """Return what has `calls` while this thread only rehearses, so that no element matters."""
    return by_thread


cdef cnp.ndarray allocate(count, dtype):
    """Return zeros that start on a cache line, where vector loads are fastest."""
    size = count * dtype.itemsize + ALIGNMENT
    if size > sys.maxsize:
        raise MemoryError(f"Tensor: cannot allocate {count} elements")
    block = (np.empty if hasattr(rehearsal(), "calls") else np.zeros)(size, np.uint8)
    skipped = -<size_t>cnp.PyArray_DATA(block) % ALIGNMENT
    # Through a memoryview, so that the result and not the block is the `base` of all its views.
    return np.frombuffer(memoryview(block), dtype, count, skipped)


cdef check_dtype(dtype):
    if dtype not in DTYPES:
        raise TypeError(f"Tensor: the dtype is {dtype}, expected float32, float64 or int64")
    return dtype


cdef tuple as_shape(tuple sizes):
    """Return a shape that was given as sizes or as one sequence."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
        sizes = tuple(sizes[0])
    return tuple([operator.index(size) for size in sizes])


cdef int as_axis(str method, axis, int ndim) except -1:
    axis = operator.index(axis)
    if not -ndim <= axis < ndim:
        raise ValueError(f"Tensor.{method}: the axis is {axis}, but the tensor has {ndim} axes")
    return axis % ndim


cdef along(cnp.ndarray array, int axis, key):
    """Index one axis. The result is always a view, even of a single element."""
    return array[(slice(None),) * axis + (key, ...)]


@cython.final
cdef class Storage:
    """The memory that tensors share. To grow, it moves, and leaves the old to NumPy's views."""

    def __cinit__(self, cnp.ndarray elements):
        self.elements = elements


cdef class Tensor:
    """Tensor(data=None, *, dtype=None)

    A strided view of a storage that can grow, and so an array that routines may resize.

    `Tensor(dtype=np.float32)` is empty; the dtype defaults to float64. `Tensor(array)` shares the
    memory of an array, or of any object with the buffer protocol or DLPack. `np.asarray(tensor)`
    views the elements, and that view stays valid whatever happens to the tensor later.
    """

    def __cinit__(self):
        self.placed = np.empty(0)

    def __init__(self, data=None, *, dtype=None):
        if data is None:
            self.place(Storage(np.empty(0, check_dtype(np.dtype(dtype)))), 0, (0,), None)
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
        cdef Tensor source = data if isinstance(data, Tensor) else None
        if source is None or source.storage is None:
            self.wrap(np.asarray(view))
        else:
            self.place(source.storage, source.offset, source.shape, (<object>view).strides)

    cdef cnp.ndarray array(self):
        """Return the elements, following the storage if another tensor has made it move."""
        if self.storage is not None and self.moves != self.storage.moves:
            stale = <object>self.placed
            self.place(self.storage, self.offset, stale.shape, stale.strides)
        return self.placed

    cdef wrap(self, cnp.ndarray array):
        # The gaps of a strided array are not ours to write, so it cannot serve as a storage.
        self.storage = Storage(array.reshape(-1)) if array.flags.c_contiguous else None
        self.offset = self.moves = 0
        # A view of its own, so that reshaping the caller's array in place changes nothing here.
        self.placed = array.view()

    cdef place(self, Storage storage, Py_ssize_t offset, shape, strides):
        """View a storage. The offset and the strides are in bytes, and NumPy checks the bounds."""
        self.placed = np.ndarray(shape, storage.elements.dtype, storage.elements, offset, strides)
        self.storage, self.offset, self.moves = storage, offset, storage.moves

    cdef Tensor sharing(self, cnp.ndarray view):
        """Return a tensor on this one's storage, laid out like a NumPy view of its elements."""
        cdef Tensor result = Tensor.__new__(Tensor)
        cdef Py_ssize_t skipped = cnp.PyArray_BYTES(view) - cnp.PyArray_BYTES(self.placed)
        if self.storage is None:
            result.wrap(view)
        else:
            offset = self.offset + (skipped if view.size else 0)
            result.place(self.storage, offset, (<object>view).shape, (<object>view).strides)
        return result

    cdef cnp.ndarray resize_to(self, tuple shape):
        cdef cnp.ndarray old = self.array()
        if (<object>old).shape == shape:
            return old
        cdef Storage storage = self.storage or Storage(old.flatten())
        cdef cnp.ndarray elements = storage.elements
        needed = self.offset // old.itemsize + math.prod(shape)
        if elements.size < needed or self.storage is None:
            elements = allocate(needed, old.dtype)
            elements[: storage.elements.size] = storage.elements[:needed]
        cdef cnp.ndarray array = np.ndarray(shape, old.dtype, elements, self.offset)
        if elements is not storage.elements:
            storage.elements = elements
            storage.moves += 1
        self.placed, self.storage, self.moves = array, storage, storage.moves
        return array

    cpdef bint _is_viewed(self) except -1:
        """Tell whether anything else can still reach memory that the tensor allocated."""
        self.array()
        # Buffers refer to the array, and other tensors to the storage. NumPy's views refer to the
        # elements, as do the storage and the array.
        return _Py_REFCNT(<PyObject *>self.placed) > 1 or self.storage is not None and (
            _Py_REFCNT(<PyObject *>self.storage) > 1
            or _Py_REFCNT(<PyObject *>self.storage.elements) > 2
        )

    @staticmethod
    def _recycle(list spares not None, dtype, Py_ssize_t most):
        """Return a spare that nothing views, or else a new one that joins the latest `most`."""
        cdef Tensor tensor
        for tensor in spares:
            if not tensor._is_viewed() and (<object>tensor.placed).dtype == dtype:
                return tensor
        spares.append(Tensor(dtype=dtype))
        del spares[:-most]
        return spares[-1]

    def resize_(self, *shape):
        """Take a new shape, given as sizes or as one tuple, and return the tensor.

        Unless the shape is unchanged, the tensor becomes C-contiguous from where it starts in its
        storage. A storage that is too small grows by zeros: every tensor on it moves along, and
        stops sharing with any NumPy array.
        """
        sizes = as_shape(shape)
        if min(sizes, default=0) < 0:
            raise ValueError(f"Tensor.resize_: the shape is {sizes}, expected no negative size")
        self.resize_to(sizes)
        return self

    def resize_as_(self, other):
        """Take the shape of a tensor or an array, and return the tensor."""
        return self.resize_(other.shape)

    def set_(self, source=None):
        """Become a view of a tensor or an array of the same dtype, or else empty."""
        Tensor.__init__(self, source, dtype=self.dtype)
        return self

    def narrow(self, axis, start, length):
        """Return a view of `length` positions along an axis, from `start` on."""
        axis = as_axis("narrow", axis, self.ndim)
        size = self.shape[axis]
        if not 0 <= start <= start + length <= size:
            raise IndexError(
                f"Tensor.narrow: {length} positions from {start} do not fit axis {axis} of {size}"
            )
        return self.sharing(along(self.array(), axis, slice(start, start + length)))

    def select(self, axis, index):
        """Return a view of one position along an axis, without that axis."""
        axis = as_axis("select", axis, self.ndim)
        return self.sharing(along(self.array(), axis, operator.index(index)))

    def transpose(self, first, second):
        """Return a view with two axes swapped."""
        axes = [as_axis("transpose", axis, self.ndim) for axis in (first, second)]
        return self.sharing(self.array().swapaxes(*axes))

    def view(self, *shape):
        """Return a view of a contiguous tensor in another shape, in which one size may be -1."""
        if not self.is_contiguous():
            raise ValueError("Tensor.view: the tensor is not contiguous; call contiguous() first")
        return self.sharing(self.array().reshape(as_shape(shape)))

    def unfold(self, axis, size, step):
        """Return a view of the windows along an axis. A new last axis runs through each."""
        axis = as_axis("unfold", axis, self.ndim)
        if not 1 <= size <= self.shape[axis] or step < 1:
            raise ValueError(
                f"Tensor.unfold: the size is {size} and the step {step}, expected a size from 1 to "
                f"{self.shape[axis]} and a positive step"
            )
        windows = sliding_window_view(self.array(), size, axis, writeable=True)
        return self.sharing(along(windows, axis, slice(None, None, step)))

    def expand(self, *shape):
        """Return a view that repeats axes of length 1, and new leading ones, with a stride of 0."""
        sizes, array = as_shape(shape), self.array()
        try:
            strides = np.broadcast_to(array, sizes).strides
        except ValueError:
            raise ValueError(f"Tensor.expand: cannot expand {self.shape} to {sizes}") from None
        return self.sharing(as_strided(array, sizes, strides))

    def is_contiguous(self):
        """Tell whether the elements lie in C order without gaps."""
        return self.placed.flags.c_contiguous

    def contiguous(self):
        """Return the tensor itself if it is contiguous, and otherwise a clone."""
        return self if self.is_contiguous() else self.clone()

    def clone(self):
        """Return a contiguous copy with a storage of its own."""
        return Tensor(dtype=self.dtype).resize_(self.shape).copy_(self.array())

    def copy_(self, source):
        """Copy as many elements as the tensor has, in C order, whatever their shape and dtype."""
        array = view_of(source)
        if array is None:
            array = np.asarray(source)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"Tensor.copy_: the source is {array.dtype}, expected real numbers")
        if array.size != self.size:
            raise ValueError(
                f"Tensor.copy_: the source has {array.size} elements, expected {self.size}"
            )
        # Assignment alone does not notice every overlap of two vectors with different strides.
        if np.may_share_memory(array, self.array()):
            array = array.copy()
        self.array()[...] = array.reshape(self.shape)
        return self

    def fill_(self, value):
        """Set every element to a number, and return the tensor."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"Tensor.fill_: the value is {type(value).__name__}, expected a number")
        self.array().fill(value)
        return self

    def zero_(self):
        """Set every element to 0, and return the tensor."""
        return self.fill_(0)

    @property
    def shape(self):
        """The length of each axis."""
        return (<object>self.placed).shape

    @property
    def dtype(self):
        """The NumPy dtype of the elements."""
        return self.placed.dtype

    @property
    def ndim(self):
        """The number of axes."""
        return self.placed.ndim

    @property
    def size(self):
        """The number of elements."""
        return self.placed.size

    def __len__(self):
        return len(self.placed)

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key):
        array = self.array()
        found = array[key]
        if not isinstance(found, cnp.ndarray):
            return found.item()
        return self.sharing(found) if np.may_share_memory(found, array) else Tensor(found)

    def __setitem__(self, key, value):
        array = self.array()
        array[key] = np.array(value) if np.may_share_memory(value, array) else value

    def __array__(self, dtype=None, copy=None):
        converted = dtype is not None and np.dtype(dtype) != self.placed.dtype
        if converted and copy is False:
            raise ValueError(f"a {self.dtype} Tensor cannot become {dtype} without a copy")
        return np.array(self.array(), dtype) if converted or copy else self.array().view()

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        # The buffer belongs to the present array, and so outlives any resizing.
        PyObject_GetBuffer(self.array(), buffer, flags)

    def __dlpack__(self, **options):
        return self.array().__dlpack__(**options)

    def __dlpack_device__(self):
        return self.placed.__dlpack_device__()

    def __reduce__(self):
        return type(self), (self.__array__(),)

    def __repr__(self):
        elements = np.array2string(self.array(), separator=", ", prefix="Tensor(")
        shape = f", shape={self.shape}" if self.size == 0 and self.ndim > 1 else ""
        return f"Tensor({elements}{shape}, dtype={self.dtype})"


(<PyTypeObject *>Tensor).tp_name = "thnn.Tensor"  # as pickles are to name it


cdef class ArrayBuffer:
    """Gives a class with `__array__` the buffer protocol, which Python code cannot before 3.12."""

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyObject_GetBuffer(self.__array__(), buffer, flags)
