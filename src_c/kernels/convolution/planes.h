/* Copies between strided planes and planes with dense rows. Rows are often only a vector or two
 * long, so masks are worked out once for all of them. */
#pragma once

#include "core/partition.h"
#include "simd/simd.h"

typedef struct {
    int64_t channels, rows, columns;
    int64_t dense_channel, dense_row;
    int64_t channel, row, column; /* steps on the strided side */
} planes;

/* Only the given rows and columns exist on the strided side, and `first` points to the first of
 * them. The rest of the dense planes becomes 0. */
void KERNEL(gather_planes)(real *dense, const planes *p, const real *first, range rows,
                           range columns);

void KERNEL(scatter_planes)(const real *dense, const planes *p, real *strided);
