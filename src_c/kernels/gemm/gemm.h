/* The matrix product, in batches and on any strides. */
#pragma once

#include "kernels/map.h"

/* Steps are in elements, and may be 0 to repeat a matrix, a row or a column. */
typedef struct {
    void *data;
    int64_t batch, row, column;
} matrices;

/* y = then(clip(y > 0 ? y : negval * y, lowest, highest)) */
typedef struct {
    bool present;
    double negval, lowest, highest;
    const formula *const *then; /* the builds of a formula of one input, or NULL */
    double settings[MAP_MAX_SETTINGS];
} ramp;

/* c = ramp(alpha * a * b + beta * c + residual + bias), where a is rows by depth, and b is depth by
 * columns. Either the rows or the columns of c must be dense. If beta is 0 it is not read. */
typedef struct {
    int64_t batches, rows, columns, depth;
    matrices a, b, c;
    double alpha, beta;
    matrices residual, bias; /* their data may be NULL */
    ramp ramp;
    /* Whether b is packed already, with rows of whole vectors. Its `column` then leads from each
     * TILE_COLUMNS columns to the next. */
    bool b_in_panels;
} gemm_problem;

DECLARE_ENGINE(thnn_status, gemm, const gemm_problem *problem);

/* A rough estimate, for one product of the batch. */
DECLARE_ENGINE(double, gemm_cycles, const gemm_problem *problem);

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

static inline gemm_problem transposed_problem(const gemm_problem *g)
{
    gemm_problem t = *g;
    t.rows = g->columns;
    t.columns = g->rows;
    t.a = transposed(g->b);
    t.b = transposed(g->a);
    t.c = transposed(g->c);
    t.residual = transposed(g->residual);
    t.bias = transposed(g->bias);
    return t;
}
