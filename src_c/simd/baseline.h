/* Any CPU: SSE2 on x86-64, and elsewhere whatever the compiler finds. See simd.h. */
#pragma once

#include "simd/vector128.h"

#define REGISTERS 16

INLINE vec vfma(vec a, vec b, vec c) { return c + a * b; }
INLINE vec vfnma(vec a, vec b, vec c) { return c - a * b; }

INLINE vec vpick(vec a, vec b, ivec lanes)
{
    real both[2 * LANES];
    vstore(both, a);
    vstore(both + LANES, b);
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = both[lanes[lane]];
    return a;
}

INLINE vec vsqrt(vec a)
{
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = BY_DTYPE(sqrtf, sqrt)(a[lane]);
    return a;
}
