#include "core/parallel.h"
#include "kernels/streams.h"

static bool only_copies(const streams *s) { return s->formula == &KERNEL(identity_formula); }

/* The formula's values for a block of at most BLOCK elements, side by side. */
static const real *evaluate(const streams *s, map_block *block, real *buffer)
{
    if (only_copies(s) && block->rows == 1 && !block->repeats[0])
        return block->data[0];
    use_buffer(block, s->count, buffer);
    s->formula->apply(block, s->settings);
    return buffer;
}

static real sum_block(const real *x, int64_t n)
{
    vec sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        UNROLL
        for (int j = 0; j < 4; j++)
            sums[j] += vload(x + i + j * LANES);
    }
    for (; i < n; i += LANES)
        sums[0] += vload_upto(x + i, n - i);
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static double sum_range(const streams *s, real *const *data, int64_t begin, int64_t end)
{
    _Alignas(CACHE_LINE) real buffers[MAX_STREAMS][BLOCK];
    cursor at[MAP_MAX_INPUTS];
    for (int i = 0; i < s->count; i++)
        cursor_seek(&at[i], &s->axes[i], begin);

    double sum = 0;
    for (map_block block = {0}; begin < end; begin += block.rows * block.length) {
        size_block(&block, s, at, min64(end - begin, BLOCK));
        for (int i = 0; i < s->count; i++)
            read_block(&block, i, &at[i], data[i], buffers[i]);
        sum += sum_block(evaluate(s, &block, buffers[s->count]), block.rows * block.length);
    }
    return sum;
}

typedef struct {
    streams streams;
    int64_t chunk;
    double *sums;
} sum_job;

static void sum_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const sum_job *job = context;
    const streams *s = &job->streams;
    for (int64_t i = begin; i < end; i++)
        job->sums[i] =
            sum_range(s, s->data, i * job->chunk, min64((i + 1) * job->chunk, s->elements));
}

double KERNEL(map_sum)(const expression *e)
{
    enum { MAX_CHUNKS = 512 };
    double sums[MAX_CHUNKS];
    sum_job job;
    open_streams(&job.streams, e, e->inputs, formula_of(e)->inputs);
    /* Chunks depend on the count alone, so that any number of threads adds in the same order. */
    job.chunk = max64(round_up(ceil_div(job.streams.elements, MAX_CHUNKS), BLOCK), 4 * BLOCK);
    job.sums = sums;
    const int64_t chunks = ceil_div(job.streams.elements, job.chunk);
    parallel_for(chunks, (double)job.chunk * cycles_per_element(&job.streams), sum_task, &job);

    double sum = 0;
    for (int64_t i = 0; i < chunks; i++)
        sum += sums[i];
    return sum;
}

typedef struct {
    streams streams; /* of channel 0 */
    int64_t channel_stride[MAP_MAX_INPUTS];
    real *sums;
    layout sum_axes;
    double scale;
} channel_job;

static void add_to_channel(const channel_job *job, int64_t channel, double sum)
{
    cursor at;
    cursor_seek(&at, &job->sum_axes, channel);
    job->sums[at.offset] += (real)(job->scale * sum);
}

static void each_channel_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const channel_job *job = context;
    const streams *s = &job->streams;
    for (int64_t channel = begin; channel < end; channel++) {
        real *data[MAP_MAX_INPUTS];
        for (int i = 0; i < s->count; i++)
            data[i] = s->data[i] + channel * job->channel_stride[i];
        add_to_channel(job, channel, sum_range(s, data, 0, s->elements));
    }
}

enum { ROWS_AT_A_TIME = 8 };

static void add_rows(real *sums, const real *x, int64_t rows, int64_t step, int64_t n)
{
    for (int64_t j = 0; j < n; j += LANES) {
        vec sum = vzero();
        for (int64_t row = 0; row < rows; row++) {
            __builtin_prefetch(x + (row + rows) * step + j);
            sum += vload_upto(x + row * step + j, n - j);
        }
        vstore(sums + j, vload(sums + j) + sum);
    }
}

/* For channels that lie side by side: adds up rows of n of them, from `first` on. */
static void sum_rows(const channel_job *job, int64_t first, int64_t n)
{
    enum { ROWS_IN_LOW_PRECISION = 128 };
    const streams *s = &job->streams;
    _Alignas(CACHE_LINE) real buffer[BLOCK], partial[BLOCK];
    const bool narrow = only_copies(s) && abs64(s->axes[0].stride[0]) <= 4 * LANES;
    map_block block = {.length = n};
    double totals[BLOCK];
    memset(totals, 0, (size_t)n * sizeof *totals);
    cursor at[MAP_MAX_INPUTS];
    for (int i = 0; i < s->count; i++)
        cursor_seek(&at[i], &s->axes[i], 0);

    for (int64_t left = s->elements; left > 0; left -= ROWS_IN_LOW_PRECISION) {
        memset(partial, 0, (size_t)round_up(n, LANES) * sizeof *partial);
        for (int64_t wanted = min64(left, ROWS_IN_LOW_PRECISION); wanted > 0;
             wanted -= block.rows) {
            block.rows = min64(wanted, (narrow ? 4 : 1) * ROWS_AT_A_TIME);
            for (int i = 0; i < s->count; i++)
                block.rows = min64(block.rows, cursor_run(&at[i]));
            for (int i = 0; i < s->count; i++) {
                block.data[i] = s->data[i] + at[i].offset + first;
                block.row_step[i] = cursor_step(&at[i]);
                cursor_advance(&at[i], block.rows);
            }
            if (only_copies(s))
                add_rows(partial, block.data[0], block.rows, block.row_step[0], n);
            else
                add_rows(partial, evaluate(s, &block, buffer), block.rows, n, n);
        }
        for (int64_t j = 0; j < n; j++)
            totals[j] += partial[j];
    }
    for (int64_t j = 0; j < n; j++)
        add_to_channel(job, first + j, totals[j]);
}

static void row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const channel_job *job = context;
    const int64_t widest = only_copies(&job->streams) ? BLOCK : BLOCK / ROWS_AT_A_TIME;
    for (int64_t first = begin; first < end; first += widest)
        sum_rows(job, first, min64(end - first, widest));
}

void KERNEL(map_sum_channels)(thnn_inout sums, const expression *e, int axis, double scale)
{
    if (count_of(e->inputs[0]) == 0)
        return;
    const int inputs = formula_of(e)->inputs;
    channel_job job;
    job.sums = sums->data;
    job.scale = scale;
    layout_of(&job.sum_axes, sums);

    thnn_tensor slices[MAP_MAX_INPUTS];
    thnn_in tensors[MAP_MAX_INPUTS] = {slices};
    bool side_by_side = true;
    for (int i = 0; i < inputs; i++) {
        slices[i] = *e->inputs[i];
        tensors[i] = &slices[i];
        job.channel_stride[i] = slices[i].stride[axis];
        side_by_side &= job.channel_stride[i] == 1;
        view_remove_axis(&slices[i], axis);
    }
    open_streams(&job.streams, e, tensors, inputs);
    const double each = side_by_side ? (double)job.streams.formula->cycles / LANES
                                     : cycles_per_element(&job.streams);
    parallel_for(e->inputs[0]->size[axis], each * (double)job.streams.elements,
                 side_by_side ? row_task : each_channel_task, &job);
}
