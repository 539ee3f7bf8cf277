/* An inverted residual block: a pointwise convolution to many channels, a depthwise one, and a
 * pointwise one back. The wide images between them exist only a few rows at a time. */
#pragma once

#include "kernels/convolution/convolution.h"

/* The images between the stages are not set. Those outside have evenly spaced pixels. */
typedef struct {
    convolution expand, filter, project;
    const void *expansion, *projection; /* packings. Without the first there is no such stage */
    int64_t expansion_elements, projection_elements;
} inverted_block;

DECLARE_ENGINE(thnn_status, convolve_inverted, const inverted_block *block);
