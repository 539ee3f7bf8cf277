/* What the drop-in libraries need of the TH that their host has loaded. Torch7's and ATen's agree
 * on all of it. */
#pragma once

#include "core/base.h"

_Static_assert(sizeof(long) == sizeof(int64_t), "Torch7's sizes and indices are longs");

/* Only the leading fields. */
typedef struct {
    char *data;
} th_storage;

typedef struct {
    int64_t *size, *stride;
    int rank; /* 0 if it is empty, since TH has no axis of length 0 */
    th_storage *storage;
    ptrdiff_t offset;
} th_tensor;

/* Any of these may raise an error, and then never returns. The arrays go by thnn_dtype. */
typedef struct {
    void (*resize[3])(th_tensor *self, int rank, int64_t *size, int64_t *stride);
    void (*set[2])(th_tensor *self, th_tensor *source);
    void (*error)(const char *file, int line, const char *format, ...);
    double (*uniform)(void *generator, double a, double b);
    int (*threads)(void);
} th_functions;

/* Ends the process if there is no TH in it, since an error could then reach nobody. */
const th_functions *host(void);
