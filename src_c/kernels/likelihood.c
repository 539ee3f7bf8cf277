#include "kernels/likelihood.h"

#include "core/iterator.h"
#include "simd/simd.h"

/* Absent weights are a single 1 at a step of 0. */
typedef struct {
    const int64_t *target;
    int64_t ignored;
    const real *weights;
    int64_t weight_step;
} labels;

static labels labels_of(const labelled *batch)
{
    static const real one = 1;
    return (labels){batch->target->data, batch->ignored,
                    batch->weights ? batch->weights->data : &one, batch->weights != NULL};
}

typedef struct {
    labels labels;
    const real *scores;
    layout positions; /* of the scores of class 0 */
    int64_t class_step;
    real *losses;
} forward_job;

/* Writes the losses and weights of n evenly spaced positions, from number `first` on. */
static void pick_run(const forward_job *job, const real *scores, int64_t step, int64_t first,
                     int64_t n, real *restrict losses, real *restrict weights)
{
    const labels l = job->labels;
    const int64_t class_step = job->class_step;
    for (int64_t i = 0; i < n; i++, scores += step) {
        const int64_t k = l.target[first + i];
        const bool kept = k != l.ignored;
        weights[i] = kept ? l.weights[k * l.weight_step] : 0;
        losses[i] = kept ? -weights[i] * scores[k * class_step] : 0;
    }
}

static real sum_of(const real *values, int64_t n)
{
    vec sum = vzero();
    for (int64_t i = 0; i < n; i += LANES)
        sum += vload_upto(values + i, n - i);
    return vsum(sum);
}

/* Picking and adding are separate loops, so that no load waits behind a chain of additions. */
static tally forward_task(const void *context, int64_t begin, int64_t end)
{
    enum { BLOCK = 512 };
    const forward_job *job = context;
    real buffer[BLOCK], weights[BLOCK];
    tally sum = {0};
    cursor at;
    cursor_seek(&at, &job->positions, begin);
    for (int64_t n; begin < end; begin += n) {
        n = min64(min64(end - begin, BLOCK), cursor_run(&at));
        real *losses = job->losses ? job->losses + begin : buffer;
        pick_run(job, job->scores + at.offset, cursor_step(&at), begin, n, losses, weights);
        sum.loss += sum_of(losses, n);
        sum.weight += sum_of(weights, n);
        cursor_advance(&at, n);
    }
    return sum;
}

tally KERNEL(likelihood)(const labelled *batch, thnn_inout losses)
{
    thnn_tensor first_class = *batch->input;
    forward_job job;
    job.labels = labels_of(batch);
    job.scores = first_class.data;
    job.class_step = first_class.stride[class_axis(&first_class)];
    job.losses = losses ? losses->data : NULL;
    view_remove_axis(&first_class, class_axis(&first_class));
    layout_of(&job.positions, &first_class);
    return KERNEL(parallel_tally)(count_of(batch->target), 4, forward_task, &job);
}

typedef struct {
    labels labels;
    int64_t classes, plane;
    const real *dy;
    int64_t dy_step;
    real scale, *dx;
} backward_job;

/* Clears a block at a time, so that it is still in cache when its targets are written. */
static void backward_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    enum { BLOCK = 128 * 1024 / sizeof(real), SHORTEST_RUN = 256 };
    const backward_job j = *(const backward_job *)context;
    const labels l = j.labels;
    const int64_t block = max64(BLOCK / j.classes, j.plane > 1 ? SHORTEST_RUN : 1);
    const int64_t step = j.plane > 1 ? 1 : j.classes;

    for (int64_t run; begin < end; begin += run) {
        const int64_t position = begin % j.plane;
        real *dx = j.dx + (begin - position) * j.classes + position;
        run = min64(min64(end - begin, block), j.plane > 1 ? j.plane - position : block);
        if (run >= j.plane)
            memset(dx, 0, (size_t)(run * j.classes) * sizeof *dx);
        else
            for (int64_t k = 0; k < j.classes; k++)
                memset(dx + k * j.plane, 0, (size_t)run * sizeof *dx);
        for (int64_t i = 0; i < run; i++) {
            const int64_t k = l.target[begin + i];
            if (k != l.ignored)
                dx[i * step + k * j.plane] =
                    -j.scale * l.weights[k * l.weight_step] * j.dy[(begin + i) * j.dy_step];
        }
    }
}

void KERNEL(likelihood_grad)(const labelled *batch, thnn_in dy, double scale, thnn_inout dx)
{
    const backward_job job = {
        .labels = labels_of(batch),
        .classes = class_count(dx),
        .plane = count_axes(dx, 2, dx->rank),
        .dy = dy->data,
        .dy_step = count_of(dy) > 1,
        .scale = (real)scale,
        .dx = dx->data,
    };
    parallel_for(count_of(batch->target), 3 + (double)job.classes * sizeof(real) / 32,
                 backward_task, &job);
}
