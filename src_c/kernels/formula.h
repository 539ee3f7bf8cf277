/* Turns a function of vectors into a formula for the elementwise engine. */
#pragma once

#include "kernels/lookahead.h"
#include "kernels/map.h"
#include "simd/vmath.h"

enum { CHEAP = 2, COSTLY = 12 };

typedef vec lane_function(const vec *inputs, const vec *settings, int turn);

/* A place in a row of each input, and then of the output. */
typedef struct {
    real *at[MAP_MAX_INPUTS + 1];
    int64_t step[MAP_MAX_INPUTS + 1]; /* 1, or 0 for an input that repeats */
    int64_t lead[MAP_MAX_INPUTS + 1];
    vec settings[MAP_MAX_SETTINGS];
} map_row;

/* Short rows look at the same place in a later row, and so skip the gaps between. */
static inline int64_t lead_of(const map_block *block, int stream)
{
    return block->rows > 1 && block->length < 4 * LEAD
               ? block->row_step[stream] * ((uint32_t)(LEAD - 1) / (uint32_t)block->length + 1)
               : LEAD;
}

INLINE void advance_row(map_row *row, int count, int64_t elements)
{
    UNROLL
    for (int j = 0; j < count; j++)
        row->at[j] += elements * row->step[j];
    row->at[count] += elements;
}

INLINE void apply_masked(lane_function *f, int count, map_row *row, int64_t elements)
{
    const mask lanes = mask_first((int)elements);
    vec x[MAP_MAX_INPUTS];
    UNROLL
    for (int j = 0; j < count; j++) {
        fetch_vectors(row->at[j], row->lead[j], 1);
        x[j] = vload_masked(row->at[j], lanes);
    }
    fetch_vectors(row->at[count], row->lead[count], 1);
    vstore_masked(row->at[count], f(x, row->settings, 0), lanes);
    advance_row(row, count, elements);
}

/* Several vectors at once, so that the long chains of their polynomials overlap. If the elements
 * are too few to fill them, the last ones cover the same elements twice, which is safe in place
 * since all are read before any is written. */
INLINE void apply_vectors(lane_function *f, int count, map_row *row, int64_t elements,
                          bool streamed)
{
    const int64_t last = elements - LANES;
    vec x[MAP_MAX_INPUTS], y[MAP_REPEAT];
    UNROLL
    for (int j = 0; j < count; j++)
        fetch_vectors(row->at[j], row->lead[j], MAP_REPEAT);
    UNROLL
    for (int i = 0; i < MAP_REPEAT; i++) {
        UNROLL
        for (int j = 0; j < count; j++)
            x[j] = vload_once(row->at[j] + min64(i * LANES, last));
        y[i] = f(x, row->settings, i);
    }
    if (__builtin_expect(streamed, false)) {
        UNROLL
        for (int i = 0; i < MAP_REPEAT; i++)
            vstream(row->at[count] + i * LANES, y[i]);
    } else {
        fetch_vectors(row->at[count], row->lead[count], MAP_REPEAT);
        UNROLL
        for (int i = 0; i < MAP_REPEAT; i++)
            vstore(row->at[count] + min64(i * LANES, last), y[i]);
    }
    advance_row(row, count, elements);
}

/* No restrict: in-place callers pass an input as the output. The ends share the body's function,
 * so position never changes a result. */
INLINE void apply_lanes(lane_function *f, int count, int cost, const map_block *block,
                        const double *settings)
{
    enum { STEP = MAP_REPEAT * LANES };
    map_row row;
    UNROLL
    for (int j = 0; j <= count; j++) {
        row.step[j] = j < count && block->repeats[j] ? 0 : 1;
        row.lead[j] = lead_of(block, j);
    }
    UNROLL
    for (int j = 0; j < MAP_MAX_SETTINGS; j++)
        row.settings[j] = vsplat((real)settings[j]);

    const int64_t n = block->length, rows = block->rows;
    const bool streamed = block->beyond_cache && n >= 4 * LEAD;
    for (int64_t i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j <= count; j++)
            row.at[j] = (real *)block->data[j] + i * block->row_step[j];
        /* NumPy aligns to 16 bytes, so that every wide store would straddle two cache lines. */
        const int64_t head = (int64_t)(-(uintptr_t)row.at[count] % VECTOR_BYTES / sizeof(real));
        int64_t left = n;
        if (n >= 16 * LANES && head) {
            apply_masked(f, count, &row, head);
            left -= head;
        }
        /* Only a cheap function gains by a copy for whole steps, and copies are slow to compile. */
        for (; cost == CHEAP && left >= STEP; left -= STEP)
            apply_vectors(f, count, &row, STEP, streamed);
        while (left >= LANES) {
            const int64_t run = min64(left, STEP);
            apply_vectors(f, count, &row, run, streamed && run == STEP);
            left -= run;
        }
        if (left)
            apply_masked(f, count, &row, left);
    }
    if (streamed)
        end_streaming();
}

#define FIRST_0(v)
#define FIRST_1(v) , v[0]
#define FIRST_2(v) FIRST_1(v), v[1]
#define FIRST_3(v) FIRST_2(v), v[2]
#define FIRST_4(v) FIRST_3(v), v[3]
#define DROP_FIRST(ignored, ...) __VA_ARGS__
#define AFTER_COMMA(...) DROP_FIRST(__VA_ARGS__)

/* `name` is a function of `tensors` vectors of elements, and then of `numbers` settings. */
#define FORMULA(name, tensors, numbers, cost) SHARED_FORMULA(name, name, tensors, numbers, cost)

/* `twin` gives the same bits on other units of the CPU, and takes every other vector. */
#define SHARED_FORMULA(name, twin, tensors, numbers, cost) \
    INLINE vec name##_lanes(UNUSED const vec *x, UNUSED const vec *k, int turn) \
    { \
        if (turn % 2) \
            return twin(AFTER_COMMA(FIRST_##tensors(x) FIRST_##numbers(k))); \
        return name(AFTER_COMMA(FIRST_##tensors(x) FIRST_##numbers(k))); \
    } \
    static void name##_apply(const map_block *block, const double *settings) \
    { \
        apply_lanes(name##_lanes, tensors, cost, block, settings); \
    } \
    SAME_FORMULA(name, name, tensors, cost)

/* Gives `name` the code of an earlier formula. */
#define SAME_FORMULA(name, earlier, tensors, cost) \
    const formula KERNEL(name##_formula) = {earlier##_apply, tensors, cost}
