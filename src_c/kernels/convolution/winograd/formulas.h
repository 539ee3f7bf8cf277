/* The transforms between tiles or filters and their points. */
#pragma once

#include "simd/simd.h"

enum { POINTS = 6, MOST_TAPS = POINTS - 1 };

/* output = TO_OUTPUT(OF_INPUT(x) * OF_FILTER(w)), and the weight gradient is
 * TO_FILTER(OF_INPUT(x) * OF_GRADIENT(dy)). */
typedef enum { OF_INPUT, OF_FILTER, OF_GRADIENT, TO_OUTPUT, TO_FILTER } transform_kind;

/* A grid of squares of vectors. */
typedef struct {
    real *data;
    int64_t down, across; /* within a square */
    int64_t row, column;  /* from one square to the next */
} squares;

/* For filters with these taps on each axis: equally many, or 1 on an axis that stays as it is. */
void KERNEL(transform_squares)(transform_kind kind, int64_t taps_down, int64_t taps_across,
                               squares to, squares from, int64_t rows, int64_t columns);
