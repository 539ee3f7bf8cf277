cimport numpy as cnp


cdef class Tensor:
    cdef cnp.ndarray array
    cdef cnp.ndarray storage
    cdef object __weakref__

    cdef cnp.ndarray resize_to(self, tuple shape)


cdef cnp.ndarray view_of(source)
