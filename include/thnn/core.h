/* Tensor views, statuses and settings: what every routine shares. */
#ifndef THNN_CORE_H
#define THNN_CORE_H

#include <stdbool.h>
#include <stdint.h>

#define THNN_VERSION "0.1.0"

#ifdef __cplusplus
#define THNN_API extern "C" __attribute__((visibility("default")))
#else
#define THNN_API extern __attribute__((visibility("default")))
#endif

#define THNN_MAX_RANK 16
/* The most elements in a tensor. Axes of length 0 count as 1. */
#define THNN_MAX_ELEMENTS ((int64_t)1 << 48)
/* The largest kernel size, stride, padding or dilation. */
#define THNN_MAX_SETTING INT32_MAX
#define THNN_MAX_THREADS 1024

typedef enum {
    THNN_OK,
    THNN_TYPE_ERROR,  /* a missing tensor or a wrong dtype */
    THNN_VALUE_ERROR, /* a shape, a setting, or an output that cannot be written */
    THNN_INDEX_ERROR, /* a value in a tensor of indices */
    THNN_MEMORY_ERROR,
} thnn_status;

typedef enum { THNN_FLOAT32, THNN_FLOAT64, THNN_INT64 } thnn_dtype;

/* A strided view of memory that the caller owns. Zero the fields that you do not set. */
typedef struct thnn_tensor {
    void *data;
    thnn_dtype dtype;
    int rank;
    bool read_only;
    /* Optional. Called on an output of the wrong shape, once every check has passed. It must
     * set data, rank, size and stride to a C-contiguous block of that shape, or return false. */
    bool (*resize)(struct thnn_tensor *self, int rank, const int64_t *size);
    void *owner; /* for resize's own use */
    int64_t size[THNN_MAX_RANK];
    int64_t stride[THNN_MAX_RANK]; /* in elements; may be negative, or 0 on an input */
} thnn_tensor;

/* The type of a tensor argument states its role. */
typedef const thnn_tensor *thnn_in;      /* read */
typedef thnn_tensor *thnn_out;           /* overwritten, and resized if it can be */
typedef const thnn_tensor *thnn_inout;   /* read and written */
typedef const thnn_tensor *thnn_inplace; /* read, and overwritten if `inplace` is true */
typedef const thnn_tensor *thnn_unused;  /* there for THNN's argument order; may be NULL */
#define THNN_OPTIONAL                    /* marks an argument that may be NULL */

/* A setting for each of up to three spatial axes, outermost first. One value serves all axes. */
typedef struct {
    int count;
    int64_t value[3];
} thnn_per_axis;

/* A C-contiguous view of `data`. Routines refuse it if `rank` is over THNN_MAX_RANK. */
THNN_API thnn_tensor thnn_dense(void *data, thnn_dtype dtype, int rank, const int64_t *size);

/* Why this thread's last failed call failed. Valid until its next failure. */
THNN_API const char *thnn_last_error(void);

/* Sets the number of threads for the whole process; 0 restores the default. */
THNN_API thnn_status thnn_set_num_threads(int64_t count);
THNN_API int thnn_get_num_threads(void);

/* Allows or forbids Winograd's method for convolution, for the whole process. It is allowed
 * at first. It is less exact, and spreads a NaN or an infinity over a tile of several outputs. */
THNN_API void thnn_set_fast_convolution(bool on);

typedef struct {
    const char *isa; /* "baseline", "avx2", "avx512" or "neon" */
    const char *compiler;
    const char *version;
    bool openmp;
    int threads;
} thnn_build_info;

/* Fails, as every routine then does, if THNN_ISA names an ISA that cannot run here. */
THNN_API thnn_status thnn_get_build_info(thnn_build_info *info);

#endif
