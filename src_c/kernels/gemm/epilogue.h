/* What follows a product, done while its result is in cache. */
#pragma once

#include "core/partition.h"
#include "kernels/gemm/gemm.h"
#include "simd/simd.h"

typedef struct {
    vec negval, lowest, highest;
} ramp_vectors;

INLINE ramp_vectors splat_ramp(const ramp *r)
{
    return (ramp_vectors){vsplat((real)r->negval), vsplat((real)r->lowest),
                          vsplat((real)r->highest)};
}

INLINE vec apply_ramp(ramp_vectors r, vec y)
{
    return vmin(r.highest, vmax(r.lowest, vselect(vgt(y, vzero()), y, y * r.negval)));
}

static inline real *element(const matrices *m, int64_t batch, int64_t row, int64_t column)
{
    return (real *)m->data + batch * m->batch + row * m->row + column * m->column;
}

/* Adds the residual and the bias to a block of c, and applies the ramp, as far as there are any. */
void KERNEL(finish_block)(const gemm_problem *g, int64_t batch, range rows, range columns);
