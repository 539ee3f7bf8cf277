#include "kernels/convolution/scatter.h"

#include "core/parallel.h"
#include "kernels/convolution/groups.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"

enum {
    PIXELS = 4 * TILE_ROWS, /* of y, at a time */
    MOST_VECTORS = 4,       /* of channels in a block */
};

/* An item of work is a sample, and a block of one group's channels of x. It sums them in memory of
 * its own, with the channels last. */
typedef struct {
    const convolution *conv;
    int64_t block, blocks; /* in a group */
    int64_t columns;       /* of a block's filters, which are packed as [output][tap][channel] */
    int64_t x_pixels, y_pixels, y_pitch;
    real *packed;
} scatter_plan;

static scatter_plan plan_scatter(const convolution *conv)
{
    const int64_t widest = clamp64(16 / conv_taps(conv), 1, MOST_VECTORS) * LANES;
    /* Sums that overlap in part wait for each other, so cells are whole vectors unless that would
     * leave them half empty. */
    const int64_t cell = 2 * conv->inputs > LANES ? round_up(conv->inputs, LANES) : conv->inputs;
    scatter_plan plan = {conv, min64(cell, widest), .x_pixels = 1, .y_pixels = 1};
    plan.blocks = ceil_div(conv->inputs, plan.block);
    plan.columns = padded_pitch(capped_product(conv_taps(conv), plan.block) + LANES);
    for (int i = 0; i < SPATIAL_AXES; i++) {
        plan.x_pixels *= conv->axis[i].in;
        plan.y_pixels *= conv->axis[i].out;
    }
    plan.y_pitch = padded_pitch(conv->outputs);
    return plan;
}

/* An item is an output's filters for one block. */
static void pack_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const scatter_plan *plan = context;
    const convolution *conv = plan->conv;
    const filters *w = &conv->w;
    const int64_t taps = conv_taps(conv), step = even_tap_step(conv), together = step ? taps : 1;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item;
        const int64_t output = next_digit(&group, conv->outputs);
        const range channels = part_of(conv->inputs, plan->block, next_digit(&group, plan->blocks));
        const real *from =
            (real *)w->data + group * w->group + output * w->output + channels.first * w->input;
        real *to = plan->packed + item * plan->columns;
        memset(to, 0, (size_t)plan->columns * sizeof *to);
        for (int64_t tap = 0; tap < taps; tap += together)
            KERNEL(pack_matrix)(to + tap * plan->block, plan->block, from + tap_offset(conv, tap),
                                step, w->input, together, channels.count);
    }
}

/* The taps by which an output reads inputs that exist. */
static range taps_inside(const conv_axis *a, int64_t output)
{
    const int64_t origin = output * a->stride - a->pad;
    const int64_t first = origin < 0 ? ceil_div(-origin, a->dilation) : 0;
    const bool fits = origin + (a->kernel - 1) * a->dilation < a->in;
    return (range){first, (fits ? a->kernel : ceil_div(a->in - origin, a->dilation)) - first};
}

INLINE void add_run(real *to, const real *from, int64_t length)
{
    int64_t i = 0;
    if (length == 1) { /* a vector would overlap its neighbours, and wait for them */
        *to += *from;
        return;
    }
    for (; i + LANES <= length; i += LANES)
        vstore(to + i, vload(to + i) + vload(from + i));
    if (i < length)
        vstore(to + i, vload(to + i) + vload_n(from + i, length - i));
}

/* Within its caller it would run out of registers. */
__attribute__((noinline)) static void add_pixel(const scatter_plan *plan, real *sums,
                                                const real *products,
                                                const int64_t at[SPATIAL_AXES])
{
    const conv_axis *a = plan->conv->axis;
    const int64_t block = plan->block;
    range taps[SPATIAL_AXES];
    int64_t steps[SPATIAL_AXES];
    for (int64_t i = AXIS_W, pitch = block; i >= 0; pitch *= a[i--].in) {
        taps[i] = taps_inside(&a[i], at[i]);
        if (taps[i].count <= 0)
            return;
        sums += (at[i] * a[i].stride - a[i].pad + taps[i].first * a[i].dilation) * pitch;
        steps[i] = taps[i].count > 1 ? a[i].dilation * pitch : 0;
    }
    const int64_t together = a[AXIS_W].dilation == 1 ? taps[AXIS_W].count : 1,
                  length = together * block;
    for (int64_t t = 0; t < taps[AXIS_T].count; t++)
        for (int64_t h = 0; h < taps[AXIS_H].count; h++) {
            const int64_t row =
                (taps[AXIS_T].first + t) * a[AXIS_H].kernel + taps[AXIS_H].first + h;
            const real *from = products + (row * a[AXIS_W].kernel + taps[AXIS_W].first) * block;
            real *to = sums + t * steps[AXIS_T] + h * steps[AXIS_H];
            for (int64_t w = 0; w < taps[AXIS_W].count;
                 w += together, from += length, to += steps[AXIS_W])
                add_run(to, from, length);
        }
}

static void scatter_sample(const scatter_plan *plan, const convolution *conv, int64_t sample,
                           const real *filters, real *sums, real *staged)
{
    const images *y = &conv->y;
    const conv_axis *a = conv->axis;
    real *products = staged + PIXELS * plan->y_pitch;
    block_product p = {
        .columns = round_up(conv_taps(conv) * plan->block, LANES),
        .a_row = plan->y_pitch,
        .a_step = 1,
        .b_step = plan->columns,
        .c = products,
        .c_row = plan->columns,
        .alpha = 1,
    };
    for (int64_t first = 0; first < plan->y_pixels && !interrupted(); first += PIXELS) {
        int64_t at[PIXELS][SPATIAL_AXES];
        p.rows = min64(plan->y_pixels - first, PIXELS);
        for (int64_t done = 0, run; done < p.rows; done += run) {
            int64_t t = first + done;
            const int64_t w = next_digit(&t, a[AXIS_W].out), h = next_digit(&t, a[AXIS_H].out);
            run = min64(a[AXIS_W].out - w, p.rows - done);
            KERNEL(pack_matrix)(staged + done * p.a_row, p.a_row,
                                (real *)y->data + sample * y->sample + t * y->axis[AXIS_T] +
                                    h * y->axis[AXIS_H] + w * y->axis[AXIS_W],
                                y->axis[AXIS_W], y->channel, run, conv->outputs);
            for (int64_t i = 0; i < run; i++)
                memcpy(at[done + i], (int64_t[]){t, h, w + i}, sizeof *at);
        }
        for (int64_t k = 0; k < conv->outputs; k += BLOCK_DEPTH) {
            p.depth = min64(conv->outputs - k, BLOCK_DEPTH);
            p.a = staged + k;
            p.b = filters + k * p.b_step;
            p.beta = k > 0;
            KERNEL(multiply_block)(&p);
        }
        for (int64_t i = 0; i < p.rows; i++)
            add_pixel(plan, sums, products + i * p.c_row, at[i]);
    }
}

static int64_t sum_elements(const scatter_plan *plan)
{
    return padded_pitch(plan->x_pixels * plan->block + LANES);
}

static void scatter_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const scatter_plan *plan = context;
    const conv_axis *a = plan->conv->axis;
    real *sums = scratch;
    for (int64_t item = begin; item < end; item++) {
        int64_t block = item;
        const int64_t sample = next_digit(&block, plan->conv->batch);
        const convolution conv = group_of(plan->conv, block / plan->blocks);
        const range channels = part_of(conv.inputs, plan->block, block % plan->blocks);
        real bias[MOST_VECTORS * LANES] = {0};
        for (int64_t i = 0; conv.bias.data && i < channels.count; i++)
            bias[i] = ((const real *)conv.bias.data)[(channels.first + i) * conv.bias.channel];
        for (int64_t i = 0; i < plan->x_pixels; i++)
            for (int64_t j = 0; j < plan->block; j += LANES)
                vstore(sums + i * plan->block + j, vload(bias + j));
        scatter_sample(plan, &conv, sample, plan->packed + block * conv.outputs * plan->columns,
                       sums, sums + sum_elements(plan));

        const images *x = &conv.x;
        real *first = (real *)x->data + sample * x->sample + channels.first * x->channel;
        for (int64_t t = 0; t < a[AXIS_T].in; t++)
            for (int64_t h = 0; h < a[AXIS_H].in; h++)
                KERNEL(unpack_matrix)(first + t * x->axis[AXIS_T] + h * x->axis[AXIS_H],
                                      x->axis[AXIS_W], x->channel,
                                      sums + (t * a[AXIS_H].in + h) * a[AXIS_W].in * plan->block,
                                      plan->block, a[AXIS_W].in, channels.count);
    }
}

cost KERNEL(scatter_cost)(const convolution *conv)
{
    if (conv->accumulate || conv_taps(conv) == 0)
        return UNABLE;
    const scatter_plan plan = plan_scatter(conv);
    const double blocks = (double)(conv->groups * plan.blocks),
                 items = blocks * (double)conv->batch;
    const double pixels = items * (double)plan.y_pixels, outputs = (double)conv->outputs;
    const double vectors = (double)ceil_div(conv_taps(conv) * plan.block, LANES);
    const conv_axis *width = &conv->axis[AXIS_W];
    const double rows = (double)(conv_taps(conv) / width->kernel);
    const double each = (double)ceil_div(plan.block, LANES),
                 sums = each * items * (double)plan.x_pixels;
    return (cost){{
        {fmax(pixels, 4 * items) * vectors * outputs, 0.52},
        {pixels * (width->dilation > 1 ? each * (double)conv_taps(conv) : vectors), 2.7},
        {pixels * rows, 16},
        {pixels * ceil(outputs / LANES), 6.3},
        {pixels, 28},
        {sums, 8.5},
        {conv->x.channel == 1 ? 0 : sums, 1.9},
        {each * blocks * outputs * (double)conv_taps(conv), 15},
        {items, 310},
        {1, 5600},
    }};
}

thnn_status KERNEL(scatter_backward_data)(const convolution *conv)
{
    scatter_plan plan = plan_scatter(conv);
    const int64_t blocks = conv->groups * plan.blocks;
    SCRATCH_SCOPE;
    team t;
    TAKE_SCRATCH(plan.packed, capped_product(blocks * conv->outputs, plan.columns));
    const int64_t elements =
        sum_elements(&plan) + capped_product(PIXELS, plan.y_pitch + plan.columns);
    TRY(team_form(&t, workers_for(cycles_of(KERNEL(scatter_cost)(conv))),
                  capped_product(elements, sizeof(real))));
    team_run(&t, blocks * conv->outputs, pack_task, &plan);
    t.on_demand = true;
    team_run(&t, blocks * conv->batch, scatter_task, &plan);
    return THNN_OK;
}
