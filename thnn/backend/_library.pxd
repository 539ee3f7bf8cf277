# The hand-written part of the C API: include/thnn/core.h and random.h.
from libc.stdint cimport int64_t, uint32_t


cdef extern from "thnn.h" nogil:
    ctypedef bint cbool "bool"

    enum:
        THNN_MAX_RANK
        THNN_MAX_THREADS
        THNN_GENERATOR_WORDS

    ctypedef enum thnn_status:
        THNN_OK
        THNN_TYPE_ERROR
        THNN_VALUE_ERROR
        THNN_INDEX_ERROR
        THNN_MEMORY_ERROR

    ctypedef enum thnn_dtype:
        THNN_FLOAT32
        THNN_FLOAT64
        THNN_INT64

    ctypedef struct thnn_tensor:
        void *data
        thnn_dtype dtype
        int rank
        cbool read_only
        cbool (*resize)(thnn_tensor *, int, const int64_t *) noexcept nogil
        void *owner
        int64_t size[THNN_MAX_RANK]
        int64_t stride[THNN_MAX_RANK]

    ctypedef struct thnn_per_axis:
        int count
        int64_t value[3]

    ctypedef struct thnn_build_info:
        const char *isa
        const char *compiler
        const char *version
        cbool openmp
        int threads

    ctypedef struct thnn_generator:
        uint32_t words[THNN_GENERATOR_WORDS]
        uint32_t used
        cbool has_spare_normal
        double spare_normal

    thnn_tensor thnn_dense(void *, thnn_dtype, int, const int64_t *)
    const char *thnn_last_error()
    thnn_status thnn_set_num_threads(int64_t)
    int thnn_get_num_threads()
    void thnn_set_fast_convolution(cbool)
    thnn_status thnn_get_build_info(thnn_build_info *)

    void thnn_seed(thnn_generator *, uint32_t)
    uint32_t thnn_random(thnn_generator *)
    thnn_status thnn_uniform(thnn_generator *, thnn_tensor *, double, double)
    thnn_status thnn_normal(thnn_generator *, thnn_tensor *, double, double)
    thnn_status thnn_bernoulli(thnn_generator *, thnn_tensor *, double)
    thnn_status thnn_randperm(thnn_generator *, thnn_tensor *)
