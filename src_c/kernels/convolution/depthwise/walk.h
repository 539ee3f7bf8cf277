/* One axis of a convolution, spelt out: where its results lie, and what each of them reads.
 *
 * Padding, strides and dilations all end here, and so does the difference between a forward pass
 * and a data gradient. A stop stands for a few results that are computed together. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

enum {
    STRIP = 8,           /* results that stay in registers */
    LONGEST_SEGMENT = 3, /* taps that share their loads, as each reads one place further on */
};

/* How the lanes of a vector come from memory. */
typedef enum { LOAD_WHOLE, LOAD_MASKED, LOAD_ALTERNATE, LOAD_SPREAD } load_kind;

/* What to load of two vectors; for LOAD_SPREAD, of one, and which lanes to keep. */
typedef struct {
    mask low, high;
} lane_masks;

/* Offsets are in elements, and taps are numbered as in a dense filter. */
typedef struct {
    const lane_masks *masks;
    int64_t source;
    int32_t tap, taps;
    uint32_t places; /* a bit for each place along the strip that is not padding */
} segment;

typedef struct {
    int64_t source, target, count;
    const segment *segments; /* stops that meet no edge share these */
    int64_t segment_count;
    load_kind load;
} stop;

typedef struct {
    stop *stops;
    int64_t count;
    int64_t source_step, target_step,
        tap_step; /* between the results of a stop, and in a segment */
} walk;

typedef enum { ONE_BY_ONE, IN_STRIPS, IN_LANES } walk_kind;

/* `conv` is reversed already if it is `adjoint`. This takes scratch in the caller's scope. */
thnn_status KERNEL(plan_walk)(walk *w, const convolution *conv, int axis, walk_kind kind,
                              bool adjoint) MUST_USE;
