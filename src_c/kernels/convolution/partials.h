/* Where a weight gradient is summed. Few weights leave too little to share out, so the pixels are
 * then cut into slices as well, each with a dense copy of the gradient. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "kernels/long_sum.h"

typedef struct {
    real *data;
    int64_t slices, pitch;
    /* Whether `data` is the caller's gradient, to which scaled sums are added. If not, each slice
     * is to be overwritten with unscaled ones. */
    bool in_place;
    real scale;
} partial_sums;

/* The arguments must follow from the shape alone: `blocks` is into how many parts the weights are
 * cut anyway. */
int64_t KERNEL(count_slices)(const convolution *conv, int64_t most_slices, int64_t blocks);

/* Takes scratch in the caller's scope. */
thnn_status KERNEL(open_partial_sums)(partial_sums *sums, const convolution *conv, double scale,
                                      int64_t most_slices, int64_t blocks) MUST_USE;

void KERNEL(add_partial_sums)(const partial_sums *sums, const convolution *conv);
