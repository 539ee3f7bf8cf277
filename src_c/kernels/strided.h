/* Moves evenly spaced elements to and from dense memory. */
#pragma once

#include "kernels/lookahead.h"

/* Elements 0, 2, ... 2 * (n - 1), for n from 1 to LANES. It reads nothing past the last. */
INLINE vec vload_alternate(const real *p, int64_t n)
{
    return veven(vload_masked(p, mask_below(2 * n - 1)),
                 vload_masked(p + LANES, mask_below(2 * n - 1 - LANES)));
}

/* to[i] = from[i * step] */
static inline void gather_run(real *restrict to, const real *from, int64_t step, int64_t n)
{
    int64_t i = 0;
    if (step == 1) {
        for (; i < n; i += LANES)
            vstore_short(to + i, vload_upto(from + i, n - i), n - i);
    } else if (step == 0) {
        for (; i < n; i += LANES)
            vstore_upto(to + i, vsplat(*from), n - i);
    } else if (step == 2) {
        for (; i + LANES < n; i += LANES) {
            fetch_vectors(from + 2 * i, LEAD, 2);
            vstore(to + i, veven(vload(from + 2 * i), vload(from + 2 * i + LANES)));
        }
        if (i < n)
            vstore_short(to + i, vload_alternate(from + 2 * i, n - i), n - i);
    } else if (step == -1) {
        for (; i < n; i++)
            to[i] = from[-i];
    } else {
        for (; i < n; i++)
            to[i] = from[i * step];
    }
}

/* to[i * step] = from[i] */
static inline void scatter_run(real *restrict to, int64_t step, const real *from, int64_t n)
{
    if (step == 1)
        gather_run(to, from, 1, n);
    else
        for (int64_t i = 0; i < n; i++)
            to[i * step] = from[i];
}
