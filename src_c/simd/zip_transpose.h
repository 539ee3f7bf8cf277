/* vtranspose, for ISAs that zip whole vectors in one instruction. */
#pragma once

INLINE void vtranspose(vec rows[LANES])
{
    UNROLL
    for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vzip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vzip_high(rows[i], rows[i + LANES / 2]);
        } UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}
