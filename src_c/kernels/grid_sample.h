/* Linear interpolation of dense planes or volumes at arbitrary points, and its two gradients. */
#pragma once

#include "core/cpu.h"

/* The most elements in one channel of a sample: a 32-bit lane must hold twice any pixel's number.
 */
enum { MAX_SAMPLED_PLANE = 1 << 30 };

typedef struct {
    int rank; /* 2 or 3 */
    bool border;
    int64_t batch, channels, points;
    int64_t size[3]; /* of the input, in the order of a point's coordinates: W, H, T */
    const void *input, *grid;
} grid_sampling;

DECLARE_ENGINE(void, grid_sample, const grid_sampling *s, void *output);
DECLARE_ENGINE(void, grid_sample_backward, const grid_sampling *s, const void *grad_output,
               void *grad_input, void *grad_grid);
