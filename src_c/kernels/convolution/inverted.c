/* Each worker goes down its own rows in bands, and runs the usual engines on those. Their bits do
 * not depend on where rows are cut. */
#include "kernels/convolution/inverted.h"

#include <stdatomic.h>

#include "core/parallel.h"
#include "kernels/convolution/depthwise/depthwise.h"
#include "kernels/convolution/depthwise/walk.h"
#include "kernels/convolution/packed.h"
#include "kernels/gemm/epilogue.h"

enum {
    FEWEST_PIXELS = 200, /* in a band, or they would not hide the reading of the weights */
    FEWEST_ROWS = 4,     /* for a worker, which expands those beside its own again */
};

typedef struct {
    const inverted_block *block;
    int64_t parts, band;         /* rows of the result */
    int64_t wide_row, wide_rows; /* elements of an expanded row, and how many a band reads */
    _Atomic thnn_status *status;
} job;

static images rows_from(images whole, int64_t sample, int64_t row)
{
    if (whole.data)
        whole.data = (real *)whole.data + sample * whole.sample + row * whole.axis[AXIS_H];
    return whole;
}

static images dense_pixels(real *data, int64_t columns, int64_t channels)
{
    return (images){data, 0, 1, {0, columns * channels, channels}};
}

static thnn_status run_pointwise(convolution conv, int64_t rows, images x, images y,
                                 const void *packed, int64_t elements)
{
    conv.batch = 1;
    conv.axis[AXIS_H].in = conv.axis[AXIS_H].out = rows;
    conv.x = x;
    conv.y = y;
    return KERNEL(convolve_packed)(&conv, PASS_OUTPUT, packed, elements);
}

/* Makes `wide` hold the rows `wanted`. It holds the rows `held`, which start no later. */
static thnn_status expand_rows(const job *j, real *wide, int64_t sample, range held, range wanted)
{
    const inverted_block *b = j->block;
    const int64_t kept = clamp64(held.first + held.count - wanted.first, 0, wanted.count);
    if (kept)
        memmove(wide, wide + (wanted.first - held.first) * j->wide_row,
                (size_t)(kept * j->wide_row) * sizeof(real));
    return run_pointwise(
        b->expand, wanted.count - kept, rows_from(b->expand.x, sample, wanted.first + kept),
        dense_pixels(wide + kept * j->wide_row, b->filter.axis[AXIS_W].in, b->filter.groups),
        b->expansion, b->expansion_elements);
}

static thnn_status run_rows(const job *j, int64_t sample, range rows, real *wide)
{
    const inverted_block *b = j->block;
    const conv_axis down = b->filter.axis[AXIS_H], across = b->filter.axis[AXIS_W];
    const int64_t channels = b->filter.groups, band = even_block(rows.count, j->band, 1);
    convolution filter = b->filter, project = b->project;
    filter.batch = 1;
    filter.y = dense_pixels(wide + j->wide_rows * j->wide_row, across.out, channels);
    range held = {0, 0};
    for (int64_t done = 0; done < rows.count && !interrupted(); done += band) {
        const int64_t first = rows.first + done, count = min64(band, rows.count - done);
        const int64_t top = first * down.stride - down.pad;
        const int64_t end = top + (count - 1) * down.stride + (down.kernel - 1) * down.dilation + 1;
        range read = {clamp64(top, 0, down.in - 1), 0};
        read.count = clamp64(end, read.first + 1, down.in) - read.first;
        filter.x = b->expansion ? dense_pixels(wide, across.in, channels)
                                : rows_from(b->expand.x, sample, read.first);
        if (b->expansion)
            TRY(expand_rows(j, wide, sample, held, read));
        held = read;
        filter.axis[AXIS_H].in = read.count;
        filter.axis[AXIS_H].out = count;
        filter.axis[AXIS_H].pad = read.first - top;
        TRY(KERNEL(depthwise_pass)(&filter, PASS_OUTPUT, 1));
        apply_formula(&filter.ramp, filter.y.data, 1, 0, count * across.out * channels);
        project.residual = rows_from(b->project.residual, sample, first);
        TRY(run_pointwise(project, count, filter.y, rows_from(b->project.y, sample, first),
                          b->projection, b->projection_elements));
    }
    return THNN_OK;
}

/* An item is a worker's share of the rows. */
static void rows_task(const void *context, int64_t part, int64_t last_part, void *scratch)
{
    const job *j = context;
    const int64_t height = j->block->filter.axis[AXIS_H].out,
                  rows = j->block->filter.batch * height;
    const int64_t end = rows * last_part / j->parts;
    for (int64_t begin = rows * part / j->parts, count; begin < end; begin += count) {
        count = min64(height - begin % height, end - begin);
        if (run_rows(j, begin / height, (range){begin % height, count}, scratch) != THNN_OK)
            *j->status = THNN_MEMORY_ERROR;
    }
}

thnn_status KERNEL(convolve_inverted)(const inverted_block *b)
{
    const conv_axis down = b->filter.axis[AXIS_H], across = b->filter.axis[AXIS_W];
    const int64_t channels = b->filter.groups, rows = b->filter.batch * down.out;
    const int workers = workers_for(product_cycles(conv_multiplications(&b->project)));
    _Atomic thnn_status status = THNN_OK;
    job j = {b, 1, down.out, b->expansion ? across.in * channels : 0, 0, &status};

    /* A narrow image's stencils run down its columns, and would add in another order in a band.
     * Without bands, the engines share out the work themselves. */
    const bool banded = across.out >= min64(down.out, STRIP) && rows >= workers * FEWEST_ROWS;
    if (banded) {
        j.parts = workers;
        const int64_t fitting = BLOCK_ELEMENTS / (down.stride * j.wide_row + across.out * channels);
        j.band = min64(max64(fitting, ceil_div(FEWEST_PIXELS, across.out)), down.out);
    }
    j.wide_rows =
        min64((j.band - 1) * down.stride + (down.kernel - 1) * down.dilation + 1, down.in);
    const int64_t elements =
        capped_product(j.wide_rows, j.wide_row) + capped_product(j.band * across.out, channels);

    SCRATCH_SCOPE;
    team t;
    TRY(team_form(&t, (int)j.parts, elements * (int64_t)sizeof(real)));
    team_run(&t, j.parts, rows_task, &j);
    return status;
}
