/* Pooling where channels are adjacent, and so lie in the lanes. */
#pragma once

#include "kernels/pooling/grid.h"

/* `indices` may be NULL. */
void KERNEL(max_of_pixels)(const pool_plan *p, const grid *windows, const real *input, real *output,
                           int64_t *indices);

/* With `holders`, which are the windows inverted, it is the gradient. */
thnn_status KERNEL(average_of_pixels)(const pool_plan *p, const grid *windows, const grid *holders,
                                      const real *from, real *to);
