/* AArch64 NEON. See simd.h. */
#pragma once

#include <arm_neon.h>

#include "simd/vector128.h"

#define REGISTERS 32
#define OP(name) BY_DTYPE(name##_f32, name##_f64)

INLINE vec vfma(vec a, vec b, vec c) { return OP(vfmaq)(c, a, b); }
INLINE vec vfnma(vec a, vec b, vec c) { return OP(vfmsq)(c, a, b); }
INLINE vec vsqrt(vec a) { return OP(vsqrtq)(a); }

INLINE vec vpick(vec a, vec b, ivec lanes)
{
    /* The table is indexed by byte. */
    const ivec bytes =
        BY_DTYPE(lanes * 0x04040404 + 0x03020100, lanes * 0x0808080808080808 + 0x0706050403020100);
    return (vec)vqtbl2q_u8((uint8x16x2_t){{(uint8x16_t)a, (uint8x16_t)b}}, (uint8x16_t)bytes);
}

#undef OP
