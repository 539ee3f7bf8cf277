#include "kernels/convolution/spread.h"

#include "core/parallel.h"
#include "kernels/convolution/grid.h"
#include "kernels/convolution/planes.h"
#include "kernels/gemm/block.h"

/* An item of work is a patch of x in a block of one group's channels. */
typedef struct {
    const convolution *conv;
    patch_grid grid;
    int64_t blocks, block; /* in a group, and the most channels in one */
    real *packed;          /* [group][block][slot][output][column tap][channel] */
    int64_t packed_pitch;  /* from an output to the next */
    int64_t pixel_pitch;   /* of y, which is staged as [column][row][output] */
    int64_t staged_elements;
} spread_plan;

static int64_t most_taps(const conv_axis *axis) { return ceil_div(axis->kernel, axis->stride); }

/* The taps that meet one row of x get neighbouring slots, in the order of their rows of y. */
static int64_t slot_of(const conv_axis *axis, int64_t tap)
{
    return (tap % axis->stride + 1) * most_taps(axis) - 1 - tap / axis->stride;
}

static int64_t slot_count(const conv_axis *axis)
{
    return min64(axis->stride, axis->kernel) * most_taps(axis);
}

/* The outputs that read any of these inputs. */
static range readers(const conv_axis *axis, range inputs)
{
    const int64_t first = ceil_div(inputs.first + axis->pad - axis->kernel + 1, axis->stride);
    const int64_t end = floor_div(inputs.first + inputs.count - 1 + axis->pad, axis->stride) + 1;
    return (range){max64(first, 0), max64(min64(end, axis->out) - max64(first, 0), 0)};
}

static int64_t most_readers(const conv_axis *axis, int64_t inputs)
{
    return min64(ceil_div(inputs + axis->kernel - 1, axis->stride), axis->out);
}

static int64_t weights_per_channel(const convolution *conv)
{
    return conv->outputs * conv_taps(conv);
}

/* The order of additions follows from the blocks and the columns, so both depend on the shape
 * alone. Frames and rows may be cut in any way. */
static spread_plan plan_spreading(const convolution *conv)
{
    const conv_axis *height = &conv->axis[AXIS_H], *width = &conv->axis[AXIS_W];
    spread_plan plan = {.conv = conv};
    const int64_t vectors = ceil_div(conv->inputs, LANES);
    plan.blocks = ceil_div(vectors, max64(BLOCK_ELEMENTS / weights_per_channel(conv) / LANES, 1));
    plan.block = share(conv->inputs, LANES, plan.blocks, 0).count;
    plan.packed_pitch = round_up(width->kernel * plan.block, LANES);

    const int64_t staged_pixels = BLOCK_ELEMENTS / 3 / conv->outputs;
    const int64_t area = clamp64(staged_pixels * height->stride * width->stride, 256, 4096);
    const box whole = {conv_frames(conv), height->in, width->in};
    plan.grid = cut_into_patches(whole, area, 4, LANES);
    return plan;
}

/* From each tap of a filter to the next, if they are evenly spaced. */
static int64_t tap_step(const convolution *conv)
{
    return conv->w.axis[conv->axis[AXIS_W].kernel > 1 ? AXIS_W : AXIS_H];
}

static bool is_able(const convolution *conv)
{
    for (int i = AXIS_H; i <= AXIS_W; i++)
        if (conv->axis[i].dilation != 1 || conv->axis[i].stride > 2 * conv->axis[i].kernel)
            return false;
    const bool even = conv->axis[AXIS_H].kernel == 1 ||
                      conv->w.axis[AXIS_H] == conv->axis[AXIS_W].kernel * tap_step(conv);
    return even && is_pointwise(&conv->axis[AXIS_T]) && !conv->accumulate &&
           conv_pixels(conv) > 0 &&
           weights_per_channel(conv) * min64(conv->inputs, LANES) <= 2 * BLOCK_ELEMENTS;
}

static double transposed_vectors(int64_t rows, int64_t columns)
{
    return (double)round_up(rows, LANES) * (double)ceil_div(columns, LANES);
}

cost KERNEL(spread_cost)(const convolution *conv)
{
    if (!is_able(conv))
        return (cost){{{INFINITY, 1}}};
    const spread_plan plan = plan_spreading(conv);
    const conv_axis *height = &conv->axis[AXIS_H], *width = &conv->axis[AXIS_W];
    const double groups = (double)conv->groups, blocks = (double)plan.blocks;
    const double frames = groups * (double)conv_frames(conv);
    const double y_rows = frames * (double)height->out, x_rows = frames * (double)height->in;
    const double pixels = blocks * (double)width->out; /* of a row, once for each block */
    const double vectors = pixels * (double)(plan.packed_pitch / LANES);
    const double broadcasts = pixels * (double)ceil_div(plan.packed_pitch, TILE_COLUMNS);
    const double depth = y_rows * (double)(height->kernel * conv->outputs);
    const double transposed = y_rows * blocks * transposed_vectors(width->out, conv->outputs) +
                              x_rows * transposed_vectors(width->in, conv->inputs);
    const double packed = (double)conv->outputs * transposed_vectors(conv_taps(conv), conv->inputs);
    return (cost){{
        {depth * vectors, 0.6},
        {depth * broadcasts, 0.4},
        {x_rows * vectors, 9},
        {transposed, 22},
        {groups * packed, 7},
    }};
}

static real *packed_slot(const spread_plan *plan, int64_t block, int64_t slot)
{
    const int64_t slots = slot_count(&plan->conv->axis[AXIS_H]);
    return plan->packed + (block * slots + slot) * plan->conv->outputs * plan->packed_pitch;
}

/* An item is an output's filter for one block. Blocks are numbered across groups. */
static void pack_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const spread_plan *plan = context;
    const convolution *conv = plan->conv;
    const conv_axis *height = &conv->axis[AXIS_H];
    const filters *w = &conv->w;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item;
        const int64_t part = next_digit(&group, plan->blocks);
        const int64_t output = next_digit(&group, conv->outputs);
        const range channels = share(conv->inputs, LANES, plan->blocks, part);
        const planes copy = {
            .channels = conv_taps(conv),
            .rows = 1,
            .columns = channels.count,
            .dense_channel = channels.count,
            .channel = tap_step(conv),
            .column = w->input,
        };
        const real *filter = (const real *)w->data + group * w->group + output * w->output +
                             channels.first * w->input;
        KERNEL(gather_planes)(scratch, &copy, filter, (range){0, 1}, (range){0, channels.count});

        const int64_t length = conv->axis[AXIS_W].kernel * channels.count;
        for (int64_t tap = 0; tap < height->kernel; tap++) {
            const real *from = (const real *)scratch + tap * length;
            real *to = packed_slot(plan, group * plan->blocks + part, slot_of(height, tap)) +
                       output * plan->packed_pitch;
            for (int64_t i = 0; i < length; i += LANES)
                vstore(to + i, vload_upto(from + i, length - i));
        }
    }
}

/* To the copying of planes, the pixels of a row are channels here, and the channels are columns. */
static planes with_channels_last(const images *side, int64_t rows, int64_t pixels, int64_t channels,
                                 int64_t pixel_pitch)
{
    return (planes){
        .channels = pixels,
        .rows = rows,
        .columns = channels,
        .dense_channel = pixel_pitch,
        .dense_row = channels,
        .channel = side->axis[AXIS_W],
        .row = side->axis[AXIS_H],
        .column = side->channel,
    };
}

static real *pixel_at(const convolution *conv, const images *side, int64_t frame, int64_t channel,
                      int64_t row, int64_t column)
{
    const int64_t moment = next_digit(&frame, conv->axis[AXIS_T].in);
    return (real *)side->data + frame * side->sample + channel * side->channel +
           moment * side->axis[AXIS_T] + row * side->axis[AXIS_H] + column * side->axis[AXIS_W];
}

static void start_from_bias(real *sums, const convolution *conv, int64_t group, range channels,
                            int64_t pixels)
{
    const real *bias = conv->bias.data;
    if (!bias) {
        memset(sums, 0, (size_t)(pixels * channels.count) * sizeof *sums);
        return;
    }
    for (int64_t i = 0; i < channels.count; i++)
        sums[i] = bias[group * conv->bias.group + (channels.first + i) * conv->bias.channel];
    for (int64_t done = 1; done < pixels; done *= 2)
        memcpy(sums + done * channels.count, sums,
               (size_t)(min64(done, pixels - done) * channels.count) * sizeof *sums);
}

static void spread_frame(const spread_plan *plan, int64_t block, int64_t frame, const patch *at,
                         real *staged)
{
    const convolution *conv = plan->conv;
    const conv_axis *height = &conv->axis[AXIS_H], *width = &conv->axis[AXIS_W];
    const int64_t group = block / plan->blocks;
    const range channels = share(conv->inputs, LANES, plan->blocks, block % plan->blocks);
    const range rows = readers(height, at->rows), columns = readers(width, at->columns);
    const planes in =
        with_channels_last(&conv->y, rows.count, columns.count, conv->outputs, plan->pixel_pitch);
    if (rows.count && columns.count)
        KERNEL(gather_planes)(
            staged, &in,
            pixel_at(conv, &conv->y, frame, group * conv->outputs, rows.first, columns.first),
            (range){0, rows.count}, (range){0, conv->outputs});

    /* The sums have a margin on each side, for the taps that fall outside the patch. */
    real *sums = staged + plan->staged_elements;
    const int64_t margin = width->kernel - 1;
    const int64_t first = columns.first * width->stride - width->pad - at->columns.first + margin;
    const planes out =
        with_channels_last(&conv->x, 1, at->columns.count, channels.count, channels.count);
    block_product p = {
        .rows = columns.count,
        .columns = width->kernel * channels.count,
        .a_row = plan->pixel_pitch,
        .a_step = 1,
        .b_step = plan->packed_pitch,
        .c_row = width->stride * channels.count,
        .alpha = 1,
        .beta = 1,
    };
    for (int64_t row = at->rows.first; row < at->rows.first + at->rows.count; row++) {
        start_from_bias(sums, conv, group, channels, at->columns.count + 2 * margin);
        const range met = readers(height, (range){row, 1});
        if (met.count && columns.count) {
            const int64_t tap = row + height->pad - met.first * height->stride;
            p.depth = met.count * conv->outputs;
            p.a = staged + (met.first - rows.first) * conv->outputs;
            p.b = packed_slot(plan, block, slot_of(height, tap));
            p.c = sums + first * channels.count;
            KERNEL(multiply_block)(&p);
        }
        KERNEL(scatter_planes)(sums + margin * channels.count, &out,
                               pixel_at(conv, &conv->x, frame,
                                        group * conv->inputs + channels.first, row,
                                        at->columns.first));
    }
}

static void spread_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const spread_plan *plan = context;
    for (int64_t item = begin; item < end; item++) {
        int64_t block = item;
        const patch at = patch_at(&plan->grid, next_digit(&block, patch_count(&plan->grid)));
        for (int64_t i = 0; i < at.frames.count; i++)
            spread_frame(plan, block, at.frames.first + i, &at, scratch);
    }
}

thnn_status KERNEL(spread_backward_data)(const convolution *conv)
{
    const conv_axis *height = &conv->axis[AXIS_H], *width = &conv->axis[AXIS_W];
    spread_plan plan = plan_spreading(conv);
    const int64_t blocks = conv->groups * plan.blocks;
    const int workers = workers_for(product_cycles(conv_multiplications(conv)));
    refine_rows(&plan.grid, parts_to_balance(blocks * patch_count(&plan.grid), workers));

    const patch largest = patch_at(&plan.grid, 0);
    plan.pixel_pitch = padded_pitch(most_readers(height, largest.rows.count) * conv->outputs);
    plan.staged_elements = most_readers(width, largest.columns.count) * plan.pixel_pitch;
    const int64_t sums = (largest.columns.count + 2 * width->kernel) * plan.block + LANES;

    SCRATCH_SCOPE;
    team t;
    TAKE_SCRATCH(plan.packed, blocks * slot_count(height) * conv->outputs * plan.packed_pitch);
    const int64_t elements = max64(plan.staged_elements + sums, conv_taps(conv) * plan.block);
    TRY(team_form(&t, workers, elements * (int64_t)sizeof(real)));
    team_run(&t, blocks * conv->outputs, pack_task, &plan);
    t.on_demand = true;
    team_run(&t, blocks * patch_count(&plan.grid), spread_task, &plan);
    return THNN_OK;
}
