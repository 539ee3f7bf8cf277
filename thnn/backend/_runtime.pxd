from thnn.backend._library cimport thnn_generator, thnn_status


cdef class Generator:
    cdef thnn_generator state


cdef int check(thnn_status status) except -1
