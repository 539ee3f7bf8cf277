/* The vector vocabulary. A kernel includes this, and is compiled for each ISA and floating dtype.
 *
 * `vec` holds LANES of `real`, and `ivec` as many integers of the same width. Both take C's
 * operators, with scalars too. Nothing is fused unless it is written as vfma. An ISA's header adds:
 *
 *   vfma(a, b, c), vfnma(a, b, c)   c + a * b and c - a * b
 *   vmin(a, b), vmax(a, b)          b if either is NaN
 *   vsqrt(a), vsqrt_iterated(a)     the same bits; the second may leave the divider free
 *   vscale(a, n)                    a * 2^n, for whole n up to twice the exponent range
 *   mask; vlt, vle, veq, vne        comparisons as in C; masks combine with &, | and mask_not
 *   ilt(a, b)                       a < b, for two ivec
 *   vselect(m, a, b), mask_any(m)   a where m, else b
 *   mask_first(n)                   the first n lanes, for n from 0 to LANES
 *   vload_masked, vstore_masked     touch no memory outside the mask; other lanes load as 0
 *   vstream(p, a), end_streaming()  an aligned store that may bypass the caches, and its fence
 *   vzip_low, vzip_high             a0 b0 a1 b1 ..., from the low or the high halves
 *   veven, vodd                     the even or the odd lanes of a, then of b
 *   vpick(a, b, lanes)              any lanes: those of a count from 0, and those of b from LANES
 *   vtranspose(rows)                of LANES vectors, in place
 *   vfold(a, distance)              swaps lanes that are `distance` apart, a constant power of 2
 *   REGISTERS                       how many vector registers there are */
#pragma once

#include <float.h>
#include <math.h>

#include "core/base.h"

#if THNN_BITS == 32
typedef float real;
typedef int32_t lane_int;
#define REAL_DTYPE THNN_FLOAT32
#define BY_DTYPE(f32, f64) f32
#else
typedef double real;
typedef int64_t lane_int;
#define REAL_DTYPE THNN_FLOAT64
#define BY_DTYPE(f32, f64) f64
#endif

#define JOIN_NOW(a, b, c) a##_##b##_##c
#define JOIN(a, b, c) JOIN_NOW(a, b, c)
#define KERNEL(name) JOIN(name, THNN_TARGET, BY_DTYPE(f32, f64))

#if defined(THNN_TARGET_AVX512)
#define VECTOR_BYTES 64
#elif defined(THNN_TARGET_AVX2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define LANES (VECTOR_BYTES / (THNN_BITS / 8))

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_int ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

INLINE vec vzero(void) { return (vec){0}; }
INLINE vec vsplat(real x) { return x - vzero(); } /* unlike x + 0, this keeps -0 */
INLINE ivec isplat(lane_int x) { return x + (ivec){0}; }
INLINE vec vload(const real *p) { return *(const unaligned_vec *)p; }
INLINE void vstore(real *p, vec a) { *(unaligned_vec *)p = a; }

/* GCC would load again at each use, which is slow where the vector straddles two cache lines. */
INLINE vec vload_once(const real *p) { return *(const volatile unaligned_vec *)p; }

/* 0, 1, 2, ... */
INLINE ivec lane_numbers(void)
{
    ivec numbers = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

#if defined(THNN_TARGET_AVX512)
#include "simd/avx512.h"
#elif defined(THNN_TARGET_AVX2)
#include "simd/avx2.h"
#elif defined(THNN_TARGET_NEON)
#include "simd/neon.h"
#else
#include "simd/baseline.h"
#endif

#ifndef THNN_TARGET_AVX512
INLINE vec vsqrt_iterated(vec a) { return vsqrt(a); }
#endif

INLINE mask vgt(vec a, vec b) { return vlt(b, a); }
INLINE mask vge(vec a, vec b) { return vle(b, a); }
INLINE mask visnan(vec a) { return vne(a, a); }

INLINE ivec sign_bits(vec a) { return (ivec)a & (ivec)vsplat(-0.0f); }
INLINE vec vabs(vec a) { return (vec)((ivec)a & ~(ivec)vsplat(-0.0f)); }
INLINE vec vcopysign(vec size, vec sign) { return (vec)((ivec)vabs(size) | sign_bits(sign)); }
INLINE vec vkeep(mask m, vec a) { return vselect(m, a, vzero()); }

/* The first n lanes, and lanes `begin` to `end - 1`. Any integers will do. */
INLINE mask mask_below(int64_t n) { return mask_first((int)clamp64(n, 0, LANES)); }
INLINE mask mask_between(int64_t begin, int64_t end)
{
    return mask_below(end) & mask_not(mask_below(begin));
}

/* Tails of n lanes, for n from 0 to LANES. */
INLINE vec vload_n(const real *p, int64_t n) { return vload_masked(p, mask_first((int)n)); }
INLINE void vstore_n(real *p, vec a, int64_t n) { vstore_masked(p, a, mask_first((int)n)); }

/* A whole vector if at least LANES elements are left, and else the tail. */
INLINE vec vload_upto(const real *p, int64_t left)
{
    return left >= LANES ? vload(p) : vload_n(p, left);
}

INLINE void vstore_upto(real *p, vec a, int64_t left)
{
    if (left >= LANES)
        vstore(p, a);
    else
        vstore_n(p, a, left);
}

/* The same, for where tails are much of the work. AMD's masked store takes 12 cycles. */
INLINE void vstore_short(real *p, vec a, int64_t left)
{
    if (left >= LANES || VECTOR_BYTES == 64) {
        vstore_upto(p, a, left);
        return;
    }
    UNROLL
    for (int part = LANES / 2; part; part /= 2)
        if (left & part) {
            memcpy(p, &a, part * sizeof(real));
            p += part;
            a = vfold(a, part);
        }
}

INLINE real vsum(vec a)
{
    UNROLL
    for (int distance = LANES / 2; distance; distance /= 2)
        a += vfold(a, distance);
    return a[0];
}

/* Unspecified if a lane is NaN. */
INLINE real vlargest(vec a)
{
    UNROLL
    for (int distance = LANES / 2; distance; distance /= 2)
        a = vmax(a, vfold(a, distance));
    return a[0];
}
