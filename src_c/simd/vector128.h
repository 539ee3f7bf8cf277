/* What the two 128-bit ISAs share, in the compiler's portable vector notation. */
#pragma once

#include "simd/lane_masks.h"

#ifdef __clang__
#define PICK_LANES(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK_LANES(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

/* On bytes, or GCC 12 makes a 64-bit selection of it, which SSE2 lacks, and then fails. */
INLINE vec vselect(mask m, vec a, vec b)
{
    typedef char bytes __attribute__((vector_size(VECTOR_BYTES)));
    return (vec)(((bytes)m & (bytes)a) | (~(bytes)m & (bytes)b));
}

INLINE vec vmin(vec a, vec b) { return vselect(vlt(a, b), a, b); }
INLINE vec vmax(vec a, vec b) { return vselect(vlt(b, a), a, b); }

INLINE bool mask_any(mask m)
{
    uint64_t halves[2];
    memcpy(halves, &m, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* Lane by lane, which is too long to repeat at each of its hundreds of uses. */
#define OUT_OF_LINE UNUSED static __attribute__((noinline))

OUT_OF_LINE vec vload_masked(const real *p, mask m)
{
    vec a = vzero();
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        if (m[lane])
            a[lane] = p[lane];
    return a;
}

OUT_OF_LINE void vstore_masked(real *p, vec a, mask m)
{
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        if (m[lane])
            p[lane] = a[lane];
}

INLINE void vstream(real *p, vec a) { vstore(p, a); }
INLINE void end_streaming(void) {}

#if LANES == 4
INLINE vec vzip_low(vec a, vec b) { return PICK_LANES(a, b, 0, 4, 1, 5); }
INLINE vec vzip_high(vec a, vec b) { return PICK_LANES(a, b, 2, 6, 3, 7); }
INLINE vec veven(vec a, vec b) { return PICK_LANES(a, b, 0, 2, 4, 6); }
INLINE vec vodd(vec a, vec b) { return PICK_LANES(a, b, 1, 3, 5, 7); }
INLINE vec vfold(vec a, int distance)
{
    return distance == 2 ? PICK_LANES(a, a, 2, 3, 0, 1) : PICK_LANES(a, a, 1, 0, 3, 2);
}
#else
INLINE vec vzip_low(vec a, vec b) { return PICK_LANES(a, b, 0, 2); }
INLINE vec vzip_high(vec a, vec b) { return PICK_LANES(a, b, 1, 3); }
INLINE vec veven(vec a, vec b) { return vzip_low(a, b); }
INLINE vec vodd(vec a, vec b) { return vzip_high(a, b); }
INLINE vec vfold(vec a, UNUSED int distance) { return PICK_LANES(a, a, 1, 0); }
#endif

#undef PICK_LANES

INLINE void vtranspose(vec rows[LANES])
{
    UNROLL
    for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vzip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vzip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}
