/* Fetches memory that is needed next, a few lines at a time amid other work.
 *
 * Addresses are integers, since they may run past an array. A prefetch cannot fault. */
#pragma once

#include "simd/simd.h"

/* How many elements ahead a stream is fetched into L1. The CPU's own prefetcher stops at every
 * page, and leaves stores, and loads that straddle two lines, to wait for L2. */
enum { LEAD = 2048 / sizeof(real) };

INLINE void fetch_vectors(const real *p, int64_t lead, int vectors)
{
    UNROLL
    for (int byte = 0; byte < vectors * VECTOR_BYTES; byte += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)p + (uintptr_t)lead * sizeof(real) + byte));
}

/* A block that is fetched into L2. */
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
