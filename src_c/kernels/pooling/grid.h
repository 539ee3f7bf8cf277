/* Where the windows of a plane lie, as tables.
 *
 * A window is the product of a span on each axis. Spans are clipped to the plane, so that padding,
 * overhang and the three placements all end here, and no loop is longer than the data. Along the
 * innermost axis, neighbouring spans are bundled into strips with a window in each lane. */
#pragma once

#include "core/scratch.h"
#include "kernels/pooling/pool.h"
#include "simd/simd.h"

enum { DEPTH, ROWS, COLUMNS };

/* The windows of a strip start within this many elements, so that a tap is one vpick. */
enum { STRIP_REACH = 2 * LANES };

typedef struct {
    int32_t first; /* the first tap's offset in the plane */
    int32_t taps;
    int32_t index; /* the first tap's share of an index */
    real divisor;
} span;

typedef struct {
    ivec offset, taps, index; /* `offset` counts from `first` */
    vec divisor;
    int32_t first, lanes, most_taps;
} strip;

typedef struct {
    span *spans;
    int64_t count;
    int64_t step, index_step; /* from one tap to the next */
} grid_axis;

typedef struct {
    grid_axis axis[3];
    int64_t plane_size; /* of the tensor that the windows lie on */
    strip *strips;      /* NULL if the lanes are better spent along each window */
    int64_t strip_count;
    int64_t widest, height; /* the most columns in a window, and the most rows in all its depth */
} grid;

static inline int64_t grid_rows(const grid *g)
{
    return g->axis[DEPTH].count * g->axis[ROWS].count;
}

static inline int64_t most_taps(const grid_axis *a)
{
    int64_t most = 0;
    for (int64_t i = 0; i < a->count; i++)
        most = max64(most, a->spans[i].taps);
    return most;
}

static inline int64_t fractional_start(const pool_axis *a, int64_t window, double sample)
{
    const int64_t last = a->in - a->kernel;
    if (window == a->out - 1)
        return last;
    const double stride = (double)last / (double)(a->out - 1);
    return min64((int64_t)(((double)window + sample) * stride) - (int64_t)(sample * stride), last);
}

/* A span in positions along its own axis, with the number of its first tap for an index. */
static inline span place_window(const pool_plan *p, const pool_axis *a, int64_t window,
                                double sample)
{
    if (p->placement == WINDOWS_FRACTIONAL)
        return (span){fractional_start(a, window, sample), a->kernel, 0, a->kernel};
    if (p->placement == WINDOWS_ADAPTIVE) {
        const int64_t first = window * a->in / a->out;
        const int64_t taps = ceil_div((window + 1) * a->in, a->out) - first;
        return (span){first, taps, 0, taps};
    }
    const tap_range r = sliding_taps(a, window);
    const int64_t taps = r.end - r.begin, padded = min64(a->kernel, a->in + a->pad - r.origin);
    return (span){r.origin + r.begin * a->dilation, taps, r.begin,
                  p->count_padding ? padded : taps};
}

static inline int64_t count_spans(const pool_plan *p)
{
    return p->axis[DEPTH].out + p->axis[ROWS].out + p->axis[COLUMNS].out;
}

/* Fills `spans`, which has room for count_spans. Only fractional windows have `samples`. */
static inline void place_windows(grid *g, const pool_plan *p, const real *samples, span *spans)
{
    int64_t pitch = 1;
    for (int axis = COLUMNS; axis >= DEPTH; axis--) {
        const pool_axis *a = &p->axis[axis];
        const double sample = samples && COLUMNS - axis < p->rank ? samples[COLUMNS - axis] : 0;
        const int64_t step = min64(a->dilation, a->in) * pitch;
        const int64_t index_step = p->format == INDEX_FLAT     ? step
                                   : p->format == INDEX_PACKED ? 1 << 8 * axis
                                                               : axis == ROWS;
        for (int64_t i = 0; i < a->out; i++) {
            span s = place_window(p, a, i, sample);
            s.first *= pitch;
            s.index = p->format == INDEX_FLAT ? s.first : s.index * index_step;
            spans[i] = s;
        }
        g->axis[axis] = (grid_axis){spans, a->out, step, index_step};
        spans += a->out;
        pitch *= a->in;
    }
    g->plane_size = pitch;
}

/* The adjoint of undilated `windows`: for each element of the input, the windows that hold it.
 * `spans` has room for the lengths of the input's axes. */
static inline void invert_windows(grid *g, const grid *windows, const pool_plan *p, span *spans)
{
    int64_t pitch = 1;
    for (int axis = COLUMNS; axis >= DEPTH; axis--) {
        const grid_axis *a = &windows->axis[axis];
        int64_t begin = 0, end = 0;
        for (int64_t i = 0; i < p->axis[axis].in; i++) {
            const int64_t at = i * a->step;
            while (end < a->count && a->spans[end].first <= at)
                end++;
            while (begin < end && a->spans[begin].first + a->spans[begin].taps * a->step <= at)
                begin++;
            spans[i] = (span){min64(begin, a->count - 1) * pitch, end - begin, 0, 1};
        }
        g->axis[axis] = (grid_axis){spans, p->axis[axis].in, pitch, 0};
        spans += p->axis[axis].in;
        pitch *= a->count;
    }
    g->plane_size = pitch;
}

/* Windows that take in whole rows are runs of memory, and need one axis less. */
static inline void join_whole_rows(grid *g)
{
    grid_axis *depth = &g->axis[DEPTH], *rows = &g->axis[ROWS], *columns = &g->axis[COLUMNS];
    for (int round = 0; round < 2 && columns->count == 1; round++) {
        const span whole = columns->spans[0];
        if (rows->step != whole.taps * columns->step ||
            (whole.taps > 1 && rows->index_step != whole.taps * columns->index_step))
            return;
        for (span *s = rows->spans; s < rows->spans + rows->count; s++)
            *s = (span){s->first + whole.first, s->taps * whole.taps, s->index + whole.index,
                        s->divisor * whole.divisor};
        const grid_axis spare = *columns;
        spare.spans[0] = (span){0, 1, 0, 1};
        *columns = (grid_axis){rows->spans, rows->count, spare.step, rows->index_step / whole.taps};
        *rows = *depth;
        *depth = spare;
    }
}

/* Short rows leave lanes idle. If all rows of windows are equally high, lay them end to end, so
 * that a strip can run on from one into the next. */
static inline thnn_status chain_short_rows(grid *g, int64_t planes)
{
    enum { PLANES_TO_REPAY_TABLE = 32, MOST_CHAINED = 1024 };
    grid_axis *rows = &g->axis[ROWS], *columns = &g->axis[COLUMNS];
    const int64_t count = rows->count * columns->count;
    if (columns->count >= 2 * LANES || count > MOST_CHAINED ||
        planes * g->axis[DEPTH].count < PLANES_TO_REPAY_TABLE)
        return THNN_OK;
    for (int64_t i = 1; i < rows->count; i++)
        if (rows->spans[i].taps != rows->spans[0].taps)
            return THNN_OK;

    span *chain;
    TAKE_SCRATCH(chain, count);
    for (int64_t i = 0; i < rows->count; i++)
        for (int64_t j = 0; j < columns->count; j++) {
            const span row = rows->spans[i], s = columns->spans[j];
            chain[i * columns->count + j] =
                (span){row.first + s.first, s.taps, row.index + s.index, row.divisor * s.divisor};
        }
    columns->spans = chain;
    columns->count = count;
    rows->spans[0] = (span){0, rows->spans[0].taps, 0, 1};
    rows->count = 1;
    return THNN_OK;
}

/* Returns the number of strips, and writes them unless `strips` is NULL. */
static inline int64_t cut_strips(const grid_axis *columns, strip *strips)
{
    int64_t count = 0;
    for (int64_t i = 0, lanes; i < columns->count; i += lanes, count++) {
        const span *s = columns->spans + i;
        const int64_t limit = min64(LANES, columns->count - i);
        for (lanes = 1; lanes < limit && (uint32_t)(s[lanes].first - s->first) < STRIP_REACH;)
            lanes++;
        if (!strips)
            continue;
        strip *bundle = &strips[count];
        *bundle = (strip){.divisor = vsplat(1), .first = s->first, .lanes = lanes};
        for (int lane = 0; lane < lanes; lane++) {
            bundle->offset[lane] = s[lane].first - s->first;
            bundle->taps[lane] = s[lane].taps;
            bundle->index[lane] = s[lane].index;
            bundle->divisor[lane] = s[lane].divisor;
            bundle->most_taps = max64(bundle->most_taps, s[lane].taps);
        }
    }
    return count;
}
