/* Sums and affine maps over a few neighbouring channels of a dense (rows, channels, plane) tensor.
 *
 * Long planes are taken one by one. Short ones would leave lanes idle, so there a row of the block
 * is one run of columns, each with its own copy of its channel's numbers. */
#pragma once

#include "simd/simd.h"

enum { MAX_COLUMNS = 512 }; /* and so the most channels in a block */

typedef struct {
    int64_t rows, row_step, channels, plane;
    bool by_columns;
} block;

typedef real per_column[MAX_COLUMNS + LANES] __attribute__((aligned(CACHE_LINE)));

/* Each channel's value for each of its columns: `values` itself, or else `buffer`. */
static inline const real *spread(const block *b, const real *values, real *buffer)
{
    if (b->plane == 1)
        return values;
    for (int64_t c = 0; c < b->channels; c++)
        for (int64_t i = 0; i < b->plane; i += LANES)
            vstore(buffer + c * b->plane + i, vsplat(values[c]));
    return buffer;
}

/* With d = x - center: the sums of v and of v * d, where v is dy, or d itself without a dy. */
typedef struct {
    double plain[MAX_COLUMNS], weighted[MAX_COLUMNS];
} moments;

INLINE void add_terms(const real *x, const real *dy, int64_t at, int64_t left, vec center,
                      vec *plain, vec *weighted)
{
    vec d = vload_upto(x + at, left) - center;
    if (left < LANES)
        d = vkeep(mask_first((int)left), d);
    const vec v = dy ? vload_upto(dy + at, left) : d;
    *plain += v;
    *weighted = vfma(v, d, *weighted);
}

/* The hardware does not foresee the jump from one row of a block to the next. */
INLINE void fetch_next_row(const block *b, const real *x, const real *dy, int64_t at)
{
    __builtin_prefetch(x + at + b->row_step);
    if (dy)
        __builtin_prefetch(dy + at + b->row_step);
}

INLINE void sum_planes(const block *b, const real *x, const real *dy, const real *center,
                       moments *sums)
{
    enum { RUN = 256 * LANES, CHAINS = 4 }; /* a run is summed in the tensor's own precision */
    for (int64_t row = 0; row < b->rows; row++)
        for (int64_t c = 0; c < b->channels; c++) {
            const vec middle = vsplat(center[c]);
            int64_t at = row * b->row_step + c * b->plane;
            for (const int64_t plane_end = at + b->plane; at < plane_end;) {
                const int64_t end = min64(at + RUN, plane_end);
                vec plain[CHAINS] = {0}, weighted[CHAINS] = {0};
                for (; at + CHAINS * LANES <= end; at += CHAINS * LANES) {
                    UNROLL
                    for (int j = 0; j < CHAINS; j++) {
                        fetch_next_row(b, x, dy, at + j * LANES);
                        add_terms(x, dy, at + j * LANES, LANES, middle, &plain[j], &weighted[j]);
                    }
                }
                for (; at < end; at += LANES)
                    add_terms(x, dy, at, end - at, middle, plain, weighted);
                sums->plain[c] += vsum((plain[0] + plain[1]) + (plain[2] + plain[3]));
                sums->weighted[c] +=
                    vsum((weighted[0] + weighted[1]) + (weighted[2] + weighted[3]));
            }
        }
}

/* Adds a fixed number of rows to the columns' sums, which are loaded and stored only once. */
INLINE void add_rows(const block *b, int rows, const real *x, const real *dy, int64_t at,
                     const real *centers, real *plain, real *weighted)
{
    const int64_t columns = b->channels * b->plane, step = b->row_step;
    for (int64_t i = 0; i < columns; i += LANES) {
        const vec middle = vload_upto(centers + i, columns - i);
        vec p = vload(plain + i), w = vload(weighted + i);
        UNROLL
        for (int row = 0; row < rows; row++)
            add_terms(x, dy, at + row * step + i, columns - i, middle, &p, &w);
        vstore(plain + i, p);
        vstore(weighted + i, w);
    }
}

static inline void add_to_channels(const block *b, const real *columns, double *sums)
{
    if (b->plane == 1) {
        for (int64_t c = 0; c < b->channels; c++)
            sums[c] += columns[c];
        return;
    }
    for (int64_t c = 0; c < b->channels; c++) {
        vec sum = vzero();
        for (int64_t i = 0; i < b->plane; i += LANES)
            sum += vload_upto(columns + c * b->plane + i, b->plane - i);
        sums[c] += vsum(sum);
    }
}

INLINE void sum_columns(const block *b, const real *x, const real *dy, const real *center,
                        moments *sums)
{
    enum { RUN = 128, TOGETHER = 4 }; /* in rows */
    per_column buffer, plain, weighted;
    const real *centers = spread(b, center, buffer);
    const size_t bytes = (size_t)round_up(b->channels * b->plane, LANES) * sizeof(real);
    for (int64_t row = 0; row < b->rows;) {
        const int64_t end = min64(row + RUN, b->rows);
        memset(plain, 0, bytes);
        memset(weighted, 0, bytes);
        for (; row + TOGETHER <= end; row += TOGETHER)
            add_rows(b, TOGETHER, x, dy, row * b->row_step, centers, plain, weighted);
        for (; row < end; row++)
            add_rows(b, 1, x, dy, row * b->row_step, centers, plain, weighted);
        add_to_channels(b, plain, sums->plain);
        add_to_channels(b, weighted, sums->weighted);
    }
}

/* Inlined, so that a caller's `dy` of NULL leaves no branch. */
INLINE void block_sums(const block *b, const real *x, const real *dy, const real *center,
                       moments *sums)
{
    memset(sums->plain, 0, (size_t)b->channels * sizeof(double));
    memset(sums->weighted, 0, (size_t)b->channels * sizeof(double));
    if (b->by_columns)
        sum_columns(b, x, dy, center, sums);
    else
        sum_planes(b, x, dy, center, sums);
}

/* y = (x - center) * slope + shift, plus dy * gain if there is a dy. Taking the center off first
 * keeps the precision of data whose mean is large. */
typedef struct {
    per_column center, slope, shift, gain;
} channel_map;

INLINE void map_lanes(const real *x, const real *dy, real *y, int64_t at, int64_t left, vec center,
                      vec slope, vec shift, vec gain)
{
    if (dy)
        shift = vfma(vload_upto(dy + at, left), gain, shift);
    vstore_upto(y + at, vfma(vload_upto(x + at, left) - center, slope, shift), left);
}

INLINE void map_planes(const block *b, const real *x, const real *dy, const channel_map *m, real *y)
{
    for (int64_t row = 0; row < b->rows; row++)
        for (int64_t c = 0; c < b->channels; c++) {
            const vec center = vsplat(m->center[c]), slope = vsplat(m->slope[c]);
            const vec shift = vsplat(m->shift[c]), gain = dy ? vsplat(m->gain[c]) : vzero();
            int64_t at = row * b->row_step + c * b->plane;
            const int64_t end = at + b->plane;
            /* Wide stores should not straddle cache lines. */
            const int64_t head =
                min64((int64_t)(-(uintptr_t)(y + at) % VECTOR_BYTES / sizeof(real)), b->plane);
            if (head)
                map_lanes(x, dy, y, at, head, center, slope, shift, gain);
            for (at += head; at + LANES <= end; at += LANES)
                map_lanes(x, dy, y, at, LANES, center, slope, shift, gain);
            if (at < end)
                map_lanes(x, dy, y, at, end - at, center, slope, shift, gain);
        }
}

INLINE void map_columns(const block *b, const real *x, const real *dy, const channel_map *m,
                        real *y)
{
    channel_map buffers;
    const real *center = spread(b, m->center, buffers.center);
    const real *slope = spread(b, m->slope, buffers.slope);
    const real *shift = spread(b, m->shift, buffers.shift);
    const real *gain = dy ? spread(b, m->gain, buffers.gain) : slope;
    const int64_t columns = b->channels * b->plane, rest = columns % LANES;
    for (int64_t at = 0, end = b->rows * b->row_step, step = b->row_step; at < end; at += step) {
        int64_t i = 0;
        for (; i < columns - rest; i += LANES)
            map_lanes(x, dy, y, at + i, LANES, vload(center + i), vload(slope + i),
                      vload(shift + i), vload(gain + i));
        if (rest)
            map_lanes(x, dy, y, at + i, rest, vload_n(center + i, rest), vload_n(slope + i, rest),
                      vload_n(shift + i, rest), vload_n(gain + i, rest));
    }
}

INLINE void block_map(const block *b, const real *x, const real *dy, const channel_map *m, real *y)
{
    if (b->by_columns)
        map_columns(b, x, dy, m, y);
    else
        map_planes(b, x, dy, m, y);
}
