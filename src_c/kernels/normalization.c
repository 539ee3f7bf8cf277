/* Channels are taken in blocks that stay in cache between their sums and their results. */
#include "kernels/normalization.h"

#include "core/parallel.h"
#include "core/view.h"
#include "kernels/tall_blocks.h"

typedef struct {
    block full; /* the last one may have fewer channels */
    int64_t channels;
    bool train, measures;
    double eps, momentum, scale;
    const ramp *ramp;
    const real *x, *dy, *weight, *bias,
        *former_weight; /* in the forward pass, dy is the residual */
    real *result, *running_mean, *running_var, *save_mean, *save_std, *grad_weight, *grad_bias;
} job;

static real *data_of(thnn_in t) { return t ? t->data : NULL; }

/* Blocks depend on the shape alone. `revisited` counts the tensors that are read twice. */
static block plan_blocks(const batch_norm *norm, int revisited)
{
    enum {
        CACHED = 256 * 1024 / sizeof(real),
        WORTH_A_THREAD = 16 * 1024,
        LONG_RUN = 256,
        BLOCKS = 8
    };
    const thnn_in input = norm->input;
    const int64_t channels = input->size[1], pixels = count_axes(input, 2, input->rank);
    const int64_t plane = norm->channels_last ? 1 : pixels, rows = input->size[0] * pixels / plane;
    if (plane == 1 && rows >= TALL_ROWS)
        return (block){rows, channels, even_block(channels, MAX_COLUMNS, 1), 1, true};
    const bool by_columns = plane < LANES || (plane <= MAX_COLUMNS / 4 && rows >= 8);

    int64_t elements = max64(count_of(input) / BLOCKS, WORTH_A_THREAD);
    if (revisited)
        elements = min64(elements, CACHED / revisited);
    /* Short runs waste bandwidth, but a single block would leave threads idle. */
    const int64_t shortest = clamp64(channels * plane / 2, 4 * LANES, LONG_RUN);
    int64_t most = max64(elements / rows, shortest) / plane;
    most = clamp64(most, 1, by_columns ? MAX_COLUMNS / plane : MAX_COLUMNS);
    const int64_t each = even_block(channels, most, plane == 1 ? LANES : 1);
    return (block){rows, channels * plane, each, plane, by_columns};
}

static job job_of(const batch_norm *norm, int revisited)
{
    return (job){
        .full = plan_blocks(norm, revisited),
        .channels = norm->input->size[1],
        .train = norm->train,
        .measures = norm->train && !norm->again,
        .eps = norm->eps,
        .x = norm->input->data,
        .ramp = norm->ramp.present ? &norm->ramp : NULL,
        .weight = data_of(norm->weight),
        .bias = data_of(norm->bias),
        .former_weight = data_of(norm->former_weight),
        .running_mean = data_of(norm->running_mean),
        .running_var = data_of(norm->running_var),
        .save_mean = data_of(norm->save_mean),
        .save_std = data_of(norm->save_std),
    };
}

static void run_blocks(const job *j, double cycles_per_vector, task *run)
{
    const double vectors = (double)(j->full.rows * j->full.channels * j->full.plane) / LANES;
    const int64_t blocks = ceil_div(j->channels, j->full.channels);
    if (is_tall(&j->full))
        run(j, 0, blocks, NULL);
    else
        parallel_for(blocks, cycles_per_vector * vectors, run, j);
}

static block block_from(const job *j, int64_t first)
{
    block b = j->full;
    b.channels = min64(b.channels, j->channels - first);
    return b;
}

/* Sets the centers to the means and the slopes to 1 / deviation, as the mode has them. */
static void load_statistics(const job *j, int64_t first, int64_t n, channel_map *m)
{
    memcpy(m->of[CENTER], (j->train ? j->save_mean : j->running_mean) + first,
           (size_t)n * sizeof(real));
    if (j->train) {
        memcpy(m->of[SLOPE], j->save_std + first, (size_t)n * sizeof(real));
        return;
    }
    for (int64_t c = 0; c < n; c += LANES)
        vstore(m->of[SLOPE] + c,
               1 / vsqrt(vload_upto(j->running_var + first + c, n - c) + (real)j->eps));
}

/* Replaces sums by the mean's distance from the center, and the biased variance. Returns whether
 * all centers were so near their means that the variances kept their precision. */
static bool measure(const block *b, const real *x, const channel_map *m, moments *sums)
{
    sum_channels(b, x, NULL, m, sums);
    const double share = 1 / (double)(b->rows * b->plane);
    int64_t far = 0;
    for (int64_t c = 0; c < b->channels; c++) {
        const double offset = sums->plain[c] * share;
        const double variance = sums->weighted[c] * share - offset * offset;
        far += offset * offset > 8 * variance;
        sums->plain[c] = offset;
        sums->weighted[c] = variance < 0 ? 0 : variance;
    }
    return far == 0;
}

static void recenter(const block *b, real *center, const moments *found)
{
    for (int64_t c = 0; c < b->channels; c++)
        center[c] += (real)found->plain[c];
}

/* One pass is enough if it starts from a fair guess of the mean. The first rows supply one. */
static void find_moments(const block *b, const real *x, channel_map *m, moments *found)
{
    real *const center = m->of[CENTER];
    for (int64_t c = 0; c < b->channels; c++)
        center[c] = x[c * b->plane];
    block sample = *b;
    sample.rows = min64(b->rows / 4, ceil_div(16, b->plane));
    if (sample.rows) {
        measure(&sample, x, m, found);
        recenter(b, center, found);
    }
    if (!measure(b, x, m, found)) {
        recenter(b, center, found);
        measure(b, x, m, found);
    }
}

/* Beyond this deviation, a square or its inverse would leave the range of `real`. */
#define LARGE_DEVIATION (sizeof(real) == 4 ? 0x1p50 : 0x1p450)

static bool has_large_variance(const block *b, const moments *found)
{
    int64_t large = 0;
    for (int64_t c = 0; c < b->channels; c++)
        large += !(found->weighted[c] < LARGE_DEVIATION * LARGE_DEVIATION);
    return large > 0;
}

/* The passes of training on one channel whose values are too large for the vector code. */

typedef long double wide;

/* Visits the offset `at` of each element of channel `c`. */
#define FOR_CHANNEL(j, c, at) \
    for (int64_t row = 0; row < (j)->full.rows; row++) \
        for (int64_t at = row * (j)->full.row_step + (c) * (j)->full.plane, \
                     end = at + (j)->full.plane; \
             at < end; at++)

static void train_widely(const job *j, int64_t c)
{
    const wide count = (wide)(j->full.rows * j->full.plane), momentum = j->momentum;
    const wide first = j->x[c * j->full.plane];
    wide offset = 0, squares = 0;
    FOR_CHANNEL(j, c, at)
        offset += j->x[at] - first;
    const wide mean = first + offset / count;
    FOR_CHANNEL(j, c, at)
        squares += (j->x[at] - mean) * (j->x[at] - mean);
    const wide deviation = sqrtl(squares / count + j->eps);
    const wide inverse = deviation == 0 ? 0 : 1 / deviation;
    const wide slope = inverse * (j->weight ? j->weight[c] : 1), shift = j->bias ? j->bias[c] : 0;
    FOR_CHANNEL(j, c, at) {
        const real y = (real)((j->x[at] - mean) * slope + shift + (j->dy ? j->dy[at] : 0));
        j->result[at] = j->ramp ? apply_ramp(splat_ramp(j->ramp), vsplat(y))[0] : y;
    }

    j->save_mean[c] = (real)mean;
    j->save_std[c] = (real)inverse;
    if (j->running_mean)
        j->running_mean[c] = (real)((1 - momentum) * j->running_mean[c] + momentum * mean);
    if (j->running_var)
        j->running_var[c] =
            (real)((1 - momentum) * j->running_var[c] + momentum * squares / (count - 1));
}

static wide wide_dy(const job *j, const channel_map *m, int64_t i, int64_t at)
{
    const wide d = (wide)j->x[at] - m->of[CENTER][i];
    const bool outside = m->gates && (d <= m->of[FROM][i] || d >= m->of[TO][i]);
    return !outside ? j->dy[at] : m->leak ? j->dy[at] * m->leak : 0;
}

/* The channel is number `i` in `m`. */
static void pull_back_widely(const job *j, int64_t c, const channel_map *m, int64_t i)
{
    const wide mean = m->of[CENTER][i], inverse = m->of[SLOPE][i];
    wide plain = 0, weighted = 0;
    FOR_CHANNEL(j, c, at) {
        plain += wide_dy(j, m, i, at);
        weighted += wide_dy(j, m, i, at) * (j->x[at] - mean) * inverse;
    }
    if (j->grad_weight)
        j->grad_weight[c] += (real)(j->scale * weighted);
    if (j->grad_bias)
        j->grad_bias[c] += (real)(j->scale * plain);
    const wide count = (wide)(j->full.rows * j->full.plane);
    const wide gain = inverse * (j->weight ? j->weight[c] : 1);
    if (j->result)
        FOR_CHANNEL(j, c, at) {
            const wide projection = (plain + (j->x[at] - mean) * inverse * weighted) / count;
            j->result[at] = (real)((wide_dy(j, m, i, at) - projection) * gain);
        }
}

static void train_statistics(const job *j, const block *b, int64_t first, channel_map *m,
                             const moments *found)
{
    const double count = (double)(b->rows * b->plane), momentum = j->momentum, eps = j->eps;
    const double *offset = found->plain, *variance = found->weighted;
    const int64_t n = b->channels;
    real *const mean = j->save_mean + first;

    for (int64_t c = 0; c < n; c++) {
        mean[c] = (real)(m->of[CENTER][c] + offset[c]);
        m->of[SLOPE][c] = (real)(variance[c] + eps);
    }
    for (int64_t c = 0; c < n; c += LANES) {
        const vec padded = vload_upto(m->of[SLOPE] + c, n - c);
        const vec inverse = vkeep(vne(padded, vzero()), 1 / vsqrt(padded));
        vstore(m->of[SLOPE] + c, inverse);
        vstore_upto(j->save_std + first + c, inverse, n - c);
    }
    if (j->running_mean)
        for (int64_t c = 0; c < n; c++)
            j->running_mean[first + c] =
                (real)((1 - momentum) * j->running_mean[first + c] + momentum * mean[c]);
    if (j->running_var)
        for (int64_t c = 0; c < n; c++)
            j->running_var[first + c] = (real)((1 - momentum) * j->running_var[first + c] +
                                               momentum * count / (count - 1) * variance[c]);
}

static void forward_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    channel_map m;
    m.ramp = j.ramp, m.gates = false, m.leak = 0;
    moments found;
    for (int64_t i = begin; i < end; i++) {
        const int64_t first = i * j.full.channels, at = first * j.full.plane;
        const block b = block_from(&j, first);
        if (j.measures) {
            find_moments(&b, j.x + at, &m, &found);
            if (has_large_variance(&b, &found)) {
                for (int64_t c = 0; c < b.channels; c++)
                    train_widely(&j, first + c);
                continue;
            }
            train_statistics(&j, &b, first, &m, &found);
        } else {
            load_statistics(&j, first, b.channels, &m);
        }
        for (int64_t c = 0; c < b.channels; c++) {
            m.of[SLOPE][c] *= j.weight ? j.weight[first + c] : 1;
            m.of[SHIFT][c] = j.bias ? j.bias[first + c] : 0;
            m.of[GAIN][c] = 1;
        }
        for (int64_t c = 0; j.measures && c < b.channels; c++)
            m.of[SHIFT][c] -= (real)found.plain[c] * m.of[SLOPE][c];
        map_channels(&b, j.x + at, j.dy ? j.dy + at : NULL, &m, j.result + at);
    }
}

void KERNEL(batch_norm_forward)(const batch_norm *norm, thnn_in residual, double momentum,
                                thnn_inout output)
{
    if (count_of(output) == 0) {
        if (norm->train) {
            memset(norm->save_mean->data, 0, (size_t)output->size[1] * sizeof(real));
            memset(norm->save_std->data, 0, (size_t)output->size[1] * sizeof(real));
        }
        return;
    }
    job j = job_of(norm, norm->train && !norm->again);
    j.dy = data_of(residual);
    j.momentum = momentum;
    j.result = output->data;
    run_blocks(&j, j.measures ? 7 : 4, forward_task);
}

static bool needs_sums(const job *j) { return j->train || j->grad_weight || j->grad_bias; }

static void add_parameter_gradients(const job *j, int64_t first, int64_t n, const real *inverse,
                                    const moments *sums)
{
    if (j->grad_weight)
        for (int64_t c = 0; c < n; c++)
            j->grad_weight[first + c] += (real)(j->scale * sums->weighted[c] * inverse[c]);
    if (j->grad_bias)
        for (int64_t c = 0; c < n; c++)
            j->grad_bias[first + c] += (real)(j->scale * sums->plain[c]);
}

/* dx = (dy - mean(dy) - (x - mean) * mean(dy * (x - mean)) / variance) * gain */
static void project(const block *b, const real *x, const real *dy, const moments *sums,
                    channel_map *m, real *dx)
{
    const double share = -1 / (double)(b->rows * b->plane);
    for (int64_t c = 0; c < b->channels; c++) {
        m->of[SHIFT][c] = (real)(share * sums->plain[c] * m->of[GAIN][c]);
        m->of[SLOPE][c] =
            (real)(share * sums->weighted[c] * m->of[SLOPE][c] * m->of[SLOPE][c] * m->of[GAIN][c]);
    }
    map_channels(b, x, dy, m, dx);
}

/* dx = dy * gain, since running statistics do not depend on x. */
static void rescale(const block *b, const real *dy, channel_map *m, real *dx)
{
    for (int64_t c = 0; c < b->channels; c++) {
        m->of[SLOPE][c] = m->of[GAIN][c];
        m->of[CENTER][c] = m->of[SHIFT][c] = 0;
    }
    map_channels(b, dy, NULL, m, dx);
}

static bool has_large_deviation(const block *b, const real *inverses)
{
    int64_t large = 0;
    for (int64_t c = 0; c < b->channels; c++)
        large += (inverses[c] > 0) & (inverses[c] < (real)(1 / LARGE_DEVIATION));
    return large > 0;
}

/* A ramp either leaks or clips. */
static real leak_of(const ramp *r) { return r->negval == 1 ? 0 : (real)r->negval; }

/* Finds between which distances from the mean the ramp left a value as it was. */
static void set_gates(const job *j, int64_t first, int64_t n, channel_map *m)
{
    const double low = j->ramp->negval == 1 ? j->ramp->lowest : 0, high = j->ramp->highest;
    for (int64_t c = 0; c < n; c++) {
        const double slope =
            (double)m->of[SLOPE][c] * (j->former_weight ? j->former_weight[first + c] : 1);
        const double shift = j->bias ? j->bias[first + c] : 0;
        const double a = (low - shift) / slope, b = (high - shift) / slope;
        const bool shut = slope == 0 && (shift <= low || shift >= high);
        m->of[FROM][c] = (real)(shut ? INFINITY : a < b ? a : b);
        m->of[TO][c] = (real)(a < b ? b : a);
    }
}

static void backward_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    channel_map m;
    m.ramp = NULL, m.gates = j.ramp, m.leak = j.ramp ? leak_of(j.ramp) : 0;
    moments sums;
    for (int64_t i = begin; i < end; i++) {
        const int64_t first = i * j.full.channels, at = first * j.full.plane;
        const block b = block_from(&j, first);
        load_statistics(&j, first, b.channels, &m);
        if (m.gates)
            set_gates(&j, first, b.channels, &m);
        if (j.train && has_large_deviation(&b, m.of[SLOPE])) {
            for (int64_t c = 0; c < b.channels; c++)
                pull_back_widely(&j, first + c, &m, c);
            continue;
        }
        if (needs_sums(&j)) {
            sum_channels(&b, j.x + at, j.dy + at, &m, &sums);
            add_parameter_gradients(&j, first, b.channels, m.of[SLOPE], &sums);
        }
        if (!j.result)
            continue;
        for (int64_t c = 0; c < b.channels; c++)
            m.of[GAIN][c] = m.of[SLOPE][c] * (j.weight ? j.weight[first + c] : 1);
        if (j.train)
            project(&b, j.x + at, j.dy + at, &sums, &m, j.result + at);
        else
            rescale(&b, j.dy + at, &m, j.result + at);
    }
}

void KERNEL(batch_norm_backward)(const batch_norm *norm, thnn_in dy, double scale, thnn_inout dx,
                                 thnn_inout grad_weight, thnn_inout grad_bias)
{
    if (count_of(dy) == 0)
        return;
    job j = job_of(norm, dx ? 2 : 0);
    j.dy = dy->data;
    j.scale = scale;
    j.result = data_of(dx);
    j.grad_weight = data_of(grad_weight);
    j.grad_bias = data_of(grad_bias);
    run_blocks(&j, 10, backward_task);
}

static void totals_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    channel_map m;
    m.ramp = NULL, m.gates = false, m.leak = 0;
    memset(m.of[CENTER], 0, (size_t)j->full.channels * sizeof(real));
    moments sums;
    for (int64_t i = begin; i < end; i++) {
        const int64_t first = i * j->full.channels;
        const block b = block_from(j, first);
        sum_channels(&b, j->x + first * b.plane, NULL, &m, &sums);
        add_parameter_gradients(j, first, b.channels, NULL, &sums);
    }
}

void KERNEL(add_channel_sums)(thnn_in input, bool channels_last, thnn_inout totals)
{
    if (count_of(input) == 0)
        return;
    job j = job_of(&(batch_norm){input, .channels_last = channels_last}, 0);
    j.scale = 1;
    j.grad_bias = totals->data;
    run_blocks(&j, 2, totals_task);
}
