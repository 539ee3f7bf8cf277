/* Turns a function of vectors into a formula for the elementwise engine. */
#pragma once

#include "kernels/map.h"
#include "simd/vmath.h"

enum { CHEAP = 2, COSTLY = 12 };

typedef vec lane_function(const vec *inputs, const vec *settings);

/* One row of a block. An input is read at `position & advance`, so that 0 holds it in place. */
typedef struct {
    const real *inputs[MAP_MAX_INPUTS];
    int64_t advance[MAP_MAX_INPUTS];
    real *output;
    vec settings[MAP_MAX_SETTINGS];
} map_row;

INLINE void apply_masked(lane_function *f, int count, const map_row *row, int64_t at, mask lanes)
{
    vec x[MAP_MAX_INPUTS];
    UNROLL
    for (int j = 0; j < count; j++)
        x[j] = vload_masked(row->inputs[j] + (at & row->advance[j]), lanes);
    vstore_masked(row->output + at, f(x, row->settings), lanes);
}

/* Several vectors at once, so that the long chains of their polynomials overlap. */
INLINE void apply_vectors(lane_function *f, int count, const map_row *row, int64_t at, int vectors)
{
    vec x[MAP_MAX_INPUTS], y[MAP_REPEAT];
    UNROLL
    for (int i = 0; i < vectors; i++) {
        UNROLL
        for (int j = 0; j < count; j++)
            x[j] = vload(row->inputs[j] + (at & row->advance[j]) + i * LANES);
        y[i] = f(x, row->settings);
    }
    UNROLL
    for (int i = 0; i < vectors; i++)
        vstore(row->output + at + i * LANES, y[i]);
}

/* No restrict: in-place callers pass an input as the output. The ends share the body's function,
 * so position never changes a result. */
INLINE void apply_lanes(lane_function *f, int count, const map_block *block, const double *settings)
{
    map_row row;
    row.output = block->data[count];
    UNROLL
    for (int j = 0; j < count; j++) {
        row.inputs[j] = block->data[j];
        row.advance[j] = block->repeats[j] ? 0 : -1;
    }
    UNROLL
    for (int j = 0; j < MAP_MAX_SETTINGS; j++)
        row.settings[j] = vsplat((real)settings[j]);

    const int64_t n = block->length;
    for (int64_t left = block->rows; left > 0; left--) {
        /* NumPy aligns to 16 bytes, so that every wide store would straddle two cache lines. */
        int64_t at = (int64_t)(-(uintptr_t)row.output % VECTOR_BYTES / sizeof(real));
        at = n < 8 * LANES ? 0 : at;
        if (at)
            apply_masked(f, count, &row, 0, mask_first((int)at));
        for (; at + MAP_REPEAT * LANES <= n; at += MAP_REPEAT * LANES) {
            apply_vectors(f, count, &row, at, MAP_REPEAT);
        }
        for (; at + LANES <= n; at += LANES)
            apply_vectors(f, count, &row, at, 1);
        if (at < n)
            apply_masked(f, count, &row, at, mask_first((int)(n - at)));
        UNROLL
        for (int j = 0; j < count; j++)
            row.inputs[j] += block->row_step[j];
        row.output += block->row_step[count];
    }
}

#define FIRST_0(v)
#define FIRST_1(v) , v[0]
#define FIRST_2(v) FIRST_1(v), v[1]
#define FIRST_3(v) FIRST_2(v), v[2]
#define FIRST_4(v) FIRST_3(v), v[3]
#define DROP_FIRST(ignored, ...) __VA_ARGS__
#define AFTER_COMMA(...) DROP_FIRST(__VA_ARGS__)

/* `name` is a function of `tensors` vectors of elements, and then of `numbers` settings. */
#define FORMULA(name, tensors, numbers, cost) \
    INLINE vec name##_lanes(UNUSED const vec *x, UNUSED const vec *k) \
    { \
        return name(AFTER_COMMA(FIRST_##tensors(x) FIRST_##numbers(k))); \
    } \
    static void name##_apply(const map_block *block, const double *settings) \
    { \
        apply_lanes(name##_lanes, tensors, block, settings); \
    } \
    const formula KERNEL(name##_formula) = {name##_apply, tensors, cost}
