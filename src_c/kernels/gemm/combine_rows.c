/* The kernel for very shallow products, which are bound by memory: it runs along whole rows. */
#include "kernels/gemm/block.h"

INLINE void combine_vector(const vec *factors, const real *b, int64_t b_step, real *c, real alpha,
                           real beta, int depth, bool masked, mask lanes)
{
    vec sum = vzero();
    UNROLL
    for (int k = 0; k < depth; k++, b += b_step)
        sum = vfma(factors[k], masked ? vload_masked(b, lanes) : vload(b), sum);
    if (beta == 0)
        sum *= alpha;
    else
        sum = vfma(sum, vsplat(alpha), beta * (masked ? vload_masked(c, lanes) : vload(c)));
    if (masked)
        vstore_masked(c, sum, lanes);
    else
        vstore(c, sum);
}

INLINE void combine_to_depth(block_product p, int depth)
{
    for (int64_t row = 0; row < p.rows; row++, p.a += p.a_row, p.c += p.c_row) {
        vec factors[SHALLOW_DEPTH];
        UNROLL
        for (int k = 0; k < depth; k++)
            factors[k] = vsplat(p.a[k * p.a_step]);
        /* Align with whichever of b and c comes from afar. */
        const uintptr_t far = (uintptr_t)(p.rows > depth ? p.c : p.b);
        int64_t j = min64((int64_t)(-far % VECTOR_BYTES / sizeof(real)), p.columns);
        const mask head = mask_first((int)j);
        combine_vector(factors, p.b, p.b_step, p.c, p.alpha, p.beta, depth, true, head);
        for (; j + LANES <= p.columns; j += LANES)
            combine_vector(factors, p.b + j, p.b_step, p.c + j, p.alpha, p.beta, depth, false,
                           head);
        combine_vector(factors, p.b + j, p.b_step, p.c + j, p.alpha, p.beta, depth, true,
                       mask_first((int)(p.columns - j)));
    }
}

void KERNEL(combine_rows)(const block_product *p)
{
    UNROLL
    for (int depth = 1; depth <= SHALLOW_DEPTH; depth++)
        if (p->depth == depth)
            combine_to_depth(*p, depth);
}
