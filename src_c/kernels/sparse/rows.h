/* Rows of any stride, and a way to update them on several threads. */
#pragma once

#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/sparse/sparse.h"
#include "simd/simd.h"

typedef struct {
    real *data;
    int64_t stride, step; /* between rows, and within one */
} matrix;

static inline matrix matrix_of(thnn_in t) { return (matrix){t->data, t->stride[0], t->stride[1]}; }

INLINE real *element(matrix m, int64_t row, int64_t column)
{
    return m.data + row * m.stride + column * m.step;
}

/* The next vector of a row that has `left` elements to go. Lanes past its end load as 0. */
INLINE vec load_part(matrix m, int64_t row, int64_t column, int64_t left)
{
    if (m.step == 1)
        return vload_upto(element(m, row, column), left);
    vec part = vzero();
    for (int lane = 0; lane < min64(left, LANES); lane++)
        part[lane] = *element(m, row, column + lane);
    return part;
}

INLINE void store_part(matrix m, int64_t row, int64_t column, int64_t left, vec part)
{
    if (m.step == 1)
        vstore_upto(element(m, row, column), part, left);
    else
        for (int lane = 0; lane < min64(left, LANES); lane++)
            *element(m, row, column + lane) = part[lane];
}

/* A rough cost of visiting a row that is not in the nearest cache. */
static inline double row_cycles(int64_t width) { return 8 + 0.5 * (double)width; }

/* The columns of a transposed table that are updated together. */
enum { STRIP = 4 };

typedef struct row_update row_update;

struct row_update {
    /* Applies entries, in their order, to some columns of the target. */
    void (*apply)(const row_update *u, const entry *first, const entry *end, range columns);
    matrix target, source, shift_source;
    side target_side;
    int64_t width;
    real scale, decay;
    bool by_strips; /* whether to go through all the entries for one STRIP at a time */
};

/* Each element has one owner, which applies its entries in order. That needs no sorting and no
 * atomics, and gives the same bits on any number of threads. */
void KERNEL(update_rows)(const row_update *u, entry_list entries);
