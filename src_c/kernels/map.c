#include "core/iterator.h"
#include "core/parallel.h"
#include "kernels/formula.h"
#include "kernels/strided.h"

static inline vec identity(vec x) { return x; }
static inline vec affine(vec x, vec factor, vec shift) { return vfma(x, factor, shift); }
static inline vec addition(vec x, vec y) { return x + y; }
static inline vec product(vec x, vec y) { return x * y; }
static inline vec constant(vec value) { return value; }
FORMULA(identity, 1, 0, CHEAP);
FORMULA(affine, 1, 2, CHEAP);
FORMULA(addition, 2, 0, CHEAP);
FORMULA(product, 2, 0, CHEAP);
FORMULA(constant, 0, 1, CHEAP);

enum {
    BLOCK = 4096 / sizeof(real), /* strided operands pass through L1 in blocks this long */
    LONG_RUN = 4 * LANES,        /* dense runs of this length are used where they lie */
    MAX_STREAMS = MAP_MAX_INPUTS + 1,
};

/* An expression's inputs, and then its output if it has one. */
typedef struct {
    const formula *formula;
    const double *settings;
    int count;
    int64_t elements;
    real *data[MAX_STREAMS];
    layout axes[MAX_STREAMS];
} streams;

static const formula *formula_of(const expression *e)
{
    return e->builds[2 * active_isa + REAL_DTYPE];
}

static void open_streams(streams *s, const expression *e, const thnn_in *tensors, int count)
{
    s->formula = formula_of(e);
    s->settings = e->settings;
    s->count = count;
    s->elements = count_of(tensors[0]);
    for (int i = 0; i < count; i++) {
        s->data[i] = tensors[i]->data;
        layout_of(&s->axes[i], tensors[i]);
    }
}

static bool has_long_runs(const layout *l)
{
    return l->stride[0] == 1 && (l->rank == 1 || l->size[0] >= LONG_RUN);
}

static double cycles_per_element(const streams *s)
{
    double cycles = (double)s->formula->cycles / LANES;
    for (int i = 0; i < s->count; i++)
        cycles += has_long_runs(&s->axes[i]) ? 0 : 0.5;
    return cycles;
}

/* How far all streams can go in one step. */
static int64_t step_length(const streams *s, const cursor *at, int64_t n)
{
    for (int i = 0; i < s->count; i++)
        n = min64(n, has_long_runs(&s->axes[i]) ? cursor_run(&at[i]) : BLOCK);
    return n;
}

/* The next n elements as dense memory: their own if they are dense, and else `buffer`. */
static const real *read_next(cursor *at, const real *data, int64_t n, real *buffer)
{
    if (has_long_runs(at->axes)) {
        const real *run = data + at->offset;
        cursor_advance(at, n);
        return run;
    }
    for (int64_t done = 0, run; done < n; done += run) {
        run = min64(n - done, cursor_run(at));
        gather_run(buffer + done, data + at->offset, cursor_step(at), run);
        cursor_advance(at, run);
    }
    return buffer;
}

static void write_next(cursor *at, real *data, int64_t n, const real *values)
{
    for (int64_t done = 0, run; done < n; done += run) {
        run = min64(n - done, cursor_run(at));
        scatter_run(data + at->offset, cursor_step(at), values + done, run);
        cursor_advance(at, run);
    }
}

static void map_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const streams *s = context;
    const int out = s->count - 1;
    _Alignas(CACHE_LINE) real buffers[MAX_STREAMS][BLOCK];
    cursor at[MAX_STREAMS];
    for (int i = 0; i < s->count; i++)
        cursor_seek(&at[i], &s->axes[i], begin);

    for (int64_t n; begin < end; begin += n) {
        n = step_length(s, at, end - begin);
        const void *inputs[MAP_MAX_INPUTS];
        for (int i = 0; i < out; i++)
            inputs[i] = read_next(&at[i], s->data[i], n, buffers[i]);
        if (has_long_runs(&s->axes[out])) {
            s->formula->apply(n, s->data[out] + at[out].offset, inputs, s->settings);
            cursor_advance(&at[out], n);
        } else {
            s->formula->apply(n, buffers[out], inputs, s->settings);
            write_next(&at[out], s->data[out], n, buffers[out]);
        }
    }
}

/* Tensors of one shape may be visited in any order, so follow the memory of the last. Tensors
 * that are all transposed or reversed alike then become dense. */
static void follow_memory(thnn_in *tensors, thnn_tensor *copies, int count)
{
    const thnn_in last = tensors[count - 1];
    if (is_dense(last))
        return;
    for (int i = 0; i < count; i++)
        if (!same_shape(tensors[i], last))
            return;
    const thnn_tensor *leader = last;
    for (int i = 0; i < count; i++) {
        copies[i] = *tensors[i];
        leader = tensors[i] = &copies[i];
    }
    for (int axis = 0; axis < leader->rank; axis++) {
        const int64_t size = leader->size[axis];
        for (int i = 0; i < count && leader->stride[axis] < 0; i++)
            view_slice(&copies[i], axis, size - 1, size, -1);
        for (int at = axis; at > 0 && leader->stride[at - 1] < leader->stride[at]; at--)
            for (int i = 0; i < count; i++)
                view_swap_axes(&copies[i], at - 1, at);
    }
}

void KERNEL(map)(thnn_inout output, const expression *e)
{
    const int inputs = formula_of(e)->inputs;
    thnn_in tensors[MAX_STREAMS];
    thnn_tensor copies[MAX_STREAMS];
    memcpy(tensors, e->inputs, sizeof e->inputs);
    tensors[inputs] = output;
    follow_memory(tensors, copies, inputs + 1);

    streams s;
    open_streams(&s, e, tensors, inputs + 1);
    parallel_for(s.elements, cycles_per_element(&s), map_task, &s);
}

/* The formula's values for n elements, at most BLOCK. */
static const real *evaluate(const streams *s, int64_t n, const void *const *inputs, real *buffer)
{
    if (s->formula == &KERNEL(identity_formula))
        return inputs[0];
    s->formula->apply(n, buffer, inputs, s->settings);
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
    for (int64_t n; begin < end; begin += n) {
        n = step_length(s, at, min64(end - begin, BLOCK));
        const void *inputs[MAP_MAX_INPUTS] = {0};
        for (int i = 0; i < s->count; i++)
            inputs[i] = read_next(&at[i], data[i], n, buffers[i]);
        sum += sum_block(evaluate(s, n, inputs, buffers[s->count]), n);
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

/* For channels that lie side by side: adds up rows of n of them, from `first` on. */
static void sum_rows(const channel_job *job, int64_t first, int64_t n)
{
    enum { ROWS_IN_LOW_PRECISION = 128 };
    const streams *s = &job->streams;
    _Alignas(CACHE_LINE) real buffer[BLOCK], partial[BLOCK];
    double totals[BLOCK];
    memset(totals, 0, (size_t)n * sizeof *totals);
    cursor at[MAP_MAX_INPUTS];
    for (int i = 0; i < s->count; i++)
        cursor_seek(&at[i], &s->axes[i], 0);

    for (int64_t left = s->elements; left > 0; left -= ROWS_IN_LOW_PRECISION) {
        memset(partial, 0, (size_t)round_up(n, LANES) * sizeof *partial);
        for (int64_t row = 0; row < min64(left, ROWS_IN_LOW_PRECISION); row++) {
            const void *inputs[MAP_MAX_INPUTS] = {0};
            for (int i = 0; i < s->count; i++) {
                inputs[i] = s->data[i] + at[i].offset + first;
                cursor_advance(&at[i], 1);
            }
            const real *values = evaluate(s, n, inputs, buffer);
            for (int64_t j = 0; j < n; j += LANES)
                vstore(partial + j, vload(partial + j) + vload_upto(values + j, n - j));
        }
        for (int64_t j = 0; j < n; j++)
            totals[j] += partial[j];
    }
    for (int64_t j = 0; j < n; j++)
        add_to_channel(job, first + j, totals[j]);
}

static void row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    for (int64_t first = begin; first < end; first += BLOCK)
        sum_rows(context, first, min64(end - first, BLOCK));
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
