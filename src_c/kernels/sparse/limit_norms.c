#include "kernels/long_sum.h"
#include "kernels/sparse/rows.h"
#include "simd/vmath.h"

typedef struct {
    matrix table;
    const entry *entries;
    int64_t width;
    real limit, p;
} norm_job;

/* Of the row divided by `unit`. */
static double scaled_norm(const norm_job *job, int64_t row, real unit)
{
    const real p = job->p, factor = 1 / unit;
    double sum = 0;
    for (int64_t column = 0; column < job->width;) {
        const int64_t end = min64(column + LONGEST_CHAIN * LANES, job->width);
        vec sums = vzero();
        for (; column < end; column += LANES) {
            const vec x = factor * vabs(load_part(job->table, row, column, end - column));
            sums += p == 2 ? x * x : p == 1 ? x : vexp(p * vlog(x));
        }
        sum += vsum(sums);
    }
    return p == 2 ? sqrt(sum) : p == 1 ? sum : pow(sum, 1 / (double)p);
}

static double row_norm(const norm_job *job, int64_t row)
{
    const double norm = scaled_norm(job, row, 1);
    if (!isinf(norm))
        return norm;
    real largest = 0; /* the powers may have overflowed, where the norm would not */
    for (int64_t column = 0; column < job->width; column++)
        largest = (real)fmax(largest, fabs(*element(job->table, row, column)));
    return isinf(largest) ? norm : largest * scaled_norm(job, row, largest);
}

static void limit_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const norm_job job = *(const norm_job *)context;
    for (int64_t e = begin; e < end; e++) {
        const int64_t row = job.entries[e].row[KEY];
        const double norm = row_norm(&job, row);
        if (!(norm > job.limit))
            continue;
        const real factor = (real)(job.limit / (norm + 1e-7));
        for (int64_t column = 0; column < job.width; column += LANES) {
            const int64_t left = job.width - column;
            store_part(job.table, row, column, left,
                       factor * load_part(job.table, row, column, left));
        }
    }
}

void KERNEL(limit_norms)(thnn_inout table, entry_list entries, double limit, double p)
{
    const norm_job job = {matrix_of(table), entries.at, table->size[1], (real)limit, (real)p};
    parallel_for(entries.count, 2 * row_cycles(job.width), limit_task, &job);
}
