/* The matrix product, in batches and on any strides. */
#pragma once

#include "core/cpu.h"

/* Steps are in elements, and may be 0 to repeat a matrix, a row or a column. */
typedef struct {
    void *data;
    int64_t batch, row, column;
} matrices;

/* c = alpha * a * b + beta * addend, where a is rows by depth, and b is depth by columns. The rows
 * of c must be dense. If the addend has no data it is c itself, and if beta is 0 it is not read. */
typedef struct {
    int64_t batches, rows, columns, depth;
    matrices a, b, c, addend;
    double alpha, beta;
} gemm_problem;

DECLARE_ENGINE(thnn_status, gemm, const gemm_problem *problem);

/* The last two axes of a view, with the axis before them, if any, as the batch. */
static inline matrices matrices_of(thnn_in t)
{
    const int64_t *stride = t->stride + t->rank;
    return (matrices){t->data, t->rank > 2 ? stride[-3] : 0, t->rank > 1 ? stride[-2] : 0,
                      stride[-1]};
}

static inline matrices transposed(matrices m)
{
    return (matrices){m.data, m.batch, m.column, m.row};
}
