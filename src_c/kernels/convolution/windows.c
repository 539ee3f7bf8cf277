#include "kernels/convolution/windows.h"

#include "core/parallel.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/pack.h"
#include "kernels/strided.h"

enum { RUN = 40 * TILE_ROWS, MOST_OUTPUTS = 1024 }; /* the rows and columns of a product */

typedef struct {
    const convolution *conv;
    int64_t depth, run, runs;
    int64_t pitch; /* of a padded row */
    int64_t windows[BLOCK_DEPTH], weights[BLOCK_DEPTH];
} job;

static int64_t padded_rows(const convolution *conv)
{
    return conv->axis[AXIS_T].kernel * conv->axis[AXIS_H].kernel * conv->inputs;
}

/* The input that these columns of one row read, as [time tap][row tap][channel][column]. */
static void stage_rows(real *to, const job *j, int64_t sample, int64_t moment, int64_t row,
                       range columns)
{
    const convolution *conv = j->conv;
    const conv_axis *axis = conv->axis;
    const int64_t left = columns.first * axis[AXIS_W].stride - axis[AXIS_W].pad;
    const int64_t begin = clamp64(-left, 0, j->pitch);
    const int64_t end = clamp64(axis[AXIS_W].in - left, begin, j->pitch);
    for (int64_t index = 0; index < padded_rows(conv); index++, to += j->pitch) {
        int64_t tap = index;
        const int64_t channel = next_digit(&tap, conv->inputs);
        const int64_t h = source_of(&axis[AXIS_H], row, next_digit(&tap, axis[AXIS_H].kernel));
        const int64_t t = source_of(&axis[AXIS_T], moment, tap);
        const bool inside = h >= 0 && h < axis[AXIS_H].in && t >= 0 && t < axis[AXIS_T].in;
        const int64_t filled = inside ? end : begin;
        memset(to, 0, (size_t)begin * sizeof(real));
        memset(to + filled, 0, (size_t)(j->pitch - filled) * sizeof(real));
        if (filled == begin)
            continue;
        const images *x = &conv->x;
        const real *from = (real *)x->data + sample * x->sample + channel * x->channel +
                           t * x->axis[AXIS_T] + h * x->axis[AXIS_H];
        gather_run(to + begin, from + (left + begin) * x->axis[AXIS_W], x->axis[AXIS_W],
                   end - begin);
    }
}

static matrices run_of(const images *y, int64_t sample, int64_t moment, int64_t row, int64_t column)
{
    const int64_t offset = sample * y->sample + moment * y->axis[AXIS_T] + row * y->axis[AXIS_H] +
                           column * y->axis[AXIS_W];
    return (matrices){y->data ? (real *)y->data + offset : NULL, 0, y->axis[AXIS_W], y->channel};
}

/* An item is a run of a row. */
static void windows_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const job *j = context;
    const convolution *conv = j->conv;
    const conv_axis *axis = conv->axis;
    gemm_problem g = {.bias = {(void *)conv->bias.data, 0, 0, conv->bias.channel},
                      .ramp = conv->ramp};
    const matrices own = {(real *)scratch + padded_rows(conv) * j->pitch, 0, conv->outputs, 1};
    for (int64_t item = begin; item < end; item++) {
        int64_t sample = item;
        const range pixels = part_of(axis[AXIS_W].out, j->run, next_digit(&sample, j->runs));
        const int64_t row = next_digit(&sample, axis[AXIS_H].out);
        const int64_t moment = next_digit(&sample, axis[AXIS_T].out);
        stage_rows(scratch, j, sample, moment, row, pixels);
        const matrices y = run_of(&conv->y, sample, moment, row, pixels.first);
        g.c = y.column == 1 ? y : own;
        g.residual = run_of(&conv->residual, sample, moment, row, pixels.first);
        const block_product p = {
            .rows = pixels.count,
            .columns = conv->outputs,
            .depth = j->depth,
            .a = scratch,
            .a_row = axis[AXIS_W].stride,
            .a_offsets = j->windows,
            .b = conv->w.data,
            .b_panel = conv->w.output,
            .b_offsets = j->weights,
            .c = g.c.data,
            .c_row = g.c.row,
            .alpha = 1,
        };
        KERNEL(multiply_and_finish)(p, &g, 0, (range){0, p.rows}, (range){0, p.columns});
        if (y.column != 1)
            KERNEL(unpack_matrix)(y.data, y.row, y.column, p.c, p.c_row, p.rows, p.columns);
    }
}

static int64_t span_of(const conv_axis *across, int64_t pixels)
{
    return (pixels - 1) * across->stride + (across->kernel - 1) * across->dilation + 1;
}

cost KERNEL(windows_cost)(const convolution *conv)
{
    const conv_axis *across = &conv->axis[AXIS_W];
    const int64_t depth = conv_taps(conv) * conv->inputs, run = min64(across->out, RUN);
    if (conv->groups > 1 || conv->outputs > MOST_OUTPUTS || conv->inputs > LANES ||
        depth > BLOCK_DEPTH || padded_rows(conv) * span_of(across, run) > BLOCK_ELEMENTS)
        return UNABLE;
    const double pixels = (double)conv_pixels(conv), runs = pixels / (double)run;
    const double vectors = (double)ceil_div(conv->outputs, LANES) + narrow_tiles(conv->outputs) / 2;
    const double rows = runs * (double)padded_rows(conv);
    return (cost){{
        {fmax(pixels, 4 * runs) * vectors * (double)(depth + 8), 0.55},
        {rows * (double)span_of(across, run), 0.3},
        {rows, 60},
    }};
}

thnn_status KERNEL(windows_forward)(const convolution *conv)
{
    const conv_axis *across = &conv->axis[AXIS_W];
    job j = {conv, conv_taps(conv) * conv->inputs, .run = even_block(across->out, RUN, 1)};
    j.runs = ceil_div(across->out, j.run);
    j.pitch = span_of(across, j.run);
    for (int64_t k = 0; k < j.depth; k++) {
        int64_t tap = k;
        const int64_t channel = next_digit(&tap, conv->inputs);
        const int64_t column = next_digit(&tap, across->kernel) * across->dilation;
        j.windows[k] = (tap * conv->inputs + channel) * j.pitch + column;
        j.weights[k] = k * conv->w.input;
    }
    const int64_t items = conv_pixels(conv) / across->out * j.runs;
    const int64_t elements =
        padded_rows(conv) * j.pitch + (conv->y.channel != 1) * j.run * conv->outputs;
    return parallel_for_with_scratch(items, cycles_of(KERNEL(windows_cost)(conv)) / (double)items,
                                     elements * (int64_t)sizeof(real), windows_task, &j);
}
