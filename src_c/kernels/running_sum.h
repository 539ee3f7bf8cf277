/* Running sums, which are carried in float64. */
#pragma once

#include "core/cpu.h"

/* Along the middle axis of dense `(outer, length, inner)` tensors, which are not empty. */
typedef struct {
    int64_t outer, length, inner;
    const void *x;
    void *y;
} running_sum;

DECLARE_ENGINE(void, sum_along, const running_sum *s);
