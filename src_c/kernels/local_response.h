/* Local response normalisation across the channels of dense pixels. */
#pragma once

#include "core/cpu.h"

/* y = x / (k + alpha * mean(x^2)) ^ beta, over the `size` channels from c - (size - 1) / 2. */
typedef struct {
    int64_t size;
    double alpha, beta, k;
    int64_t pixels, channels;
    const void *x, *dy;
    void *result; /* y, or the gradient of x if there is a dy */
} local_response;

DECLARE_ENGINE(thnn_status, normalize_locally, const local_response *r);
