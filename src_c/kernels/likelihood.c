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

static tally forward_task(const void *context, int64_t begin, int64_t end)
{
    const forward_job *job = context;
    const labels l = job->labels;
    tally sum = {0};
    cursor at;
    cursor_seek(&at, &job->positions, begin);
    for (int64_t run; begin < end; begin += run) {
        run = min64(end - begin, cursor_run(&at));
        const real *scores = job->scores + at.offset;
        const int64_t step = cursor_step(&at);
        for (int64_t i = 0; i < run; i++) {
            const int64_t k = l.target[begin + i];
            real loss = 0;
            if (k != l.ignored) {
                const real weight = l.weights[k * l.weight_step];
                loss = -weight * scores[i * step + k * job->class_step];
                sum.loss += loss;
                sum.weight += weight;
            }
            if (job->losses)
                job->losses[begin + i] = loss;
        }
        cursor_advance(&at, run);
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
