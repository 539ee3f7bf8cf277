/* What IndexLinear alone needs: tables that normalise, and a gradient row for each entry. */
#include "kernels/sparse/rows.h"

typedef struct {
    matrix table;
    entry *entries;
    real *values;
    bool train;
} normalise_job;

static void normalise_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const normalise_job job = *(const normalise_job *)context;
    const int64_t step = job.table.step;
    for (int64_t e = begin; e < end; e++) {
        real *row = element(job.table, job.entries[e].row[KEY], 0);
        const real value = (real)job.entries[e].value, size = BY_DTYPE(fabsf, fabs)(value);
        if (job.train && size > row[ROW_MAX * step]) {
            row[ROW_MAX * step] = size;
            row[ROW_INVERSE_MAX * step] = 1 / size;
        }
        if (job.train)
            row[ROW_RATE * step] = 1;
        const real sign = (real)((value > 0) - (value < 0));
        const real unit = size > row[ROW_MAX * step] ? sign : value * row[ROW_INVERSE_MAX * step];
        job.entries[e].value = job.values[e] = unit + row[ROW_SHIFT * step];
    }
}

void KERNEL(normalise_values)(thnn_inout table, entry_list entries, thnn_inout values, bool train)
{
    const normalise_job job = {matrix_of(table), entries.at, values->data, train};
    if (train) /* each entry sees the maxima that the earlier ones left */
        normalise_task(&job, 0, entries.count, NULL);
    else
        parallel_for(entries.count, row_cycles(ROW_HEADER), normalise_task, &job);
}

static void add_normalised(const row_update *shared, const entry *first, const entry *end,
                           UNUSED range columns)
{
    const row_update u = *shared; /* a copy that no store can alias */
    for (const entry *e = first; e < end; e++) {
        const int64_t key = e->row[KEY], sample = e->row[SAMPLE];
        const real rate = *element(u.target, key, ROW_RATE);
        const vec factor = vsplat(rate * u.scale * (real)e->value), decay = vsplat(rate * u.decay);
        vec products = vzero();
        for (int64_t column = 0; column < u.width; column += LANES) {
            const int64_t left = u.width - column;
            vec w = load_part(u.target, key, ROW_HEADER + column, left);
            products = vfma(w, load_part(u.shift_source, sample, column, left), products);
            if (u.decay != 0)
                w = vfnma(decay, w, w);
            w = vfma(factor, load_part(u.source, sample, column, left), w);
            store_part(u.target, key, ROW_HEADER + column, left, w);
        }
        *element(u.target, key, ROW_SHIFT) += rate * u.scale * vsum(products);
    }
}

void KERNEL(scatter_normalised)(thnn_inout table, thnn_in shift_batch, thnn_in batch,
                                entry_list entries, double scale, double decay)
{
    const row_update update = {
        .apply = add_normalised,
        .target = matrix_of(table),
        .source = matrix_of(batch),
        .shift_source = matrix_of(shift_batch),
        .target_side = KEY,
        .width = batch->size[1],
        .scale = (real)scale,
        .decay = (real)decay,
    };
    KERNEL(update_rows)(&update, entries);
}

typedef struct {
    real *rows;
    matrix batch;
    const entry *entries;
    int64_t width, row_width;
    real scale;
} expand_job;

static void expand_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const expand_job job = *(const expand_job *)context;
    const int64_t prefix = job.row_width - job.width;
    for (int64_t e = begin; e < end; e++) {
        real *row = job.rows + e * job.row_width;
        for (int64_t column = 0; column < job.width; column += LANES) {
            const int64_t left = job.width - column;
            const vec g =
                job.scale * load_part(job.batch, job.entries[e].row[SAMPLE], column, left);
            if (prefix)
                vstore_upto(row + column, g, left);
            vstore_upto(row + prefix + column, (real)job.entries[e].value * g, left);
        }
    }
}

void KERNEL(expand_rows)(thnn_inout rows, thnn_in batch, entry_list entries, double scale)
{
    const expand_job job = {
        rows->data, matrix_of(batch), entries.at, batch->size[1], rows->size[1], (real)scale,
    };
    parallel_for(entries.count, row_cycles(job.row_width), expand_task, &job);
}
