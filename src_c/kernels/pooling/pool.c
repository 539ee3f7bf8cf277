/* Maxima and averages over the windows of a grid. */
#include "core/parallel.h"
#include "kernels/map.h"
#include "kernels/pooling/pixels.h"
#include "kernels/pooling/window.h"

/* How a row of results is computed. From 1 on, it is by strips of that constant width. */
enum { BY_WINDOWS = -2, BY_GUARDED_STRIPS = -1, BY_STRIPS = 0 };

/* Rows `begin` to `end - 1` of the results, counted across planes. */
INLINE void walk_rows(reduction kind, int method, grid g, operands o, int64_t begin, int64_t end)
{
    const int64_t depths = g.axis[DEPTH].count, rows = g.axis[ROWS].count;
    const int64_t columns = g.axis[COLUMNS].count, stop = end * columns;
    const real *plane = o.from + begin / (depths * rows) * g.plane_size;
    int64_t t = begin / rows % depths, h = begin % rows;

    for (int64_t at = begin * columns; at < stop;) {
        const span outer = g.axis[DEPTH].spans[t], inner = g.axis[ROWS].spans[h];
        const band b = {plane + outer.first + inner.first, outer.taps, inner.taps,
                        outer.index + inner.index, outer.divisor * inner.divisor};
        /* In the gradient of tall windows, most rows are like the one above. */
        if (kind == AVERAGE && h > 0 && at > begin * columns && columns >= 2 * LANES &&
            memcmp(&g.axis[ROWS].spans[h - 1], &g.axis[ROWS].spans[h], sizeof(span)) == 0) {
            memcpy(o.to + at, o.to + at - columns, (size_t)columns * sizeof(real));
            at += columns;
        } else if (method == BY_WINDOWS)
            for (int64_t i = 0; i < columns; i++, at++)
                (kind == MAXIMUM ? max_window : average_window)(&g, &b, g.axis[COLUMNS].spans[i],
                                                                &o, at);
        else
            for (const strip *s = g.strips; s < g.strips + g.strip_count; at += s++->lanes)
                reduce_strip(kind, &g, &b, s, method > 0 ? method : s->most_taps, &o, at, stop - at,
                             method == BY_GUARDED_STRIPS);
        if (++h < rows)
            continue;
        h = 0;
        if (++t < depths)
            continue;
        t = 0;
        plane += g.plane_size;
    }
}

/* The first row, from `begin` on, after which a strip's loads might pass the end of the tensor. */
static int64_t first_guarded_row(const grid *g, const operands *o, int64_t begin, int64_t end)
{
    const grid_axis *axis = g->axis;
    int64_t reach = 0;
    for (int64_t i = 0; i < g->strip_count; i++)
        reach = max64(reach, g->strips[i].first + g->widest * axis[COLUMNS].step + STRIP_REACH);
    const int64_t size = o->from_end - o->from, rows = grid_rows(g);
    /* Dilated windows need not end in order, so look at each row of the planes in doubt. */
    for (int64_t plane = max64((size - reach) / g->plane_size, begin / rows); plane * rows < end;
         plane++) {
        int64_t row = plane * rows;
        for (int64_t t = 0; t < axis[DEPTH].count; t++)
            for (int64_t h = 0; h < axis[ROWS].count; h++, row++) {
                const span outer = axis[DEPTH].spans[t], inner = axis[ROWS].spans[h];
                const int64_t last = outer.first + (outer.taps - 1) * axis[DEPTH].step +
                                     inner.first + (inner.taps - 1) * axis[ROWS].step;
                if (plane * g->plane_size + last + reach > size)
                    return clamp64(row, begin, end);
            }
    }
    return end;
}

INLINE void reduce_rows(reduction kind, const grid *g, const operands *o, int64_t begin,
                        int64_t end)
{
    if (!g->strips) {
        walk_rows(kind, BY_WINDOWS, *g, *o, begin, end);
        return;
    }
    const int64_t guarded = kind == AVERAGE && g->height * g->widest > LONGEST_CHAIN
                                ? begin
                                : first_guarded_row(g, o, begin, end);
    if (g->widest == 1)
        walk_rows(kind, 1, *g, *o, begin, guarded);
    else if (g->widest == 2)
        walk_rows(kind, 2, *g, *o, begin, guarded);
    else if (g->widest == 3)
        walk_rows(kind, 3, *g, *o, begin, guarded);
    else
        walk_rows(kind, BY_STRIPS, *g, *o, begin, guarded);
    if (guarded < end)
        walk_rows(kind, BY_GUARDED_STRIPS, *g, *o, guarded, end);
}

typedef struct {
    grid grid;
    operands operands;
    const pool_plan *plan;
    const real *divisors; /* of each window of a plane, where they differ */
} job;

static void max_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    reduce_rows(MAXIMUM, &j->grid, &j->operands, begin, end);
}

static void average_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    reduce_rows(AVERAGE, &j->grid, &j->operands, begin, end);
}

/* Global pooling of small planes, where walking the grid would cost more than the sums. */
static void plane_average_task(const void *context, int64_t begin, int64_t end,
                               UNUSED void *scratch)
{
    const job *j = context;
    const grid_axis *a = j->grid.axis;
    const int64_t size = j->grid.plane_size;
    const real divisor =
        a[DEPTH].spans->divisor * a[ROWS].spans->divisor * a[COLUMNS].spans->divisor;
    for (int64_t plane = begin; plane < end; plane++)
        j->operands.to[plane] = vsum(sum_run(j->operands.from + plane * size, size)) / divisor;
}

/* Shapes a grid for speed, chooses between strips and windows, and estimates a row's cycles. */
static thnn_status arrange(grid *g, reduction kind, int64_t planes, double *row_cycles)
{
    join_whole_rows(g);
    TRY(chain_short_rows(g, planes));
    const grid_axis *columns = &g->axis[COLUMNS];
    g->widest = most_taps(columns);
    g->strip_count = cut_strips(columns, NULL);
    g->strips = NULL;

    g->height = most_taps(&g->axis[DEPTH]) * most_taps(&g->axis[ROWS]);
    const double height = (double)g->height;
    const double vectors = (double)ceil_div(g->widest, LANES);
    const double window = kind == MAXIMUM ? height * (4 * vectors + 24) : height * 2 * vectors + 8;
    const double by_windows = (double)columns->count * window;
    const double by_strips =
        (double)g->strip_count * (height * (double)g->widest * (kind == MAXIMUM ? 4 : 2) + 8);
    if (columns->step == 1 && by_windows < by_strips) {
        *row_cycles = by_windows;
        return THNN_OK;
    }
    *row_cycles = by_strips;
    TAKE_SCRATCH(g->strips, g->strip_count);
    cut_strips(columns, g->strips);
    return THNN_OK;
}

/* The divisor of every window, or 0 if they differ. */
static real common_divisor(const grid *g)
{
    real divisor = 1;
    for (const grid_axis *a = g->axis; a < g->axis + 3; a++) {
        for (int64_t i = 1; i < a->count; i++)
            if (a->spans[i].divisor != a->spans[0].divisor)
                return 0;
        divisor *= a->spans[0].divisor;
    }
    return divisor;
}

static bool is_global(const grid *g)
{
    int64_t taps = 1;
    for (const grid_axis *a = g->axis; a < g->axis + 3; a++)
        taps *= a->count == 1 ? a->spans->taps : 0;
    return taps == g->plane_size;
}

static thnn_status reduce(reduction kind, job *j)
{
    double row_cycles;
    TRY(arrange(&j->grid, kind, j->plan->planes, &row_cycles));
    const grid *g = &j->grid;
    const bool global = is_global(g) && g->plane_size <= LONGEST_CHAIN * LANES;
    task *run = kind == MAXIMUM ? max_task : global ? plane_average_task : average_task;
    parallel_for(j->plan->planes * grid_rows(g), row_cycles, run, j);
    return THNN_OK;
}

/* Spans in rising order end a strip only by filling its lanes or by leaving its reach. */
static int64_t most_fractional_strips(const pool_plan *p)
{
    return p->axis[COLUMNS].out / LANES + p->axis[COLUMNS].in / STRIP_REACH + 1;
}

/* Each plane has a grid of its own. */
static void fractional_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    job j = *(const job *)context;
    const pool_plan *p = j.plan;
    const int64_t rows = p->axis[DEPTH].out * p->axis[ROWS].out;
    j.grid.strips = scratch;
    j.grid.widest = p->axis[COLUMNS].kernel;
    span *spans = (span *)(j.grid.strips + most_fractional_strips(p));
    for (int64_t plane = begin / rows; plane * rows < end; plane++) {
        place_windows(&j.grid, p, (const real *)p->samples + plane * p->rank, spans);
        j.grid.strip_count = cut_strips(&j.grid.axis[COLUMNS], j.grid.strips);
        max_task(&j, max64(begin, plane * rows), min64(end, (plane + 1) * rows), NULL);
    }
}

/* Global pooling with channels last is a sum of rows. */
static thnn_status average_large_images(const pool_plan *p, const grid *g, const real *input,
                                        real *output)
{
    memset(output, 0, (size_t)(p->planes * p->inner) * sizeof *output);
    for (int64_t i = 0; i < p->planes; i++) {
        const thnn_tensor means = thnn_dense(output + i * p->inner, REAL_DTYPE, 1, &p->inner);
        const thnn_tensor image = thnn_dense((real *)input + i * g->plane_size * p->inner,
                                             REAL_DTYPE, 2, (int64_t[]){g->plane_size, p->inner});
        KERNEL(map_sum_channels)(&means, EXPRESSION(identity, {&image}), 1,
                                 1 / (double)common_divisor(g));
    }
    return THNN_OK;
}

static thnn_status forward(reduction kind, const pool_plan *p, const real *input, real *output,
                           int64_t *indices)
{
    if (p->planes == 0)
        return THNN_OK;
    job j = {.operands = {input, input + p->planes * pool_plane_in(p), output, indices}, .plan = p};
    if (p->placement == WINDOWS_FRACTIONAL) {
        const pool_axis *a = p->axis;
        const double taps = (double)(a[DEPTH].kernel * a[ROWS].kernel * a[COLUMNS].kernel);
        return parallel_for_with_scratch(p->planes * a[DEPTH].out * a[ROWS].out,
                                         (double)most_fractional_strips(p) * (4 * taps + 8),
                                         most_fractional_strips(p) * sizeof(strip) +
                                             count_spans(p) * sizeof(span),
                                         fractional_task, &j);
    }
    SCRATCH_SCOPE;
    span *spans;
    TAKE_SCRATCH(spans, count_spans(p));
    place_windows(&j.grid, p, NULL, spans);
    if (p->inner == 1 && (kind == AVERAGE || indices))
        return reduce(kind, &j);
    if (kind == AVERAGE && is_global(&j.grid) && j.grid.plane_size > LONGEST_CHAIN * LANES)
        return average_large_images(p, &j.grid, input, output);
    if (kind == AVERAGE)
        return KERNEL(average_of_pixels)(p, &j.grid, NULL, input, output);
    KERNEL(max_of_pixels)(p, &j.grid, input, output, indices);
    return THNN_OK;
}

thnn_status KERNEL(pool_max)(const pool_plan *p, const void *input, void *output, int64_t *indices)
{
    return forward(MAXIMUM, p, input, output, indices);
}

thnn_status KERNEL(pool_average)(const pool_plan *p, const void *input, void *output)
{
    return forward(AVERAGE, p, input, output, NULL);
}

static void list_divisors(const grid *g, real *divisors)
{
    const grid_axis *a = g->axis;
    for (int64_t t = 0; t < a[DEPTH].count; t++)
        for (int64_t h = 0; h < a[ROWS].count; h++)
            for (int64_t w = 0; w < a[COLUMNS].count; w++)
                *divisors++ = a[DEPTH].spans[t].divisor * a[ROWS].spans[h].divisor *
                              a[COLUMNS].spans[w].divisor;
}

/* How many planes are divided at a time: enough to share the cost of starting a walk. */
static int64_t planes_to_divide(const grid *g) { return ceil_div(2048, g->plane_size); }

static void divide_and_sum_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const job *whole = context;
    const int64_t rows = grid_rows(&whole->grid), size = whole->grid.plane_size;
    real *restrict shares = scratch;
    job part = *whole;
    for (int64_t first = begin / rows, planes; first * rows < end; first += planes) {
        planes = min64(planes_to_divide(&whole->grid), ceil_div(end, rows) - first);
        const real *gradient = whole->operands.from + first * size;
        for (int64_t at = 0; at < planes * size; at += size)
            for (int64_t i = 0; i < size; i++)
                shares[at + i] = gradient[at + i] / whole->divisors[i];
        real *to = whole->operands.to + first * pool_plane_in(whole->plan);
        part.operands = (operands){shares, shares + planes * size, to, NULL};
        average_task(&part, max64(begin - first * rows, 0),
                     min64(end - first * rows, planes * rows), NULL);
    }
}

/* The gradient of global pooling. An item is a plane. */
static void broadcast_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    const int64_t inner = j->plan->inner, size = inner * pool_plane_in(j->plan);
    for (int64_t plane = begin; plane < end; plane++) {
        const real *from = j->operands.from + plane * inner;
        real *to = j->operands.to + plane * size;
        if (inner == 1) {
            const vec share = vsplat(*from / *j->divisors);
            for (int64_t i = 0; i < size; i += LANES)
                vstore_upto(to + i, share, (end - plane) * size - i);
            continue;
        }
        for (int64_t i = 0; i < inner; i++)
            to[i] = from[i] / *j->divisors;
        for (int64_t done = inner, n; done < size; done += n) {
            n = min64(min64(done, round_up(1024, inner)), size - done);
            memcpy(to + done, to, (size_t)n * sizeof *to);
        }
    }
}

/* An element's gradient is a sum over the windows that hold it, and those form a window on the
 * output. So this is pooling too, and each element is written once. */
thnn_status KERNEL(pool_average_backward)(const pool_plan *p, const void *grad_output,
                                          void *grad_input)
{
    if (p->planes == 0)
        return THNN_OK;
    SCRATCH_SCOPE;
    span *spans;
    TAKE_SCRATCH(spans,
                 count_spans(p) + p->axis[DEPTH].in + p->axis[ROWS].in + p->axis[COLUMNS].in);
    grid windows;
    place_windows(&windows, p, NULL, spans);
    const real *from = grad_output;
    job j = {.operands = {from, from + p->planes * pool_plane_out(p), grad_input, NULL}, .plan = p};
    const real divisor = common_divisor(&windows);
    if (is_global(&windows)) {
        j.divisors = &divisor;
        parallel_for(p->planes, (double)(p->inner * windows.plane_size) / 4, broadcast_task, &j);
        return THNN_OK;
    }
    invert_windows(&j.grid, &windows, p, spans + count_spans(p));
    if (p->inner > 1)
        return KERNEL(average_of_pixels)(p, &windows, &j.grid, from, grad_input);

    if (divisor) {
        for (int64_t t = 0; t < j.grid.axis[DEPTH].count; t++)
            j.grid.axis[DEPTH].spans[t].divisor = divisor;
        return reduce(AVERAGE, &j);
    }
    real *divisors;
    TAKE_SCRATCH(divisors, j.grid.plane_size);
    list_divisors(&windows, divisors);
    j.divisors = divisors;
    double row_cycles;
    TRY(arrange(&j.grid, AVERAGE, p->planes, &row_cycles));
    return parallel_for_with_scratch(p->planes * grid_rows(&j.grid), row_cycles,
                                     planes_to_divide(&j.grid) * j.grid.plane_size * sizeof(real),
                                     divide_and_sum_task, &j);
}
