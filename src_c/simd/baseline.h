/* Any CPU: SSE2 on x86-64, and elsewhere whatever the compiler finds. See simd.h. */
#pragma once

#include "simd/vector128.h"

#define REGISTERS 16

INLINE vec vfma(vec a, vec b, vec c) { return c + a * b; }
INLINE vec vfnma(vec a, vec b, vec c) { return c - a * b; }

INLINE vec vsqrt(vec a)
{
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = BY_DTYPE(sqrtf, sqrt)(a[lane]);
    return a;
}
