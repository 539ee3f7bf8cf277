/* The weight gradient sums over pixels: rows of the output's gradient times the staged taps. */
#include "kernels/convolution/direct.h"
#include "kernels/convolution/partials.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"

/* An item of work is a slice of the patches, some groups, and a block of each group's weights. */
typedef struct {
    const convolution *conv;
    patch_grid grid;
    patch_layout layout;
    bool dot; /* whether pixels run along the lanes; else the taps do, after a transposition */
    int64_t group_blocks, input_blocks, output_blocks;
    partial_sums sums;
    int64_t staged_elements, gradient_elements, packed_pitch, packed_elements, carried_elements;
} weight_plan;

static int64_t weight_blocks(const weight_plan *plan)
{
    return plan->group_blocks * plan->input_blocks * plan->output_blocks;
}

/* All that decides the order of additions. It follows from the shape alone. */
static void choose_blocks(weight_plan *plan, const convolution *conv)
{
    const int64_t taps = conv_taps(conv), depth = conv->inputs * taps;
    /* A dot product loads more and ends by summing its lanes. A transposition is shared by all
     * outputs, but the taps may not fill their last vector. */
    const double pixels = (double)min64(conv_pixels(conv), DOT_DEPTH);
    const double fill = (double)round_up(depth, LANES) / (double)depth;
    plan->dot = 1.08 + 5 * LANES / pixels < fill * (1 + 8 / (double)conv->outputs);

    plan->grid = KERNEL(cut_output)(conv, plan->dot ? DOT_DEPTH : BLOCK_DEPTH);
    const patch first = patch_at(&plan->grid, 0);
    plan->layout = KERNEL(choose_layout)(conv, &first, true);
    const patch_layout *l = &plan->layout;

    const int64_t swept = plan->dot ? l->channel_pitch : capped_product(taps, l->span);
    plan->input_blocks = ceil_div(conv->inputs, max64(BLOCK_ELEMENTS * 2 / 3 / swept, 1));
    plan->output_blocks = ceil_div(conv->outputs, max64(BLOCK_ELEMENTS / l->span, TILE_ROWS));
    const int64_t group_elements =
        capped_product(conv->inputs, l->channel_pitch) + conv->outputs * l->span;
    const bool whole = plan->input_blocks * plan->output_blocks == 1;
    plan->group_blocks = ceil_div(conv->groups, max64(whole * GROUPS_ELEMENTS / group_elements, 1));
}

static void accumulate_patch(const weight_plan *plan, block_product p, const patch *at,
                             range groups, range inputs, range outputs, real *scratch)
{
    const convolution *conv = plan->conv;
    const patch_layout l = KERNEL(fit_layout)(conv, at, &plan->layout);
    real *staged = scratch, *gradients = staged + plan->staged_elements;
    real *packed = gradients + plan->gradient_elements;
    int64_t *offsets = (int64_t *)(packed + plan->packed_elements);
    KERNEL(list_tap_offsets)(offsets, conv, &l, inputs.count);

    /* Several groups are taken together only when they are whole. */
    const range channels = {groups.first * conv->outputs + outputs.first,
                            groups.count * outputs.count};
    p.a = KERNEL(patch_in_place)(conv, at, &l);
    p.a_row = p.a ? conv->y.channel : padded_pitch(l.span);
    if (p.a) {
        p.a += channels.first * p.a_row;
    } else {
        KERNEL(load_patch)(gradients, p.a_row, conv, at, &l, channels);
        p.a = gradients;
    }
    KERNEL(stage_patch)(
        staged, conv, at, &l,
        (range){groups.first * conv->inputs + inputs.first, groups.count * inputs.count});

    p.depth = l.span;
    for (int64_t i = 0; i < groups.count; i++) {
        if (plan->dot) {
            p.b = staged;
            p.b_offsets = offsets;
            KERNEL(dot_block)(&p);
        } else {
            KERNEL(pack_columns)(packed, plan->packed_pitch, staged, offsets, p.depth, p.columns);
            p.b = packed;
            p.b_step = plan->packed_pitch;
            KERNEL(multiply_block)(&p);
        }
        staged += inputs.count * l.channel_pitch;
        p.a += outputs.count * p.a_row;
        p.c += outputs.count * p.c_row;
    }
}

static void weight_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const weight_plan *plan = context;
    const convolution *conv = plan->conv;
    const partial_sums *sums = &plan->sums;
    const int64_t taps = conv_taps(conv), depth = conv->inputs * taps;
    for (int64_t item = begin; item < end; item++) {
        int64_t slice = item;
        const range inputs =
            share(conv->inputs, 1, plan->input_blocks, next_digit(&slice, plan->input_blocks));
        const range outputs =
            share(conv->outputs, 1, plan->output_blocks, next_digit(&slice, plan->output_blocks));
        const range groups =
            share(conv->groups, 1, plan->group_blocks, next_digit(&slice, plan->group_blocks));
        const range patches = share(patch_count(&plan->grid), 1, sums->slices, slice);
        const int64_t first_row = groups.first * conv->outputs + outputs.first;
        block_product p = {
            .rows = outputs.count,
            .columns = inputs.count * taps,
            .a_step = 1,
            .c = sums->data + slice * sums->pitch + first_row * depth + inputs.first * taps,
            .c_row = depth,
            .alpha = sums->in_place ? sums->scale : 1,
            .beta = sums->in_place,
        };
        long_sum sum = {p.c, groups.count * p.rows, p.columns, p.c_row, scratch, 0};
        real *rest = sum.carried + plan->carried_elements;
        for (int64_t i = 0; i < patches.count && !interrupted(); i++, p.beta = 1) {
            const patch at = patch_at(&plan->grid, patches.first + i);
            KERNEL(expect_term)(&sum);
            accumulate_patch(plan, p, &at, groups, inputs, outputs, rest);
        }
        KERNEL(settle_sum)(&sum);
    }
}

static int64_t most_slices(const weight_plan *plan)
{
    return min64(patch_count(&plan->grid), conv_pixels(plan->conv) / (DOT_DEPTH / 2));
}

cost KERNEL(direct_weight_cost)(const convolution *conv)
{
    weight_plan plan = {.conv = conv};
    choose_blocks(&plan, conv);
    const double groups = (double)conv->groups, patches = (double)patch_count(&plan.grid);
    const double inputs = groups * (double)(conv->inputs * plan.output_blocks);
    const double outputs = groups * (double)(conv->outputs * plan.input_blocks);
    const double depth = (double)(conv->inputs * conv_taps(conv)),
                 weights = groups * (double)conv->outputs * depth;
    const double vectors = patches * (double)ceil_div(plan.layout.span, LANES);
    const double lanes =
        groups *
        (double)(plan.input_blocks *
                 ceil_div(ceil_div(conv->inputs, plan.input_blocks) * conv_taps(conv), LANES));
    const double steps = plan.dot ? 0 : patches * (double)plan.layout.span * lanes;
    const copy_work in = KERNEL(staging_work)(conv, &plan.grid, &plan.layout),
                    out = KERNEL(storing_work)(conv, &plan.grid, &plan.layout);
    return (cost){{
        {plan.dot ? vectors * weights : 0, 0.3},
        {plan.dot ? vectors * groups * depth * (double)ceil_div(conv->outputs, DOT_ROWS) : 0, 1.2},
        {plan.dot ? patches * weights : 0, 3.3},
        {steps * (double)conv->outputs, 0.56},
        {steps * (double)plan.output_blocks, 0.91},
        {(double)KERNEL(count_slices)(conv, most_slices(&plan), weight_blocks(&plan)) * weights /
             LANES,
         3.4},
        {inputs * in.rows + outputs * out.rows, 3.8},
        {inputs * in.vectors + outputs * out.vectors, 2.3},
        {inputs * in.transposed_vectors + outputs * out.transposed_vectors, 7.4},
        {inputs * in.elements + outputs * out.elements, 2.1},
        {(double)weight_blocks(&plan) * (in.planes + out.planes), 88},
        {patches * groups, 220},
        {1, 6500},
    }};
}

thnn_status KERNEL(direct_backward_weight)(const convolution *conv, double scale)
{
    SCRATCH_SCOPE;
    weight_plan plan = {.conv = conv};
    choose_blocks(&plan, conv);
    TRY(KERNEL(open_partial_sums)(&plan.sums, conv, scale, most_slices(&plan),
                                  weight_blocks(&plan)));

    const double loads = conv_multiplications(conv) / (double)conv->outputs;
    const int workers = workers_for(product_cycles(conv_multiplications(conv) + 4 * loads));
    const int64_t parts = parts_to_balance(plan.sums.slices * weight_blocks(&plan), workers);
    if (plan.group_blocks < conv->groups)
        plan.group_blocks = min64(plan.group_blocks * parts, conv->groups);
    else if (conv->inputs * conv_taps(conv) >= conv->outputs)
        plan.input_blocks = min64(plan.input_blocks * parts, conv->inputs);
    else
        plan.output_blocks = min64(plan.output_blocks * parts, conv->outputs);

    const int64_t groups = ceil_div(conv->groups, plan.group_blocks);
    const int64_t inputs = ceil_div(conv->inputs, plan.input_blocks);
    const int64_t outputs = ceil_div(conv->outputs, plan.output_blocks);
    const int64_t depth = inputs * conv_taps(conv);
    plan.staged_elements = capped_product(groups * inputs, plan.layout.channel_pitch);
    plan.gradient_elements = groups * outputs * padded_pitch(plan.layout.span);
    plan.packed_pitch = padded_pitch(depth);
    plan.packed_elements = plan.dot ? 0 : plan.layout.span * plan.packed_pitch;
    plan.carried_elements = carried_elements(groups * outputs, depth,
                                             ceil_div(patch_count(&plan.grid), plan.sums.slices));
    const int64_t elements = plan.carried_elements + plan.staged_elements + plan.gradient_elements +
                             plan.packed_elements;

    team t;
    TRY(team_form(&t, workers, elements * (int64_t)sizeof(real) + depth * 8));
    t.on_demand = true;
    team_run(&t, plan.sums.slices * weight_blocks(&plan), weight_task, &plan);
    KERNEL(add_partial_sums)(&plan.sums, conv);
    return THNN_OK;
}
