/* What the criterions' entry points share: single values, and checks of a tensor's contents. */
#pragma once

#include "core/check.h"
#include "kernels/criterion.h"

/* An element of a dense floating tensor. */
static inline double value_at(thnn_in t, int64_t i)
{
    return t->dtype == THNN_FLOAT32 ? ((const float *)t->data)[i] : ((const double *)t->data)[i];
}

static inline void set_scalar(thnn_inout t, double value)
{
    if (t->dtype == THNN_FLOAT32)
        *(float *)t->data = (float)value;
    else
        *(double *)t->data = value;
}

/* Refuses any value that is not from 0 to 1. */
thnn_status check_probabilities(call *c, thnn_in t) MUST_USE;

/* Makes `target` dense, and refuses any value but a class or `*exempt`. `exempt` may be NULL. */
thnn_status check_classes(call *c, thnn_in target, int64_t classes, const int64_t *exempt) MUST_USE;
