#include "kernels/convolution/depthwise/stencil.h"

enum { SUMS = 9 }; /* in flight at once: enough to hide latency, and one 3 x 3 filter */

void KERNEL(apply_stencil)(const stencil *s, real *target, const real *source, const real *factor,
                           bool add)
{
    for (int64_t first = 0; first < s->results; first += SUMS) {
        const int64_t count = min64(s->results - first, SUMS);
        const real *from[SUMS];
        vec sums[SUMS];
        UNROLL
        for (int i = 0; i < SUMS; i++) {
            from[i] = source + s->sources[first + (i < count ? i : 0)];
            sums[i] = vzero();
        }
        for (int64_t k = 0; k < s->terms; k++) {
            const vec weight = vload(factor + s->factors[k]);
            const int64_t shift = s->shifts[k];
            UNROLL
            for (int i = 0; i < SUMS; i++)
                sums[i] = vfma(weight, vload(from[i] + shift), sums[i]);
        }
        const int32_t *targets = s->targets + first;
        UNROLL
        for (int i = 0; i < SUMS; i++)
            if (i < count)
                vstore(target + targets[i], add ? sums[i] + vload(target + targets[i]) : sums[i]);
    }
}

/* Lists the cells of a lattice in a band `width` cells wide. */
static int64_t list_cells(int32_t *list, int64_t width, range rows, int64_t row_step, range columns,
                          int64_t column_step)
{
    for (int64_t i = 0; i < rows.count; i++)
        for (int64_t j = 0; j < columns.count; j++)
            *list++ =
                (int32_t)(((rows.first + i * row_step) * width + columns.first + j * column_step) *
                          LANES);
    return rows.count * columns.count;
}

stencil KERNEL(forward_stencil)(const convolution *conv, const extents *e, stencil s)
{
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    const range rows = {0, e->y_rows.count}, columns = {0, e->y_columns.count};
    const range down = {0, h->kernel}, across = {0, w->kernel};
    s.results = list_cells(s.sources, e->x_columns.count, rows, h->stride, columns, w->stride);
    list_cells(s.targets, columns.count, rows, 1, columns, 1);
    s.terms = list_cells(s.shifts, e->x_columns.count, down, h->dilation, across, w->dilation);
    list_cells(s.factors, w->kernel, down, 1, across, 1);
    return s;
}

/* The taps that meet input `at`, and the place in the band of y of the first one's output. */
typedef struct {
    range taps;
    int64_t period, output, output_step;
} phase_taps;

static phase_taps taps_at(const conv_axis *axis, int64_t at, range outputs)
{
    const int64_t common = gcd64(axis->stride, axis->dilation), period = axis->stride / common;
    const int64_t tap = first_tap(axis, at);
    return (phase_taps){{tap, ceil_div(axis->kernel - tap, period)},
                        period,
                        (at + axis->pad - tap * axis->dilation) / axis->stride - outputs.first,
                        -axis->dilation / common};
}

int64_t KERNEL(adjoint_stencils)(const convolution *conv, const extents *e, stencil s,
                                 stencil *list)
{
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    int64_t count = 0;
    for (int64_t i = 0; i < min64(h->stride, e->x_rows.count); i++)
        for (int64_t j = 0; j < min64(w->stride, e->x_columns.count); j++) {
            const phase_taps down = taps_at(h, e->x_rows.first + i, e->y_rows);
            const phase_taps across = taps_at(w, e->x_columns.first + j, e->y_columns);
            const range rows = {i, ceil_div(e->x_rows.count - i, h->stride)};
            const range columns = {j, ceil_div(e->x_columns.count - j, w->stride)};
            s.results =
                list_cells(s.targets, e->x_columns.count, rows, h->stride, columns, w->stride);
            list_cells(s.sources, e->y_columns.count, (range){0, rows.count}, 1,
                       (range){0, columns.count}, 1);
            s.terms = list_cells(s.factors, w->kernel, down.taps, down.period, across.taps,
                                 across.period);
            list_cells(s.shifts, e->y_columns.count, (range){down.output, down.taps.count},
                       down.output_step, (range){across.output, across.taps.count},
                       across.output_step);
            list[count++] = s;
            s = (stencil){s.sources + s.results,
                          s.targets + s.results,
                          s.shifts + s.terms,
                          s.factors + s.terms,
                          0,
                          0};
        }
    return count;
}
