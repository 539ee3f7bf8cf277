/* Fetches memory that is needed next into L2, a few lines at a time amid other work. */
#pragma once

#include "simd/simd.h"

/* Addresses are integers, since they may run past an array. A prefetch cannot fault. */
typedef struct {
    uintptr_t run, at;
    int64_t runs, run_step, run_bytes;
} lookahead;

/* `runs` stretches of `length` elements, which start `step` apart. */
static inline lookahead look_at(const real *first, int64_t runs, int64_t step, int64_t length)
{
    const uintptr_t run = (uintptr_t)first;
    return (lookahead){run, run & -(uintptr_t)CACHE_LINE, runs, step * (int64_t)sizeof(real),
                       length * (int64_t)sizeof(real)};
}

/* The same stretches, `distance` elements further on. Only for one that has not begun. */
static inline lookahead look_beyond(lookahead next, int64_t distance)
{
    next.run += (uintptr_t)(distance * (int64_t)sizeof(real));
    next.at = next.run & -(uintptr_t)CACHE_LINE;
    return next;
}

static inline int64_t lines_ahead(const lookahead *next)
{
    return next->runs * (next->run_bytes / CACHE_LINE + 1);
}

INLINE void fetch_ahead(lookahead *next, int64_t lines)
{
    for (; lines > 0 && next->runs > 0; lines--) {
        __builtin_prefetch((const void *)next->at, 0, 2);
        next->at += CACHE_LINE;
        if (next->at >= next->run + (uintptr_t)next->run_bytes) {
            next->run += (uintptr_t)next->run_step;
            next->at = next->run & -(uintptr_t)CACHE_LINE;
            next->runs--;
        }
    }
}
