/* Sums of any length. Equal terms round alike, so a running total drifts in proportion to the
 * number of additions. Engines therefore add a few hundred terms at most, and then carry the result
 * over. */
#pragma once

#include "simd/simd.h"

enum {
    LONGEST_CHAIN = 256, /* of additions in one lane */
    SUMS_PER_CARRY = 32, /* where each term is the sum of such a chain */
};

/* Moves a partial sum to the total, but for the part that rounding would lose. */
INLINE void carry_over(vec *total, vec *partial)
{
    const vec sum = *total + *partial, lost = *partial - (sum - *total);
    *total = sum;
    *partial = vkeep(vgt(vsplat(INFINITY), vabs(lost)), lost);
}

/* A matrix to which an engine keeps adding. It is only a part of the sum until it is settled. */
typedef struct {
    real *data;
    int64_t rows, columns, pitch;
    real *carried; /* work space, of carried_elements */
    int64_t terms; /* so far */
} long_sum;

static inline int64_t carried_elements(int64_t rows, int64_t columns, int64_t terms)
{
    return terms > SUMS_PER_CARRY ? capped_product(rows, round_up(columns, CACHE_LINE)) : 0;
}

/* Comes before each addition. */
void KERNEL(expect_term)(long_sum *sum);

void KERNEL(settle_sum)(long_sum *sum);
