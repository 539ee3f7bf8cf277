/* The micro-kernel of depthwise convolution: a strip of vectors, each a sum over the taps. It reads
 * the caller's images where they lie, and the lanes may be groups, inputs or pixels. */
#pragma once

#include "kernels/convolution/depthwise/walk.h"
#include "kernels/gemm/epilogue.h"

typedef struct {
    const segment *segments;
    int64_t segment_count;
    load_kind load;
    const real *source;
    real *target;
    int64_t results, lanes;
    int64_t source_step, target_step, tap_step; /* along the strip */
    int64_t target_lane;
    bool sums_lanes; /* whether a vector's lanes add up to one element of the target */
    int64_t inputs, input_step, last_input, taps;
    /* It does all that for several units, which are planes or vectors of channels. */
    int64_t units, source_unit, target_unit;
    vec *filters;             /* [unit][input][tap], and after each unit's, its bias */
    const ramp_vectors *ramp; /* for the results, or NULL */
} stencil;

/* target = filters * source + bias */
void KERNEL(apply_stencil)(const stencil *s);

/* The same, for units that are adjacent in both images, and segments of one tap that lie inside. It
 * runs along each pixel, and so shares no loads. */
void KERNEL(apply_along_pixels)(const stencil *s);

/* filters += target * source */
void KERNEL(correlate_stencil)(const stencil *s);
