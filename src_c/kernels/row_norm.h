/* Normalisation of each dense row by its own statistics. */
#pragma once

#include "core/cpu.h"

/* y = d / sqrt(mean(d^2) + eps) * weight + bias, where d is x, less its mean if `centred`. */
typedef struct {
    int64_t rows, length;
    bool centred;
    double eps;
    const void *x, *weight, *bias, *dy; /* all but x may be NULL */
    void *result;                       /* y, or the gradient of x if there is a dy */
} row_norm;

DECLARE_ENGINE(void, normalize_rows, const row_norm *r);
