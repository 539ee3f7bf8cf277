/* A depthwise convolution between two bands of cells, spelt out as tables of offsets. */
#pragma once

#include "kernels/convolution/cells.h"

/* Offsets into a band, and into a filter. A result is a sum over the terms of a stencil. */
typedef struct {
    int32_t *sources, *targets; /* of each result */
    int32_t *shifts, *factors;  /* of each term */
    int64_t results, terms;
} stencil;

/* The rows and columns of both bands of a patch. */
typedef struct {
    range x_rows, x_columns, y_rows, y_columns;
} extents;

/* target[targets[i]] (+)= the sum over k of factor[factors[k]] * source[sources[i] + shifts[k]] */
void KERNEL(apply_stencil)(const stencil *s, real *target, const real *source, const real *factor,
                           bool add);

/* These fill the tables that `s` points to, each of which has room for the cells of a band. */
stencil KERNEL(forward_stencil)(const convolution *conv, const extents *e, stencil s);

/* Inputs that are a stride apart meet the same taps, so each such phase has a stencil. This
 * returns how many it has put in `list`. */
int64_t KERNEL(adjoint_stencils)(const convolution *conv, const extents *e, stencil s,
                                 stencil *list);
