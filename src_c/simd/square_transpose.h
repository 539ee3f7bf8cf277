/* The first half of vtranspose on x86, where shuffles within 128 bits are the cheapest. What is
 * left is to transpose the squares as wholes. */
#pragma once

enum { SQUARE = 16 / sizeof(real) };

INLINE void transpose_within_128_bits(vec rows[LANES])
{
    UNROLL
    for (int round = 1; round < SQUARE; round *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int pair = 0; pair < LANES / 2; pair++) {
            const int row = pair / (SQUARE / 2) * SQUARE + pair % (SQUARE / 2);
            zipped[2 * pair] = OP(unpacklo)(rows[row], rows[row + SQUARE / 2]);
            zipped[2 * pair + 1] = OP(unpackhi)(rows[row], rows[row + SQUARE / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}
