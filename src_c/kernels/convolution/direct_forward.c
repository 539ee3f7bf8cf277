#include "kernels/convolution/direct.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"

/* Cycles for each input channel of a group, for the first patch under this layout. */
static double layout_cycles(const convolution *conv, const patch *p, const patch_layout *l)
{
    const double outputs = (double)conv->outputs, copy = 2;
    const double row_vectors = (double)(l->frames * ceil_div(l->frame_pitch, LANES));
    const int64_t planes = conv->axis[AXIS_T].kernel * l->rows.phases * l->columns.phases;
    const double staging = (double)(planes * (p->rows.count + l->rows.halo)) * row_vectors;
    const double storing = KERNEL(lies_in_place)(conv, p, l) ? 0
                                                             : (double)p->rows.count * row_vectors *
                                                                   outputs / (double)conv->inputs;
    const double products = (double)(ceil_div(l->span, LANES) * conv_taps(conv));
    return copy * (staging + storing) + products * fmax(outputs / 2, 1);
}

static patch_layout cheaper_layout(const convolution *conv, const patch *p)
{
    const patch_layout shared = KERNEL(choose_layout)(conv, p, false);
    if (shared.columns.halo == 0)
        return shared;
    const patch_layout apart = KERNEL(choose_layout)(conv, p, true);
    return layout_cycles(conv, p, &shared) < layout_cycles(conv, p, &apart) ? shared : apart;
}

static int64_t result_pitch(const patch_layout *l) { return padded_pitch(l->span + LANES); }

static int64_t item_count(const direct_plan *plan)
{
    return patch_count(&plan->grid) * plan->group_blocks * plan->output_blocks;
}

static void fit_to_grid(direct_plan *plan)
{
    const convolution *conv = &plan->conv;
    const patch first = patch_at(&plan->grid, 0);
    plan->layout = cheaper_layout(conv, &first);
    const int64_t pitch = result_pitch(&plan->layout);
    const int64_t group_elements = plan->chunk * plan->layout.channel_pitch + conv->outputs * pitch;
    const int64_t groups = plan->chunk < conv->inputs ? 1 : GROUPS_ELEMENTS / group_elements;
    plan->group_blocks = ceil_div(conv->groups, max64(groups, 1));
    plan->output_blocks = ceil_div(conv->outputs, max64(BLOCK_ELEMENTS / pitch, TILE_ROWS));
}

/* Cutting the outputs makes several workers stage one patch; cutting the patches makes them all
 * read the same weights. */
static void balance(direct_plan *plan)
{
    const convolution *conv = &plan->conv;
    const int64_t parts = parts_to_balance(item_count(plan), plan->workers);
    if (parts == 1)
        return;
    if (plan->group_blocks * parts <= conv->groups) {
        plan->group_blocks *= parts;
        return;
    }
    if (plan->layout.span / parts >=
        max64(conv->outputs / plan->output_blocks / parts, TILE_COLUMNS)) {
        refine_grid(&plan->grid, parts);
        fit_to_grid(plan);
    }
    const int64_t rest = parts_to_balance(item_count(plan), plan->workers);
    plan->output_blocks = min64(plan->output_blocks * rest, ceil_div(conv->outputs, TILE_ROWS));
}

static int64_t packed_row(const convolution *conv)
{
    return padded_pitch(conv_taps(conv) * round_up(conv->inputs, LANES));
}

/* Where outputs lie side by side, as in the data gradient of a 1 x 1 filter, each step of a sum
 * meets a new cache line. A transposed copy then pays, if enough pixels use it. */
static bool packing_pays(const convolution *conv)
{
    return conv->w.output == 1 && conv->inputs >= 4 * LANES && conv->outputs >= LANES &&
           conv_pixels(conv) >= 8 * LANES;
}

void KERNEL(direct_plan_forward)(direct_plan *plan, const convolution *conv, int threads)
{
    plan->conv = *conv;
    const int64_t taps = conv_taps(conv);
    /* The chunk decides the order of additions, so it follows from the shape alone. */
    plan->chunk = even_block(conv->inputs, BLOCK_DEPTH / taps, 1);

    /* Planes that a channel would need at most, with rows at their stride and columns apart. */
    const conv_axis *height = &conv->axis[AXIS_H];
    const int64_t planes = taps / height->kernel * min64(height->kernel, height->stride);
    const int64_t in_l2 = BLOCK_ELEMENTS / (plan->chunk * planes);
    plan->grid = KERNEL(cut_output)(conv, clamp64(in_l2, TILE_COLUMNS, GROUPS_ELEMENTS / 2));

    const double outputs = (double)conv_pixels(conv) * (double)(conv->groups * conv->outputs);
    const double loads = (double)conv_pixels(conv) * (double)(conv->groups * conv->inputs * taps);
    const double cycles = product_cycles(conv_multiplications(conv) + 4 * (outputs + loads));
    plan->workers = workers_among(threads, cycles);
    fit_to_grid(plan);
    balance(plan);

    plan->packed_elements = packing_pays(conv) * conv->groups * conv->outputs * packed_row(conv);
    const int64_t groups = ceil_div(conv->groups, plan->group_blocks);
    const int64_t rows = groups * ceil_div(conv->outputs, plan->output_blocks);
    plan->staged_elements =
        capped_product(groups * plan->chunk, plan->layout.channel_pitch) + LANES;
    const int64_t elements = plan->staged_elements + rows * result_pitch(&plan->layout);
    plan->scratch_bytes = elements * (int64_t)sizeof(real) + 2 * plan->chunk * taps * 8;
}

cost KERNEL(direct_forward_cost)(const direct_plan *plan)
{
    const convolution *conv = &plan->conv;
    const double groups = (double)conv->groups, patches = (double)patch_count(&plan->grid);
    const double inputs = groups * (double)(conv->inputs * plan->output_blocks),
                 outputs = groups * (double)conv->outputs;
    const double vectors = patches * (double)ceil_div(plan->layout.span, LANES);
    const double tiles = patches * (double)ceil_div(plan->layout.span, TILE_COLUMNS);
    const double depth = (double)(conv->inputs * conv_taps(conv)),
                 chunks = (double)ceil_div(conv->inputs, plan->chunk);
    const double passes = (double)(plan->group_blocks * plan->output_blocks);
    const copy_work in = KERNEL(staging_work)(conv, &plan->grid, &plan->layout),
                    out = KERNEL(storing_work)(conv, &plan->grid, &plan->layout);
    return (cost){{
        {vectors * depth * outputs, 0.6},
        {patches * narrow_tiles(plan->layout.span) * depth * outputs, 0.31},
        {conv->outputs < TILE_ROWS ? tiles * depth * groups * (double)(TILE_ROWS - conv->outputs)
                                   : 0,
         0.51},
        {vectors * outputs * chunks, 2.8},
        {patches * depth * outputs / LANES, 3},
        {inputs * in.rows + outputs * out.rows, 3.1},
        {inputs * in.vectors + outputs * out.vectors, 2.8},
        {inputs * in.transposed_vectors + outputs * out.transposed_vectors, 6.4},
        {inputs * in.elements + outputs * out.elements, 1.5},
        {passes * (chunks * in.planes + out.planes), 79},
        {(double)plan->packed_elements / LANES, 1.4},
        {patches * groups * chunks, 64},
        {1, 5300},
    }};
}

static void list_weight_offsets(int64_t *offsets, const convolution *conv, int64_t channels)
{
    const filters *w = &conv->w;
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t t = 0; t < conv->axis[AXIS_T].kernel; t++)
            for (int64_t h = 0; h < conv->axis[AXIS_H].kernel; h++)
                for (int64_t x = 0; x < conv->axis[AXIS_W].kernel; x++)
                    *offsets++ = channel * w->input + t * w->axis[AXIS_T] + h * w->axis[AXIS_H] +
                                 x * w->axis[AXIS_W];
}

typedef struct {
    real *staged, *results;
    int64_t *weight_offsets, *tap_offsets;
    patch patch;
    patch_layout layout;
} workspace;

static void copy_results(patch_copy *copy, const convolution *conv, const workspace *s,
                         range groups, range outputs)
{
    const int64_t pitch = result_pitch(&s->layout);
    const int64_t together = outputs.count == conv->outputs ? groups.count : 1;
    for (int64_t i = 0; i < groups.count; i += together) {
        const range channels = {(groups.first + i) * conv->outputs + outputs.first,
                                together * outputs.count};
        copy(s->results + i * outputs.count * pitch, pitch, conv, &s->patch, &s->layout, channels);
    }
}

static void convolve_patch(const direct_plan *plan, const workspace *s, range groups, range outputs)
{
    const convolution *conv = &plan->conv;
    const filters *w = &conv->w;
    const int64_t pitch = result_pitch(&s->layout);
    real *in_place = KERNEL(patch_in_place)(conv, &s->patch, &s->layout);
    block_product p = {
        .rows = outputs.count,
        .columns = s->layout.span,
        .a_row = w->output,
        .a_offsets = s->weight_offsets,
        .b_offsets = s->tap_offsets,
        .c_row = in_place ? conv->y.channel : pitch,
        .bias_step = conv->bias.channel,
        .alpha = 1,
        .beta = conv->accumulate,
    };
    if (conv->accumulate && !in_place)
        copy_results(KERNEL(load_patch), conv, s, groups, outputs);

    /* Several groups are taken together only when a chunk holds all of a group's inputs. */
    for (int64_t input = 0; input < conv->inputs; input += plan->chunk, p.beta = 1) {
        const int64_t inputs = min64(plan->chunk, conv->inputs - input);
        const range staged = {groups.first * conv->inputs + input, groups.count * inputs};
        KERNEL(stage_patch)(s->staged, conv, &s->patch, &s->layout, staged);
        p.depth = inputs * conv_taps(conv);
        for (int64_t i = 0; i < groups.count; i++) {
            const int64_t group = groups.first + i, channel = group * conv->outputs + outputs.first;
            p.a = (const real *)w->data + group * w->group + outputs.first * w->output +
                  input * w->input;
            p.b = s->staged + i * inputs * s->layout.channel_pitch;
            p.c = in_place ? in_place + channel * p.c_row : s->results + i * outputs.count * pitch;
            p.bias = input == 0 ? conv->bias.data : NULL;
            if (p.bias)
                p.bias += group * conv->bias.group + outputs.first * conv->bias.channel;
            KERNEL(multiply_block)(&p);
        }
    }
    if (!in_place)
        copy_results(KERNEL(store_patch), conv, s, groups, outputs);
}

static void forward_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const direct_plan *plan = context;
    const convolution *conv = &plan->conv;
    const int64_t depth = plan->chunk * conv_taps(conv);
    workspace s;
    s.staged = scratch;
    s.results = s.staged + plan->staged_elements;
    s.weight_offsets = (int64_t *)((char *)scratch + plan->scratch_bytes) - 2 * depth;
    s.tap_offsets = s.weight_offsets + depth;
    list_weight_offsets(s.weight_offsets, conv, plan->chunk);

    for (int64_t item = begin, current = -1; item < end; item++) {
        int64_t index = item;
        const range outputs =
            share(conv->outputs, 1, plan->output_blocks, next_digit(&index, plan->output_blocks));
        const range groups =
            share(conv->groups, 1, plan->group_blocks, next_digit(&index, plan->group_blocks));
        if (index != current) {
            current = index;
            s.patch = patch_at(&plan->grid, index);
            s.layout = KERNEL(fit_layout)(conv, &s.patch, &plan->layout);
            KERNEL(list_tap_offsets)(s.tap_offsets, conv, &s.layout, plan->chunk);
        }
        convolve_patch(plan, &s, groups, outputs);
    }
}

typedef struct {
    const convolution *conv;
    filters packed;
} packing_job;

/* An item is a vector's worth of outputs of one group. */
static void pack_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const packing_job *job = context;
    const convolution *conv = job->conv;
    const filters *from = &conv->w, *to = &job->packed;
    const int64_t blocks = ceil_div(conv->outputs, LANES);
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item;
        const range outputs = share(conv->outputs, LANES, blocks, next_digit(&group, blocks));
        for (int64_t tap = 0; tap < conv_taps(conv); tap++) {
            const real *source = (const real *)from->data + group * from->group +
                                 outputs.first * from->output + tap_offset(conv, tap);
            real *target = (real *)to->data + group * to->group + outputs.first * to->output;
            KERNEL(pack_matrix)(target + tap * to->axis[AXIS_W], to->output, source, from->output,
                                from->input, outputs.count, conv->inputs);
        }
    }
}

/* Copies the weights as [group][output][tap][input], and makes the convolution use the copy. */
static void pack_weights(convolution *conv, const team *t, real *packed)
{
    const int64_t row = packed_row(conv), tap = round_up(conv->inputs, LANES);
    const int64_t width = conv->axis[AXIS_W].kernel, height = conv->axis[AXIS_H].kernel;
    const packing_job job = {
        conv, {packed, conv->outputs * row, row, 1, {height * width * tap, width * tap, tap}}};
    team_run(t, conv->groups * ceil_div(conv->outputs, LANES), pack_task, &job);
    conv->w = job.packed;
}

void KERNEL(direct_forward)(direct_plan *plan, const team *t, real *packed)
{
    team sized = *t;
    sized.workers = plan->workers;
    sized.on_demand = true;
    if (plan->packed_elements)
        pack_weights(&plan->conv, &sized, packed);
    team_run(&sized, item_count(plan), forward_task, plan);
}
