#include "kernels/class_margin.h"

#include "kernels/long_sum.h"

typedef struct {
    int64_t classes, targets; /* in a row */
    const real *scores, *weights, *dy;
    const int64_t *target;
    real *is_target, *result;
    real margin, scale;
    bool squared;
    int64_t dy_step;
} job;

static job job_of(const class_hinge *hinge, thnn_inout result)
{
    const labelled *batch = &hinge->batch;
    return (job){
        .classes = class_count(batch->input),
        .targets = hinge->is_target ? class_count(batch->input) : 1,
        .scores = batch->input->data,
        .weights = batch->weights ? batch->weights->data : NULL,
        .target = batch->target->data,
        .is_target = hinge->is_target ? hinge->is_target->data : NULL,
        .result = result ? result->data : NULL,
        .margin = (real)hinge->margin,
        .squared = hinge->squared,
    };
}

static double cycles_per_row(const job *j)
{
    return 20 + (double)j->classes / LANES * (j->is_target ? 16 : 4);
}

/* By how much the classes from `first` on come within the margin of class `target`. It is 0 for
 * the row's targets, and beyond its end. */
INLINE vec violations(const job *j, int64_t row, int64_t target, int64_t first)
{
    const int64_t at = row * j->classes, left = j->classes - first;
    const mask rivals = j->is_target ? veq(vload_upto(j->is_target + at + first, left), vzero())
                                     : mask_not(mask_between(target - first, target - first + 1));
    const vec excess =
        (j->margin - j->scores[at + target]) + vload_upto(j->scores + at + first, left);
    return vkeep(rivals & mask_below(left), vmax(vzero(), excess));
}

INLINE bool ends_chain(int64_t first) { return (first + LANES) % (LONGEST_CHAIN * LANES) == 0; }

static void mark_targets(const job *j, int64_t row)
{
    real *is_target = j->is_target + row * j->classes;
    const int64_t *target = j->target + row * j->targets;
    memset(is_target, 0, (size_t)j->classes * sizeof *is_target);
    for (int64_t t = 0; t < j->targets && target[t] >= 0; t++)
        is_target[target[t]] = 1;
}

static tally forward_task(const void *context, int64_t begin, int64_t end)
{
    const job j = *(const job *)context;
    for (int64_t row = begin; j.is_target && row < end; row++)
        mark_targets(&j, row);

    tally sum = {0};
    for (int64_t row = begin; row < end; row++) {
        const int64_t *target = j.target + row * j.targets;
        double loss = 0;
        for (int64_t t = 0; t < j.targets && target[t] >= 0; t++) {
            vec terms = vzero(), carried = vzero();
            for (int64_t k = 0; k < j.classes; k += LANES) {
                const vec z = violations(&j, row, target[t], k);
                terms += j.squared ? z * z : z;
                if (ends_chain(k))
                    carry_over(&carried, &terms);
            }
            loss += vsum(carried + terms) * (j.weights ? j.weights[target[t]] : 1);
        }
        loss /= (double)j.classes;
        if (j.result)
            j.result[row] = (real)loss;
        sum.loss += loss;
    }
    return sum;
}

double KERNEL(class_margin)(const class_hinge *hinge, thnn_inout losses)
{
    const job j = job_of(hinge, losses);
    return KERNEL(parallel_tally)(sample_count(hinge->batch.input), cycles_per_row(&j),
                                  forward_task, &j)
        .loss;
}

static void backward_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    for (int64_t row = begin; row < end; row++) {
        const int64_t *target = j.target + row * j.targets;
        real *dx = j.result + row * j.classes;
        if (target[0] < 0)
            memset(dx, 0, (size_t)j.classes * sizeof *dx);
        for (int64_t t = 0; t < j.targets && target[t] >= 0; t++) {
            const real step =
                j.scale * j.dy[row * j.dy_step] * (j.weights ? j.weights[target[t]] : 1);
            vec pushes = vzero(), carried = vzero();
            for (int64_t k = 0; k < j.classes; k += LANES) {
                const vec z = violations(&j, row, target[t], k);
                const vec slope = j.squared ? z + z : vselect(vgt(z, vzero()), vsplat(1), z);
                const vec before = t ? vload_upto(dx + k, j.classes - k) : vzero();
                vstore_upto(dx + k, vfma(slope, vsplat(step), before), j.classes - k);
                pushes += slope;
                if (ends_chain(k))
                    carry_over(&carried, &pushes);
            }
            dx[target[t]] = (j.is_target ? dx[target[t]] : 0) - step * vsum(carried + pushes);
        }
    }
}

void KERNEL(class_margin_grad)(const class_hinge *hinge, thnn_in dy, double scale, thnn_inout dx)
{
    job j = job_of(hinge, dx);
    j.dy = dy->data;
    j.dy_step = count_of(dy) > 1;
    j.scale = (real)(scale / (double)j.classes);
    parallel_for(sample_count(dx), cycles_per_row(&j), backward_task, &j);
}
