/* AVX-512 F, DQ, BW and VL. See simd.h. */
#pragma once

#include <immintrin.h>

#define REGISTERS 32
#define OP(name) BY_DTYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE BY_DTYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)

typedef BY_DTYPE(__mmask16, __mmask8) mask;

INLINE vec vfma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE vec vfnma(vec a, vec b, vec c) { return OP(fnmadd)(a, b, c); }
INLINE vec vmin(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vsqrt(vec a) { return OP(sqrt)(a); }
INLINE vec vscale(vec a, vec n) { return OP(scalef)(a, n); }

INLINE mask vlt(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE mask vle(vec a, vec b) { return COMPARE(a, b, _CMP_LE_OQ); }
INLINE mask veq(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE mask vne(vec a, vec b) { return COMPARE(a, b, _CMP_NEQ_UQ); }
INLINE mask ilt(ivec a, ivec b)
{
    return BY_DTYPE(_mm512_cmplt_epi32_mask, _mm512_cmplt_epi64_mask)((__m512i)a, (__m512i)b);
}

INLINE mask mask_not(mask m) { return (mask)~m; }
INLINE mask mask_first(int n) { return (mask)((1u << n) - 1); }
INLINE bool mask_any(mask m) { return m != 0; }
INLINE vec vselect(mask m, vec a, vec b) { return OP(mask_blend)(m, b, a); }

/* Markstein's iteration: one step doubles the estimate's 14 bits, and a correction by the exact
 * remainder rounds correctly. */
INLINE vec vsqrt_iterated(vec a)
{
#if THNN_BITS == 32
    enum { KEEP_ZERO_AND_INFINITY = 0x00100100 };
    const mask tiny = vlt(a, vsplat(0x1p-78f)); /* its remainder might be subnormal */
    a = _mm512_mask_mul_ps(a, tiny, a, vsplat(0x1p100f));
    const vec inverse = _mm512_rsqrt14_ps(a), rough = a * inverse, half = inverse * 0.5f;
    const vec error = vfnma(rough, half, vsplat(0.5f)), close = vfma(rough, error, rough);
    vec root = vfma(vfnma(close, close, a), vfma(half, error, half), close);
    root = _mm512_mask_mul_ps(root, tiny, root, vsplat(0x1p-50f));
    return _mm512_fixupimm_ps(root, a, (__m512i)isplat(KEEP_ZERO_AND_INFINITY), 0);
#else
    return vsqrt(a);
#endif
}

INLINE vec vload_masked(const real *p, mask m)
{
    check_lanes(p, m, sizeof *p);
    return OP(maskz_loadu)(m, p);
}

INLINE void vstore_masked(real *p, vec a, mask m)
{
    check_lanes(p, m, sizeof *p);
    OP(mask_storeu)(p, m, a);
}

INLINE void vstream(real *p, vec a) { OP(stream)(p, a); }
INLINE void end_streaming(void) { _mm_sfence(); }

INLINE vec vpick(vec a, vec b, ivec lanes) { return OP(permutex2var)(a, (__m512i)lanes, b); }

INLINE ivec zip_lanes(void) { return (lane_numbers() >> 1) + (lane_numbers() & 1) * LANES; }
INLINE vec vzip_low(vec a, vec b) { return vpick(a, b, zip_lanes()); }
INLINE vec vzip_high(vec a, vec b) { return vpick(a, b, zip_lanes() + LANES / 2); }
INLINE vec veven(vec a, vec b) { return vpick(a, b, 2 * lane_numbers()); }
INLINE vec vodd(vec a, vec b) { return vpick(a, b, 2 * lane_numbers() + 1); }

INLINE vec vfold(vec a, int distance)
{
    return OP(permutexvar)((__m512i)(lane_numbers() ^ distance), a);
}

#include "simd/square_transpose.h"

#define SHUFFLE_SQUARES BY_DTYPE(_mm512_shuffle_f32x4, _mm512_shuffle_f64x2)

INLINE void unzip_squares(vec *first, vec *second)
{
    const vec a = *first, b = *second;
    *first = SHUFFLE_SQUARES(a, b, 0x88);
    *second = SHUFFLE_SQUARES(a, b, 0xdd);
}

INLINE void vtranspose(vec rows[LANES])
{
    transpose_within_128_bits(rows);
    UNROLL
    for (int i = 0; i < SQUARE; i++) {
        unzip_squares(&rows[i], &rows[i + SQUARE]);
        unzip_squares(&rows[i + 2 * SQUARE], &rows[i + 3 * SQUARE]);
        unzip_squares(&rows[i], &rows[i + 2 * SQUARE]);
        unzip_squares(&rows[i + SQUARE], &rows[i + 3 * SQUARE]);
    }
}

#undef SHUFFLE_SQUARES
#undef OP
#undef COMPARE
