/* p-norms of windows of rows. Powers are taken in float64, where those of a float32 rarely
 * overflow. A power of 2 needs no pow, and is vectorised. */
#include "core/parallel.h"
#include "kernels/pooling/pool.h"
#include "simd/simd.h"

enum { BLOCK = 256, POW_CYCLES = 40 };

typedef struct {
    pool_axis rows;
    int64_t columns;
    double power;
    const real *input, *output, *grad_output;
    real *result;
} norm_job;

/* n neighbouring norms, of the windows that start at `x`. */
INLINE void take_norms(const norm_job *job, bool squares, const real *x, real *y, int64_t n)
{
    double sums[BLOCK];
    for (int64_t tap = 0; tap < job->rows.kernel; tap++, x += job->columns)
        for (int64_t i = 0; i < n; i++)
            sums[i] = (tap ? sums[i] : 0) + (squares ? (double)x[i] * x[i] : pow(x[i], job->power));
    for (int64_t i = 0; i < n; i++)
        y[i] = (real)(squares ? sqrt(sums[i]) : pow(sums[i], 1 / job->power));
}

static void norm_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const norm_job *job = context;
    const pool_axis *a = &job->rows;
    for (int64_t row = begin; row < end; row++) {
        const real *x =
            job->input + (row / a->out * a->in + row % a->out * a->stride) * job->columns;
        real *y = job->result + row * job->columns;
        for (int64_t i = 0; i < job->columns; i += BLOCK)
            if (job->power == 2)
                take_norms(job, true, x + i, y + i, min64(BLOCK, job->columns - i));
            else
                take_norms(job, false, x + i, y + i, min64(BLOCK, job->columns - i));
    }
}

/* Adds what one row of norms passes back to one row of the input. */
static void add_gradient(const norm_job *job, const real *x, const real *y, const real *dy,
                         real *restrict dx)
{
    const int64_t n = job->columns;
    if (job->power == 2) {
        for (int64_t i = 0; i < n; i += LANES) {
            const vec norm = vload_upto(y + i, n - i);
            const vec term = vload_upto(dy + i, n - i) * (vload_upto(x + i, n - i) / norm);
            vstore_upto(dx + i, vload_upto(dx + i, n - i) + vkeep(vne(norm, vzero()), term), n - i);
        }
        return;
    }
    for (int64_t i = 0; i < n; i++)
        if (y[i] != 0)
            dx[i] += (real)(dy[i] * pow((double)x[i] / y[i], job->power - 1));
}

static void gradient_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const norm_job *job = context;
    const pool_axis *a = &job->rows;
    const int64_t n = job->columns;
    memset(job->result + begin * n, 0, (end - begin) * n * sizeof(real));
    for (int64_t row = begin; row < end; row++) {
        const int64_t plane = row / a->in, at = row % a->in;
        const int64_t first = max64(ceil_div(at - a->kernel + 1, a->stride), 0);
        const int64_t last = min64(at / a->stride, a->out - 1);
        for (int64_t window = plane * a->out + first; window <= plane * a->out + last; window++)
            add_gradient(job, job->input + row * n, job->output + window * n,
                         job->grad_output + window * n, job->result + row * n);
    }
}

static double row_cycles(const norm_job *job, int64_t taps)
{
    return 20 + (double)taps * (double)job->columns * (job->power == 2 ? 0.5 : POW_CYCLES);
}

void KERNEL(pool_norm)(const pool_plan *p, double power, const void *input, void *output)
{
    const norm_job job = {p->axis[1], p->axis[2].in, power, input, NULL, NULL, output};
    parallel_for(p->planes * job.rows.out, row_cycles(&job, job.rows.kernel), norm_task, &job);
}

void KERNEL(pool_norm_backward)(const pool_plan *p, double power, const void *input,
                                const void *output, const void *grad_output, void *grad_input)
{
    const norm_job job = {p->axis[1], p->axis[2].in, power, input, output, grad_output, grad_input};
    parallel_for(p->planes * job.rows.in,
                 row_cycles(&job, ceil_div(job.rows.kernel, job.rows.stride)), gradient_task, &job);
}
