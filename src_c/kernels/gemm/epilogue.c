#include "kernels/gemm/epilogue.h"

#include "kernels/strided.h"

enum { RUN = 512 };

/* Dense memory that holds a stretch of a row of a term, if there is that term. */
static const real *stretch_of(const matrices *term, int64_t batch, int64_t row, range columns,
                              real *buffer)
{
    if (!term->data)
        return NULL;
    const real *first = element(term, batch, row, columns.first);
    if (term->column == 1)
        return first;
    gather_run(buffer, first, term->column, columns.count);
    return buffer;
}

INLINE void finish_vector(real *c, const real *residual, const real *bias, vec row_bias,
                          const ramp_vectors *r, int64_t at, int64_t left)
{
    vec y = vload_upto(c + at, left);
    if (residual)
        y += vload_upto(residual + at, left);
    y += bias ? vload_upto(bias + at, left) : row_bias;
    vstore_short(c + at, r ? apply_ramp(*r, y) : y, left);
}

INLINE void finish_run(real *c, const real *residual, const real *bias, vec row_bias,
                       const ramp_vectors *r, int64_t length)
{
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES)
        finish_vector(c, residual, bias, row_bias, r, at, LANES);
    if (at < length)
        finish_vector(c, residual, bias, row_bias, r, at, length - at);
}

static void finish_rows(const gemm_problem *g, int64_t batch, range rows, range columns)
{
    const ramp_vectors vectors = splat_ramp(&g->ramp), *r = g->ramp.present ? &vectors : NULL;
    const bool by_row = g->bias.data && g->bias.column == 0;
    real buffers[2][RUN];
    for (int64_t row = rows.first; row < rows.first + rows.count; row++)
        for (int64_t done = 0; done < columns.count; done += RUN) {
            const range run = {columns.first + done, min64(columns.count - done, RUN)};
            const real *residual = stretch_of(&g->residual, batch, row, run, buffers[0]);
            const real *bias = by_row ? NULL : stretch_of(&g->bias, batch, row, run, buffers[1]);
            const vec row_bias = vsplat(by_row ? *element(&g->bias, batch, row, 0) : 0);
            real *c = element(&g->c, batch, row, run.first);
            if (!residual && !r && bias) /* spelt out, so that the usual cases test nothing */
                finish_run(c, NULL, bias, row_bias, NULL, run.count);
            else if (!residual && !r)
                finish_run(c, NULL, NULL, row_bias, NULL, run.count);
            else
                finish_run(c, residual, bias, row_bias, r, run.count);
        }
    apply_formula(&g->ramp, element(&g->c, batch, rows.first, columns.first), rows.count, g->c.row,
                  columns.count);
}

void KERNEL(finish_block)(const gemm_problem *g, int64_t batch, range rows, range columns)
{
    if (!g->residual.data && !g->bias.data && !g->ramp.present)
        return;
    if (g->c.column == 1) {
        finish_rows(g, batch, rows, columns);
        return;
    }
    const gemm_problem across = transposed_problem(g);
    finish_rows(&across, batch, columns, rows);
}

void KERNEL(multiply_and_finish)(block_product p, const gemm_problem *g, int64_t batch, range rows,
                                 range columns)
{
    const matrices *bias = &g->bias, *residual = &g->residual;
    if (!bias->data || bias->column != 1 || bias->row != 0 || p.alpha != 1 ||
        (residual->data && residual->column != 1)) {
        KERNEL(multiply_block)(&p);
        KERNEL(finish_block)(g, batch, rows, columns);
        return;
    }
    p.epilogue = &(tile_epilogue){
        element(bias, batch, 0, columns.first),
        residual->data ? element(residual, batch, rows.first, columns.first) : NULL, residual->row,
        splat_ramp(&g->ramp)};
    KERNEL(multiply_block)(&p);
    apply_formula(&g->ramp, p.c, p.rows, p.c_row, p.columns);
}
