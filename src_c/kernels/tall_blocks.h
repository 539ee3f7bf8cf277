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

static void run_rows(const slicing *s, int64_t slice, int64_t first, int64_t rows, int64_t fold)
{
    const int64_t channels = s->block->channels, at = first * s->block->row_step;
    const block part = {rows / fold, fold * s->block->row_step, fold * channels, 1, true};
    const real *dy = s->dy ? s->dy + at : NULL;
    if (s->y) {
        sweep_block(&part, s->x + at, dy, s->map, s->y + at, NULL);
        return;
    }
    moments sums;
    sweep_block(&part, s->x + at, dy, s->map, NULL, &sums);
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

static slicing slice_rows(const block *b, const real *x, const real *dy, const channel_map *m,
                          real *y, channel_map *repeated)
{
    const int64_t most = min64(MOST_SLICES, MOST_PARTIAL_SUMS / b->channels);
    const int64_t worthwhile = max64(b->rows * b->channels / (32 * MAX_COLUMNS), 1);
    const int64_t fold =
        b->row_step == b->channels ? min64(MAX_COLUMNS / b->channels, 2 * LANES) : 1;
    slicing s = {b, fold, 1, x, dy, repeated, .y = y};
    while (2 * s.slices <= min64(most, worthwhile))
        s.slices *= 2;
    for (int k = 0; k < COEFFICIENTS; k++)
        for (int64_t i = 0; i < fold && is_needed(k, use_of(dy, m), !y); i++)
            memcpy(repeated->of[k] + i * b->channels, m->of[k], (size_t)b->channels * sizeof(real));
    repeated->ramp = m->ramp;
    repeated->gates = m->gates;
    repeated->leak = m->leak;
    return s;
}

static void run_slices(const slicing *s)
{
    const double vectors = (double)(s->block->rows * s->block->channels / s->slices) / LANES;
    parallel_for(s->slices, 4 * vectors, slice_task, s);
}

/* These two take any block. */

static void sum_channels(const block *b, const real *x, const real *dy, const channel_map *m,
                         moments *sums)
{
    if (!is_tall(b)) {
        sweep_block(b, x, dy, m, NULL, sums);
        return;
    }
    channel_map repeated;
    double plain[MOST_PARTIAL_SUMS], weighted[MOST_PARTIAL_SUMS];
    slicing s = slice_rows(b, x, dy, m, NULL, &repeated);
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

static void map_channels(const block *b, const real *x, const real *dy, const channel_map *m,
                         real *y)
{
    if (!is_tall(b)) {
        sweep_block(b, x, dy, m, y, NULL);
        return;
    }
    channel_map repeated;
    const slicing s = slice_rows(b, x, dy, m, y, &repeated);
    run_slices(&s);
}
