/* AArch64 NEON. See simd.h. */
#pragma once

#include <arm_neon.h>

#include "simd/vector128.h"

#define REGISTERS 32
#define OP(name) BY_DTYPE(name##_f32, name##_f64)

INLINE vec vfma(vec a, vec b, vec c) { return OP(vfmaq)(c, a, b); }
INLINE vec vfnma(vec a, vec b, vec c) { return OP(vfmsq)(c, a, b); }
INLINE vec vsqrt(vec a) { return OP(vsqrtq)(a); }

#undef OP
