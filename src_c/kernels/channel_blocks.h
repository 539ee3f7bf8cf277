/* Sums and affine maps over a few neighbouring channels of a dense (rows, channels, plane) tensor.
 *
 * Long planes are taken one by one. Short ones would leave lanes idle, so there a row of the block
 * is one run of columns, each with its own copy of its channel's numbers. */
#pragma once

#include "kernels/gemm/epilogue.h"

enum { MAX_COLUMNS = 512 }; /* and so the most channels in a block */

typedef struct {
    int64_t rows, row_step, channels, plane;
    bool by_columns;
} block;

typedef real per_column[MAX_COLUMNS + CACHE_LINE / sizeof(real)]
    __attribute__((aligned(CACHE_LINE)));

/* With d = x - center, a map gives y = ramp(d * slope + shift + dy * gain). Taking the center off
 * first keeps the precision of data whose mean is large. */
enum { CENTER, SLOPE, SHIFT, GAIN, FROM, TO, COEFFICIENTS };

typedef struct {
    per_column of[COEFFICIENTS];
    const ramp *ramp; /* or NULL */
    bool gates;       /* whether dy is multiplied by `leak` wherever d is not between FROM and TO */
    real leak;
} channel_map;

/* What a pass reads beside x. It is a constant in each inlined copy of the loops. */
typedef enum { NO_DY, WHOLE_DY, GATED_DY } dy_use;

INLINE bool is_needed(int coefficient, dy_use use, bool for_sums)
{
    if (coefficient >= FROM)
        return use == GATED_DY;
    return coefficient == CENTER || (!for_sums && (coefficient != GAIN || use != NO_DY));
}

typedef struct {
    vec of[COEFFICIENTS];
} lane_map;

INLINE lane_map lanes_of_channel(const channel_map *m, int64_t c, dy_use use, bool for_sums)
{
    lane_map lanes = {0};
    UNROLL
    for (int k = 0; k < COEFFICIENTS; k++)
        if (is_needed(k, use, for_sums))
            lanes.of[k] = vsplat(m->of[k][c]);
    return lanes;
}

INLINE lane_map lanes_of_columns(const channel_map *m, int64_t i, int64_t left, dy_use use,
                                 bool for_sums)
{
    lane_map lanes = {0};
    UNROLL
    for (int k = 0; k < COEFFICIENTS; k++)
        if (is_needed(k, use, for_sums))
            lanes.of[k] = vload_upto(m->of[k] + i, left);
    return lanes;
}

/* Each channel's values for each of its columns: `m` itself, or else `buffer`. */
static inline const channel_map *spread(const block *b, const channel_map *m, channel_map *buffer,
                                        dy_use use, bool for_sums)
{
    if (b->plane == 1)
        return m;
    for (int k = 0; k < COEFFICIENTS; k++)
        for (int64_t c = 0; c < b->channels && is_needed(k, use, for_sums); c++)
            for (int64_t i = 0; i < b->plane; i += LANES)
                vstore(buffer->of[k] + c * b->plane + i, vsplat(m->of[k][c]));
    return buffer;
}

/* The arrays of a pass, and its settings in registers. */
typedef struct {
    const real *x, *dy;
    real *y;
    dy_use use;
    bool ramps, leaks;
    real leak;
    ramp_vectors ramp;
} sweep;

INLINE vec load_dy(const sweep *s, int64_t at, int64_t left, vec d, const lane_map *lanes)
{
    const vec dy = vload_upto(s->dy + at, left);
    if (s->use != GATED_DY)
        return dy;
    const mask outside = vle(d, lanes->of[FROM]) | vge(d, lanes->of[TO]);
    return vselect(outside, s->leaks ? dy * s->leak : vzero(), dy);
}

/* The sums of v and of v * d, where v is dy, or d itself without a dy. */
typedef struct {
    double plain[MAX_COLUMNS], weighted[MAX_COLUMNS];
} moments;

INLINE void add_terms(const sweep *s, int64_t at, int64_t left, const lane_map *lanes, vec *plain,
                      vec *weighted)
{
    vec d = vload_upto(s->x + at, left) - lanes->of[CENTER];
    if (left < LANES)
        d = vkeep(mask_first((int)left), d);
    const vec v = s->use == NO_DY ? d : load_dy(s, at, left, d, lanes);
    *plain += v;
    *weighted = vfma(v, d, *weighted);
}

/* The hardware does not foresee the jump from one row of a block to the next. */
INLINE void fetch_next_row(const block *b, const sweep *s, int64_t at)
{
    __builtin_prefetch(s->x + at + b->row_step);
    if (s->use != NO_DY)
        __builtin_prefetch(s->dy + at + b->row_step);
}

INLINE void sum_planes(const block *b, const sweep *s, const channel_map *m, moments *sums)
{
    enum { RUN = 256 * LANES, CHAINS = 4 }; /* a run is summed in the tensor's own precision */
    for (int64_t row = 0; row < b->rows; row++)
        for (int64_t c = 0; c < b->channels; c++) {
            const lane_map lanes = lanes_of_channel(m, c, s->use, true);
            int64_t at = row * b->row_step + c * b->plane;
            for (const int64_t plane_end = at + b->plane; at < plane_end;) {
                const int64_t end = min64(at + RUN, plane_end);
                vec plain[CHAINS] = {0}, weighted[CHAINS] = {0};
                for (; at + CHAINS * LANES <= end; at += CHAINS * LANES) {
                    UNROLL
                    for (int j = 0; j < CHAINS; j++) {
                        fetch_next_row(b, s, at + j * LANES);
                        add_terms(s, at + j * LANES, LANES, &lanes, &plain[j], &weighted[j]);
                    }
                }
                for (; at < end; at += LANES)
                    add_terms(s, at, end - at, &lanes, plain, weighted);
                sums->plain[c] += vsum((plain[0] + plain[1]) + (plain[2] + plain[3]));
                sums->weighted[c] +=
                    vsum((weighted[0] + weighted[1]) + (weighted[2] + weighted[3]));
            }
        }
}

/* Adds a fixed number of rows to the columns' sums, which are loaded and stored only once. */
INLINE void add_rows(const block *b, int rows, const sweep *s, int64_t at, const channel_map *m,
                     real *plain, real *weighted)
{
    const int64_t columns = b->channels * b->plane, step = b->row_step;
    for (int64_t i = 0; i < columns; i += LANES) {
        const lane_map lanes = lanes_of_columns(m, i, columns - i, s->use, true);
        vec p = vload(plain + i), w = vload(weighted + i);
        UNROLL
        for (int row = 0; row < rows; row++) {
            fetch_next_row(b, s, at + (row + rows - 1) * step + i);
            add_terms(s, at + row * step + i, columns - i, &lanes, &p, &w);
        }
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

INLINE void sum_columns(const block *b, const sweep *s, const channel_map *m, moments *sums)
{
    enum { RUN = 128, TOGETHER = 4 }; /* in rows */
    per_column plain, weighted;
    channel_map buffer;
    m = spread(b, m, &buffer, s->use, true);
    const size_t bytes = (size_t)round_up(b->channels * b->plane, LANES) * sizeof(real);
    for (int64_t row = 0; row < b->rows;) {
        const int64_t end = min64(row + RUN, b->rows);
        memset(plain, 0, bytes);
        memset(weighted, 0, bytes);
        for (; row + TOGETHER <= end; row += TOGETHER)
            add_rows(b, TOGETHER, s, row * b->row_step, m, plain, weighted);
        for (; row < end; row++)
            add_rows(b, 1, s, row * b->row_step, m, plain, weighted);
        add_to_channels(b, plain, sums->plain);
        add_to_channels(b, weighted, sums->weighted);
    }
}

INLINE void block_sums(const block *b, const sweep *s, const channel_map *m, moments *sums)
{
    memset(sums->plain, 0, (size_t)b->channels * sizeof(double));
    memset(sums->weighted, 0, (size_t)b->channels * sizeof(double));
    if (b->by_columns)
        sum_columns(b, s, m, sums);
    else
        sum_planes(b, s, m, sums);
}

INLINE void map_lanes(const sweep *s, int64_t at, int64_t left, const lane_map *lanes)
{
    const vec d = vload_upto(s->x + at, left) - lanes->of[CENTER];
    vec y = lanes->of[SHIFT];
    if (s->use != NO_DY)
        y = vfma(load_dy(s, at, left, d, lanes), lanes->of[GAIN], y);
    y = vfma(d, lanes->of[SLOPE], y);
    if (s->ramps)
        ramp_up(&s->ramp, &y, 1);
    vstore_upto(s->y + at, y, left);
}

INLINE void map_planes(const block *b, const sweep *s, const channel_map *m)
{
    for (int64_t row = 0; row < b->rows; row++)
        for (int64_t c = 0; c < b->channels; c++) {
            const lane_map lanes = lanes_of_channel(m, c, s->use, false);
            int64_t at = row * b->row_step + c * b->plane;
            const int64_t end = at + b->plane;
            /* Wide stores should not straddle cache lines. */
            const int64_t head =
                min64((int64_t)(-(uintptr_t)(s->y + at) % VECTOR_BYTES / sizeof(real)), b->plane);
            if (head)
                map_lanes(s, at, head, &lanes);
            for (at += head; at + LANES <= end; at += LANES)
                map_lanes(s, at, LANES, &lanes);
            if (at < end)
                map_lanes(s, at, end - at, &lanes);
        }
}

INLINE void map_column_lanes(const sweep *s, const channel_map *m, int64_t row, int64_t i,
                             int64_t left)
{
    const lane_map lanes = lanes_of_columns(m, i, left, s->use, false);
    map_lanes(s, row + i, left, &lanes);
}

INLINE void map_columns(const block *b, const sweep *s, const channel_map *m)
{
    channel_map buffer;
    m = spread(b, m, &buffer, s->use, false);
    const int64_t columns = b->channels * b->plane, rest = columns % LANES;
    for (int64_t at = 0, end = b->rows * b->row_step, step = b->row_step; at < end; at += step) {
        int64_t i = 0;
        for (; i < columns - rest; i += LANES)
            map_column_lanes(s, m, at, i, LANES);
        if (rest)
            map_column_lanes(s, m, at, i, rest);
    }
}

INLINE void sweep_as(dy_use use, const block *b, sweep s, const channel_map *m, moments *sums)
{
    s.use = use;
    s.ramps &= use != GATED_DY;
    if (sums)
        block_sums(b, &s, m, sums);
    else if (b->by_columns)
        map_columns(b, &s, m);
    else
        map_planes(b, &s, m);
}

static inline dy_use use_of(const real *dy, const channel_map *m)
{
    return !dy ? NO_DY : m->gates ? GATED_DY : WHOLE_DY;
}

/* Finds the sums if they are given, and otherwise maps x and any dy to y. */
static void sweep_block(const block *b, const real *x, const real *dy, const channel_map *m,
                        real *y, moments *sums)
{
    sweep s = {x, dy, y, .ramps = m->ramp, .leaks = m->leak != 0, .leak = m->leak};
    if (m->ramp)
        s.ramp = splat_ramp(m->ramp);
    switch (use_of(dy, m)) {
    case NO_DY:
        sweep_as(NO_DY, b, s, m, sums);
        break;
    case WHOLE_DY:
        sweep_as(WHOLE_DY, b, s, m, sums);
        break;
    case GATED_DY:
        sweep_as(GATED_DY, b, s, m, sums);
    }
}
