/* Masks and vscale, for ISAs without mask registers or a scaling instruction. */
#pragma once

typedef ivec mask; /* all ones or all zeros in each lane */

INLINE mask vlt(vec a, vec b) { return (mask)(a < b); }
INLINE mask vle(vec a, vec b) { return (mask)(a <= b); }
INLINE mask veq(vec a, vec b) { return (mask)(a == b); }
INLINE mask vne(vec a, vec b) { return (mask)(a != b); }
INLINE mask ilt(ivec a, ivec b) { return (mask)(a < b); }
INLINE mask mask_not(mask m) { return ~m; }
INLINE mask mask_first(int n) { return (mask)(lane_numbers() < n); }

/* In two halves, so that each power of 2 is a normal number. Adding `shifter` leaves the biased
 * exponent in the low bits. */
INLINE vec vscale(vec a, vec n)
{
    const real shifter = BY_DTYPE(0x1.8p23f + 127, 0x1.8p52 + 1023);
    typedef BY_DTYPE(uint32_t, uint64_t) bits __attribute__((vector_size(VECTOR_BYTES)));
    const int mantissa_bits = BY_DTYPE(23, 52);
    const vec first = n * (real)0.5 + shifter;
    const vec second = n - (first - shifter) + shifter;
    return a * (vec)((bits)first << mantissa_bits) * (vec)((bits)second << mantissa_bits);
}
