#include "kernels/convolution/product.h"

#include "kernels/convolution/groups.h"
#include "kernels/gemm/block.h"
#include "kernels/long_sum.h"

/* An image's pixels as rows, and its samples as the batch, unless they continue the rows. */
typedef struct {
    int64_t batches, pixels;
    matrices x, y, residual;
} pixel_rows;

static bool find_rows(pixel_rows *r, const convolution *conv)
{
    const images *sides[] = {&conv->x, &conv->y, conv->residual.data ? &conv->residual : &conv->y};
    matrices *found[] = {&r->x, &r->y, &r->residual};
    for (int side = 0; side < LENGTH(sides); side++)
        *found[side] = (matrices){sides[side]->data, sides[side]->sample, 1, sides[side]->channel};
    r->residual.data = conv->residual.data;
    r->batches = r->pixels = 1;
    for (int i = AXIS_W; i >= -1; i--) {
        const int64_t size = i < 0 ? conv->batch : conv->axis[i].in;
        if (i >= 0 && !is_pointwise(&conv->axis[i]))
            return false;
        bool continues = true;
        for (int side = 0; size > 1 && side < LENGTH(sides); side++) {
            const int64_t step = i < 0 ? sides[side]->sample : sides[side]->axis[i];
            if (r->pixels == 1)
                found[side]->row = step;
            continues &= step == r->pixels * found[side]->row;
        }
        if (!continues && i >= 0)
            return false;
        *(continues ? &r->pixels : &r->batches) *= size;
    }
    return true;
}

/* Of one group. For the weight gradient it is to be repeated for each of `turns` samples. */
static bool restate(gemm_problem *g, int64_t *turns, const convolution *given, conv_pass pass,
                    double scale)
{
    const convolution conv = pass == PASS_GRAD_INPUT ? reversed(given) : *given;
    pixel_rows r;
    if (conv.accumulate || !find_rows(&r, &conv))
        return false;
    const matrices w = {conv.w.data, 0, conv.w.input, conv.w.output};
    *turns = pass == PASS_GRAD_WEIGHT ? r.batches : 1;
    if (pass == PASS_GRAD_WEIGHT)
        *g = (gemm_problem){1,   conv.outputs,  conv.inputs,    r.pixels, transposed(r.y),
                            r.x, transposed(w), .alpha = scale, .beta = 1};
    else
        *g = (gemm_problem){r.batches,
                            r.pixels,
                            conv.outputs,
                            conv.inputs,
                            r.x,
                            w,
                            r.y,
                            .alpha = 1,
                            .residual = r.residual,
                            .bias = {(void *)conv.bias.data, 0, 0, conv.bias.channel},
                            .ramp = conv.ramp,
                            .b_in_panels = conv.packed};
    return (g->c.row == 1 || g->c.column == 1) && *turns <= SUMS_PER_CARRY &&
           !(conv.packed && (g->a.column != 1 || g->c.column != 1));
}

cost KERNEL(product_cost)(const convolution *conv, conv_pass pass)
{
    gemm_problem g;
    int64_t turns;
    if (!restate(&g, &turns, conv, pass, 1))
        return UNABLE;
    const double calls = (double)(conv->groups * turns), products = calls * (double)g.batches;
    const double pixels = (double)(conv_pixels(conv) * conv->groups) / LANES;
    const double arithmetic = product_cycles((double)g.rows * (double)g.columns * (double)g.depth);
    const int64_t dense = g.c.column == 1 ? g.columns : g.rows;
    const double rows = products * (double)g.rows * (double)g.columns / (double)dense;
    return (cost){{
        {products * arithmetic, 0.95},
        {products * fmax(KERNEL(gemm_cycles)(&g) - arithmetic, 0), 1.6},
        {pixels * (double)conv->inputs, 0.86},
        {pixels * (double)conv->outputs, 2.1},
        {rows, 6.5},
        {dense % LANES ? rows : 0, 1.9},
        {products, 180},
        {calls, 670},
    }};
}

thnn_status KERNEL(product_pass)(const convolution *conv, conv_pass pass, double scale)
{
    for (int64_t group = 0; group < conv->groups; group++) {
        gemm_problem g;
        int64_t turns;
        const convolution one = group_of(conv, group);
        restate(&g, &turns, &one, pass, scale);
        for (; turns--;
             g.a.data = (real *)g.a.data + g.a.batch, g.b.data = (real *)g.b.data + g.b.batch)
            TRY(KERNEL(gemm)(&g));
    }
    return THNN_OK;
}
