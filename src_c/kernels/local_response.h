/* Local response normalisation across the channels of dense pixels. */
#pragma once

#include "core/cpu.h"

/* y = x / (k + alpha * mean(x^2)) ^ beta, over the `size` channels from c - (size - 1) / 2. */
typedef struct {
    const void *x;
    void *y;
    int64_t pixels, channels, size;
    double alpha, beta, k;
} local_response;

DECLARE_ENGINE(thnn_status, normalize_locally, const local_response *r);
