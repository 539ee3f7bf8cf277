/* Cutting work into items. */
#pragma once

#include "core/base.h"

typedef struct {
    int64_t first, count;
} range;

/* Part number `index` of `parts` nearly equal ones of `total`, cut at multiples of `unit`. */
static inline range share(int64_t total, int64_t unit, int64_t parts, int64_t index)
{
    if (parts == 1)
        return (range){0, total};
    const int64_t units = ceil_div(total, unit), each = units / parts, spare = units % parts;
    const int64_t first = (index * each + min64(index, spare)) * unit;
    return (range){first, min64((each + (index < spare)) * unit, total - first)};
}

/* The same for parts of one `size`, of which only the last may be short. */
static inline range part_of(int64_t total, int64_t size, int64_t index)
{
    return (range){index * size, min64(size, total - index * size)};
}

/* Takes the fastest-changing index, which has `radix` values, off an item's number. */
static inline int64_t next_digit(int64_t *number, int64_t radix)
{
    if (radix == 1)
        return 0;
    const int64_t digit = *number % radix;
    *number /= radix;
    return digit;
}

static inline int64_t gcd64(int64_t a, int64_t b) { return b == 0 ? a : gcd64(b, a % b); }

/* Into how many parts to cut each item, so that the workers finish within an eighth of each other.
 */
static inline int64_t parts_to_balance(int64_t items, int workers)
{
    int64_t parts = 1;
    while (8 * round_up(items * parts, workers) > 9 * items * parts)
        parts++;
    return parts;
}
