/* What follows a product, done while its result is in cache. */
#pragma once

#include "kernels/gemm/block.h"
#include "kernels/gemm/gemm.h"

typedef struct {
    vec negval, lowest, highest;
    bool leaks;
} ramp_vectors;

INLINE ramp_vectors splat_ramp(const ramp *r)
{
    if (!r->present)
        return (ramp_vectors){vsplat(1), vsplat(-INFINITY), vsplat(INFINITY), false};
    return (ramp_vectors){vsplat((real)r->negval), vsplat((real)r->lowest),
                          vsplat((real)r->highest), r->negval != 1};
}

INLINE vec apply_slope(ramp_vectors r, vec y) { return vselect(vgt(y, vzero()), y, y * r.negval); }
INLINE vec apply_bounds(ramp_vectors r, vec y) { return vmin(r.highest, vmax(r.lowest, y)); }
INLINE vec apply_ramp(ramp_vectors r, vec y) { return apply_bounds(r, apply_slope(r, y)); }

/* The same for results in registers, with one test for all. */
INLINE void ramp_up(const ramp_vectors *r, vec *y, int count)
{
    if (r->leaks) {
        UNROLL
        for (int i = 0; i < count; i++)
            y[i] = apply_slope(*r, y[i]);
    }
    UNROLL
    for (int i = 0; i < count; i++)
        y[i] = apply_bounds(*r, y[i]);
}

/* What the micro-kernel can do to a tile before it stores it. */
typedef struct tile_epilogue {
    const real *bias;     /* dense, along the columns */
    const real *residual; /* with dense rows, or NULL */
    int64_t residual_row;
    ramp_vectors ramp;
} tile_epilogue;

/* The rest of a ramp, on dense rows. */
static inline void apply_formula(const ramp *r, real *data, int64_t rows, int64_t row_step,
                                 int64_t length)
{
    if (r->then)
        r->then[2 * active_isa + REAL_DTYPE]->apply(
            &(map_block){rows, length, {data, data}, {row_step, row_step}, {0}, false},
            r->settings);
}

static inline real *element(const matrices *m, int64_t batch, int64_t row, int64_t column)
{
    return (real *)m->data + batch * m->batch + row * m->row + column * m->column;
}

/* Adds the residual and the bias to a block of c, and applies the ramp, as far as there are any. */
void KERNEL(finish_block)(const gemm_problem *g, int64_t batch, range rows, range columns);

/* Computes that block as `p`, which is the last of its depth, and finishes it. */
void KERNEL(multiply_and_finish)(block_product p, const gemm_problem *g, int64_t batch, range rows,
                                 range columns);
