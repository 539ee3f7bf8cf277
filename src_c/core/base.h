/* Integer helpers and compiler hints. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "core/sanitizer.h"
#include "thnn/core.h"

/* Instrumented code takes several times as long to compile when it is inlined and unrolled. Only
 * the hottest loops repay that, and they need a constant bound besides their own. */
#define UNROLL_ALWAYS _Pragma("GCC unroll 64")
#if SANITIZED
#define INLINE static inline
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL UNROLL_ALWAYS
#endif

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum { CACHE_LINE = 64 };

/* Returns a failure to the caller. */
#define TRY(expression) \
    do { \
        const thnn_status status_ = (expression); \
        if (__builtin_expect(status_ != THNN_OK, 0)) \
            return status_; \
    } while (0)

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t abs64(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t clamp64(int64_t a, int64_t low, int64_t high)
{
    return min64(max64(a, low), high);
}

/* The dividend may have either sign; the divisor is positive. */
static inline int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/* How many windows of length `reach` fit on an axis. With `overhang` the count rounds up. */
static inline int64_t window_count(int64_t length, int64_t reach, int64_t stride, int64_t pad,
                                   bool overhang)
{
    return (overhang ? ceil_div : floor_div)(length + 2 * pad - reach, stride) + 1;
}

/* The length of the fewest equal blocks, each a multiple of `unit` and at most about `limit`,
 * that cover `total`. Equal blocks leave no sliver at the end. */
static inline int64_t even_block(int64_t total, int64_t limit, int64_t unit)
{
    if (total <= limit)
        return round_up(max64(total, 1), unit);
    return round_up(ceil_div(total, ceil_div(total, max64(limit, 1))), unit);
}

/* A product of sizes that stops far above THNN_MAX_ELEMENTS, and far enough below INT64_MAX that
 * a few such products can be added. Whatever is sized by it then fails its check. */
static inline int64_t capped_product(int64_t a, int64_t b)
{
    const int64_t cap = (int64_t)1 << 58;
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > cap ? cap : product;
}
