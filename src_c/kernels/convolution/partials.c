#include "kernels/convolution/partials.h"

#include "core/iterator.h"
#include "core/parallel.h"

enum {
    ENOUGH_ITEMS = 64,
    MOST_ELEMENTS = (2 << 20) / sizeof(real), /* in all slices together */
};

static thnn_tensor weights_of(const convolution *conv)
{
    const filters *w = &conv->w;
    const conv_axis *axis = conv->axis;
    return (thnn_tensor){
        .data = w->data,
        .rank = 6,
        .size = {conv->groups, conv->outputs, conv->inputs, axis[AXIS_T].kernel,
                 axis[AXIS_H].kernel, axis[AXIS_W].kernel},
        .stride = {w->group, w->output, w->input, w->axis[AXIS_T], w->axis[AXIS_H],
                   w->axis[AXIS_W]},
    };
}

static int64_t slice_pitch(const convolution *conv)
{
    return round_up(conv->groups * conv->outputs * conv->inputs * conv_taps(conv),
                    CACHE_LINE / sizeof(real));
}

int64_t KERNEL(count_slices)(const convolution *conv, int64_t most_slices, int64_t blocks)
{
    const int64_t limit =
        min64(most_slices, min64(MOST_ELEMENTS / slice_pitch(conv), ENOUGH_ITEMS / blocks));
    int64_t slices = 1;
    while (2 * slices <= limit)
        slices *= 2;
    return slices;
}

thnn_status KERNEL(open_partial_sums)(partial_sums *sums, const convolution *conv, double scale,
                                      int64_t most_slices, int64_t blocks)
{
    const thnn_tensor weights = weights_of(conv);
    sums->pitch = slice_pitch(conv);
    sums->slices = KERNEL(count_slices)(conv, most_slices, blocks);
    sums->in_place = sums->slices == 1 && is_dense(&weights);
    sums->scale = (real)scale;
    sums->data = weights.data;
    if (!sums->in_place)
        TAKE_SCRATCH(sums->data, sums->slices * sums->pitch);
    return THNN_OK;
}

typedef struct {
    const partial_sums *sums;
    real *weights;
    layout axes;
} sum_job;

static void sum_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const sum_job *job = context;
    const partial_sums *sums = job->sums;
    cursor at;
    cursor_seek(&at, &job->axes, begin);
    for (int64_t n; begin < end; begin += n, cursor_advance(&at, n)) {
        n = min64(min64(end - begin, cursor_run(&at)), LANES);
        vec total = vzero();
        for (int64_t slice = 0; slice < sums->slices; slice++)
            total += vload_upto(sums->data + slice * sums->pitch + begin, n);
        total *= sums->scale;
        real *to = job->weights + at.offset;
        if (cursor_step(&at) == 1)
            vstore_upto(to, vload_upto(to, n) + total, n);
        else
            for (int lane = 0; lane < n; lane++)
                to[lane * cursor_step(&at)] += total[lane];
    }
}

void KERNEL(add_partial_sums)(const partial_sums *sums, const convolution *conv)
{
    if (sums->in_place)
        return;
    const thnn_tensor weights = weights_of(conv);
    sum_job job = {.sums = sums, .weights = weights.data};
    layout_of(&job.axes, &weights);
    parallel_for(count_of(&weights), 2.0 * (double)sums->slices / LANES, sum_task, &job);
}
