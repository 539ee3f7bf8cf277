/* A block of very many rows, such as channels-last images give, is shared out by its rows. Several
 * narrow ones are taken as one, so that they fill the lanes. */
#pragma once

#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/channel_blocks.h"

enum { TALL_ROWS = 256, MOST_SLICES = 32, MOST_PARTIAL_SUMS = 4 * MAX_COLUMNS };

static inline bool is_tall(const block *b) { return b->plane == 1 && b->rows >= TALL_ROWS; }

typedef struct {
    const block *block;
    int64_t fold, slices; /* rows that are taken as one */
    const real *x, *dy;
    const channel_map *map; /* repeated `fold` times */
    real *y;                /* NULL for sums */
    double *plain, *weighted;
} slicing;

static void sum_any(const block *b, const real *x, const real *dy, const real *center,
                    moments *sums)
{
    if (dy)
        block_sums(b, x, dy, center, sums);
    else
        block_sums(b, x, NULL, center, sums);
}

static void map_any(const block *b, const real *x, const real *dy, const channel_map *m, real *y)
{
    if (dy)
        block_map(b, x, dy, m, y);
    else
        block_map(b, x, NULL, m, y);
}

static void run_rows(const slicing *s, int64_t slice, int64_t first, int64_t rows, int64_t fold)
{
    const int64_t channels = s->block->channels, at = first * s->block->row_step;
    const block part = {rows / fold, fold * s->block->row_step, fold * channels, 1, true};
    const real *dy = s->dy ? s->dy + at : NULL;
    if (s->y) {
        map_any(&part, s->x + at, dy, s->map, s->y + at);
        return;
    }
    moments sums;
    sum_any(&part, s->x + at, dy, s->map->center, &sums);
    for (int64_t i = 0; i < part.channels; i += channels)
        for (int64_t c = 0; c < channels; c++) {
            s->plain[slice * channels + c] += sums.plain[i + c];
            s->weighted[slice * channels + c] += sums.weighted[i + c];
        }
}

static void slice_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const slicing *s = context;
    for (int64_t slice = begin; slice < end; slice++) {
        const range rows = share(s->block->rows, s->fold, s->slices, slice);
        const int64_t spare = rows.count % s->fold;
        run_rows(s, slice, rows.first, rows.count - spare, s->fold);
        if (spare)
            run_rows(s, slice, rows.first + rows.count - spare, spare, spare);
    }
}

static slicing slice_rows(const block *b, const real *x, const real *dy,
                          const channel_map *repeated)
{
    const int64_t most = min64(MOST_SLICES, MOST_PARTIAL_SUMS / b->channels);
    const int64_t worthwhile = max64(b->rows * b->channels / (32 * MAX_COLUMNS), 1);
    slicing s = {b,  b->row_step == b->channels ? min64(MAX_COLUMNS / b->channels, 2 * LANES) : 1,
                 1,  x,
                 dy, .map = repeated};
    while (2 * s.slices <= min64(most, worthwhile))
        s.slices *= 2;
    return s;
}

static void repeat_values(const slicing *s, real *to, const real *values)
{
    for (int64_t i = 0; i < s->fold; i++)
        memcpy(to + i * s->block->channels, values, (size_t)s->block->channels * sizeof *to);
}

static void run_slices(const slicing *s)
{
    const double vectors = (double)(s->block->rows * s->block->channels / s->slices) / LANES;
    parallel_for(s->slices, 4 * vectors, slice_task, s);
}

/* These two take any block. */

static void sum_block(const block *b, const real *x, const real *dy, const real *center,
                      moments *sums)
{
    if (!is_tall(b)) {
        sum_any(b, x, dy, center, sums);
        return;
    }
    channel_map repeated;
    double plain[MOST_PARTIAL_SUMS], weighted[MOST_PARTIAL_SUMS];
    slicing s = slice_rows(b, x, dy, &repeated);
    repeat_values(&s, repeated.center, center);
    s.plain = memset(plain, 0, (size_t)(s.slices * b->channels) * sizeof *plain);
    s.weighted = memset(weighted, 0, (size_t)(s.slices * b->channels) * sizeof *weighted);
    run_slices(&s);
    for (int64_t c = 0; c < b->channels; c++) {
        sums->plain[c] = sums->weighted[c] = 0;
        for (int64_t slice = 0; slice < s.slices; slice++) {
            sums->plain[c] += plain[slice * b->channels + c];
            sums->weighted[c] += weighted[slice * b->channels + c];
        }
    }
}

static void map_block(const block *b, const real *x, const real *dy, const channel_map *m, real *y)
{
    if (!is_tall(b)) {
        map_any(b, x, dy, m, y);
        return;
    }
    channel_map repeated;
    slicing s = slice_rows(b, x, dy, &repeated);
    repeat_values(&s, repeated.center, m->center);
    repeat_values(&s, repeated.slope, m->slope);
    repeat_values(&s, repeated.shift, m->shift);
    if (dy)
        repeat_values(&s, repeated.gain, m->gain);
    s.y = y;
    run_slices(&s);
}
