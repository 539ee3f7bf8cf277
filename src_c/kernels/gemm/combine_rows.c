/* The kernel for very shallow products, which are bound by memory: it runs along whole rows. */
#include "kernels/gemm/block.h"

typedef vec row_factors[SHALLOW_DEPTH];

/* `streams_c` tells which of b and c comes from afar. */
INLINE void combine_vector(const block_product *p, row_factors *factors, int64_t column, int rows,
                           int depth, bool streams_c, bool masked, mask lanes)
{
    const real *b = p->b + column;
    vec sums[SHALLOW_ROWS] = {0};
    UNROLL
    for (int k = 0; k < depth; k++, b += p->b_step) {
        const vec right = masked ? vload_masked(b, lanes) : vload_once(b);
        UNROLL
        for (int i = 0; i < rows; i++)
            sums[i] = vfma(factors[i][k], right, sums[i]);
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        real *c = p->c + i * p->c_row + column;
        vec sum = sums[i];
        if (streams_c)
            fetch_vectors(c, LEAD, 1);
        if (p->beta == 0)
            sum *= p->alpha;
        else
            sum =
                vfma(sum, vsplat(p->alpha), p->beta * (masked ? vload_masked(c, lanes) : vload(c)));
        if (masked)
            vstore_masked(c, sum, lanes);
        else
            vstore(c, sum);
    }
}

INLINE void combine_tile(const block_product *p, int rows, int depth, bool streams_c)
{
    row_factors factors[SHALLOW_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int k = 0; k < depth; k++)
            factors[i][k] = vsplat(p->a[i * p->a_row + k * p->a_step]);
    }
    const uintptr_t far = (uintptr_t)(streams_c ? p->c : p->b);
    int64_t j = min64((int64_t)(-far % VECTOR_BYTES / sizeof(real)), p->columns);
    const mask head = mask_first((int)j);
    combine_vector(p, factors, 0, rows, depth, streams_c, true, head);
    for (; j + LANES <= p->columns; j += LANES)
        combine_vector(p, factors, j, rows, depth, streams_c, false, head);
    combine_vector(p, factors, j, rows, depth, streams_c, true, mask_first((int)(p->columns - j)));
}

INLINE void combine_to_depth(block_product p, int depth)
{
    /* A deep product spends nearly all its time at the full depth. Its rows share the loads. */
    UNROLL
    for (int rows = 1; rows <= SHALLOW_ROWS; rows++)
        if (depth == SHALLOW_DEPTH && p.rows == rows) {
            combine_tile(&p, rows, depth, false);
            return;
        }
    for (int64_t row = 0; row < p.rows; row++, p.a += p.a_row, p.c += p.c_row)
        combine_tile(&p, 1, depth, true);
}

void KERNEL(combine_rows)(const block_product *p)
{
    UNROLL
    for (int depth = 1; depth <= SHALLOW_DEPTH; depth++)
        if (p->depth == depth)
            combine_to_depth(*p, depth);
}
