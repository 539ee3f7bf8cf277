# The table of routines in tools/routine_table.h, and their functions from tools/bindings.py.
from libc.stdint cimport int64_t

from thnn.backend._library cimport cbool, thnn_generator, thnn_per_axis, thnn_status, thnn_tensor


cdef extern from "functions.h" nogil:
    enum:
        MAX_PARAMETERS

    ctypedef enum kind:
        KIND_OUT
        KIND_GENERATOR
        KIND_PER_AXIS
        KIND_INTEGER
        KIND_NUMBER
        KIND_FLAG

    cbool is_tensor(kind)

    ctypedef union argument:
        thnn_tensor *tensor
        thnn_generator *generator
        thnn_per_axis per_axis
        int64_t integer
        double number
        cbool flag

    ctypedef struct parameter:
        const char *keyword
        kind kind

    ctypedef struct routine:
        const char *name
        thnn_status (*call)(const argument *) noexcept nogil
        int count
        parameter parameters[MAX_PARAMETERS]

    const routine routines[]
    const int routine_count
    void *functions
