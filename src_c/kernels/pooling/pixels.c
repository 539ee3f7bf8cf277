/* Maxima of images whose channels are adjacent, and so lie in the lanes. */
#include "core/parallel.h"
#include "kernels/pooling/window.h"

typedef struct {
    pool_axis rows, columns;
    int64_t channels;
    const real *from;
    real *to;
} job;

/* An item is a row of results. */
static void max_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    const int64_t down = j.columns.in * j.channels;
    real *to = j.to + begin * j.columns.out * j.channels;
    for (int64_t row = begin; row < end; row++) {
        const tap_range h = sliding_taps(&j.rows, row % j.rows.out);
        const real *top = j.from + (row / j.rows.out * j.rows.in + h.origin + h.begin) * down;
        for (int64_t column = 0; column < j.columns.out; column++, to += j.channels) {
            const tap_range w = sliding_taps(&j.columns, column);
            const real *corner = top + (w.origin + w.begin) * j.channels;
            for (int64_t c = 0; c < j.channels; c += LANES) {
                vec best = vsplat(-INFINITY);
                for (int64_t y = 0; y < h.end - h.begin; y++)
                    for (int64_t x = 0; x < w.end - w.begin; x++) {
                        const real *tap = corner + y * down + x * j.channels + c;
                        const vec value = vload_upto(tap, j.channels - c);
                        best = vselect(visnan(value), value, vmax(value, best));
                    }
                vstore_upto(to + c, best, j.channels - c);
            }
        }
    }
}

void KERNEL(pool_max_pixels)(const pool_plan *p, int64_t channels, const void *input, void *output)
{
    const job j = {p->axis[ROWS], p->axis[COLUMNS], channels, input, output};
    const double taps = (double)j.rows.kernel * (double)j.columns.kernel;
    const double vectors = (double)j.columns.out * (double)ceil_div(channels, LANES);
    parallel_for(p->planes * j.rows.out, 3 * taps * vectors, max_task, &j);
}
