cimport cython
cimport numpy as cnp


@cython.final
cdef class Storage:
    cdef cnp.ndarray elements
    cdef Py_ssize_t moves


cdef class Tensor:
    cdef cnp.ndarray placed
    cdef Storage storage
    cdef Py_ssize_t offset, moves
    cdef object __weakref__

    cdef cnp.ndarray array(self)
    cdef wrap(self, cnp.ndarray array)
    cdef place(self, Storage storage, Py_ssize_t offset, shape, strides)
    cdef Tensor sharing(self, cnp.ndarray view)
    cdef cnp.ndarray resize_to(self, tuple shape)
    cpdef bint _is_viewed(self) except -1


cdef cnp.ndarray view_of(source)
cdef rehearsal()
