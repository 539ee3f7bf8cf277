/* Turns a function of vectors into a formula for the elementwise engine. */
#pragma once

#include "kernels/map.h"
#include "simd/vmath.h"

enum { CHEAP = 2, COSTLY = 12 };

typedef vec lane_function(const vec *inputs, const vec *settings);

INLINE void apply_masked(lane_function *f, int count, real *output, const real *const *inputs,
                         const vec *settings, int64_t at, mask lanes)
{
    vec x[MAP_MAX_INPUTS];
    UNROLL
    for (int j = 0; j < count; j++)
        x[j] = vload_masked(inputs[j] + at, lanes);
    vstore_masked(output + at, f(x, settings), lanes);
}

/* No restrict: in-place callers pass an input as the output. The ends share the body's function,
 * so position never changes a result. */
INLINE void apply_lanes(lane_function *f, int count, int64_t n, real *output,
                        const void *const *sources, const double *numbers)
{
    const real *inputs[MAP_MAX_INPUTS];
    vec settings[MAP_MAX_SETTINGS], x[MAP_MAX_INPUTS];
    UNROLL
    for (int j = 0; j < count; j++)
        inputs[j] = sources[j];
    UNROLL
    for (int j = 0; j < MAP_MAX_SETTINGS; j++)
        settings[j] = vsplat((real)numbers[j]);

    /* NumPy aligns to 16 bytes, so that every wide store would straddle two cache lines. */
    int64_t at = n < 8 * LANES ? 0 : (int64_t)(-(uintptr_t)output % VECTOR_BYTES / sizeof(real));
    if (at)
        apply_masked(f, count, output, inputs, settings, 0, mask_first((int)at));
    for (; at + LANES <= n; at += LANES) {
        UNROLL
        for (int j = 0; j < count; j++)
            x[j] = vload(inputs[j] + at);
        vstore(output + at, f(x, settings));
    }
    if (at < n)
        apply_masked(f, count, output, inputs, settings, at, mask_first((int)(n - at)));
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
    static void name##_apply(int64_t n, void *output, const void *const *inputs, \
                             const double *settings) \
    { \
        apply_lanes(name##_lanes, tensors, n, output, inputs, settings); \
    } \
    const formula KERNEL(name##_formula) = {name##_apply, tensors, cost}
