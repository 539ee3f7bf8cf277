/* Makes each pixel of channels-last images a weighted sum of some of the source's, where each axis
 * chooses and weighs on its own. Average pooling, padding and upsampling are such maps, and so are
 * their gradients. */
#pragma once

#include "core/scratch.h"
#include "simd/simd.h"

typedef struct {
    int64_t position;
    real weight;
} blend_tap;

/* Returns how many taps a target position has, and lists them unless `taps` is NULL. It may set a
 * divisor for their sum. */
typedef int64_t tap_lister(const void *map, int axis, int64_t target, blend_tap *taps,
                           real *divisor);

typedef struct {
    int64_t samples, channels, source_size[3], target_size[3];
    tap_lister *list;
    const void *map;
} blending;

thnn_status KERNEL(blend_pixels)(const blending *b, const real *source, real *target);
