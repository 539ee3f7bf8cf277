/* AVX2 with FMA. See simd.h. */
#pragma once

#include <immintrin.h>

#include "simd/lane_masks.h"

#define REGISTERS 16
#define OP(name) BY_DTYPE(_mm256_##name##_ps, _mm256_##name##_pd)

INLINE vec vfma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE vec vfnma(vec a, vec b, vec c) { return OP(fnmadd)(a, b, c); }
INLINE vec vmin(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vsqrt(vec a) { return OP(sqrt)(a); }

INLINE bool mask_any(mask m) { return OP(movemask)((vec)m) != 0; }
INLINE vec vselect(mask m, vec a, vec b) { return OP(blendv)(b, a, (vec)m); }

INLINE vec vload_masked(const real *p, mask m)
{
    check_lanes(p, (unsigned)OP(movemask)((vec)m), sizeof *p);
    return OP(maskload)(p, (__m256i)m);
}

INLINE void vstore_masked(real *p, vec a, mask m)
{
    check_lanes(p, (unsigned)OP(movemask)((vec)m), sizeof *p);
    OP(maskstore)(p, (__m256i)m, a);
}

INLINE void vstream(real *p, vec a) { OP(stream)(p, a); }
INLINE void end_streaming(void) { _mm_sfence(); }

/* Most shuffles stay within the 128-bit halves. These move data between them. */
INLINE vec low_halves(vec a, vec b) { return OP(permute2f128)(a, b, 0x20); }
INLINE vec high_halves(vec a, vec b) { return OP(permute2f128)(a, b, 0x31); }
INLINE vec swap_inner_quarters(vec a) { return (vec)_mm256_permute4x64_pd((__m256d)a, 0xd8); }

INLINE vec vzip_low(vec a, vec b) { return low_halves(OP(unpacklo)(a, b), OP(unpackhi)(a, b)); }
INLINE vec vzip_high(vec a, vec b) { return high_halves(OP(unpacklo)(a, b), OP(unpackhi)(a, b)); }
INLINE vec veven(vec a, vec b) { return swap_inner_quarters(OP(shuffle)(a, b, BY_DTYPE(0x88, 0))); }
INLINE vec vodd(vec a, vec b) { return swap_inner_quarters(OP(shuffle)(a, b, BY_DTYPE(0xdd, 15))); }

INLINE vec vpick(vec a, vec b, ivec lanes)
{
    /* The only permutation across halves moves 32-bit words, and a double is two of them. */
    const __m256i words = (__m256i)BY_DTYPE(lanes, (2 * lanes + (lanes << 33) + 0x100000000));
    return vselect(ilt(isplat(LANES - 1), lanes), (vec)_mm256_permutevar8x32_ps((__m256)b, words),
                   (vec)_mm256_permutevar8x32_ps((__m256)a, words));
}

INLINE vec vfold(vec a, int distance)
{
    if (distance == LANES / 2)
        return OP(permute2f128)(a, a, 1);
    if (distance == LANES / 4)
        return (vec)_mm256_permute_pd((__m256d)a, 5);
    return (vec)_mm256_permute_ps((__m256)a, 0xb1);
}

#include "simd/square_transpose.h"

INLINE void vtranspose(vec rows[LANES])
{
    transpose_within_128_bits(rows);
    UNROLL
    for (int i = 0; i < SQUARE; i++) {
        const vec top = rows[i], bottom = rows[i + SQUARE];
        rows[i] = low_halves(top, bottom);
        rows[i + SQUARE] = high_halves(top, bottom);
    }
}

#undef OP
