#include "kernels/pooling/pixels.h"

#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/blend.h"
#include "kernels/pooling/window.h"

enum { WIDE = 4 }; /* vectors of channels at a time */

typedef struct {
    const grid *grid;
    int64_t channels;
    operands operands;
} job;

/* `room` is how far a store may run on, into what is yet to be written. */
INLINE void max_of_channels(int vectors, bool indexed, const job *j, const band *b, span s,
                            int64_t channel, int64_t at, int64_t room)
{
    const grid_axis *axis = j->grid->axis;
    const int64_t channels = j->channels;
    vec best[WIDE];
    ivec winner[WIDE];
    UNROLL
    for (int i = 0; i < vectors; i++) {
        best[i] = vsplat(-INFINITY);
        winner[i] = isplat(b->index + s.index);
    }
    for (int64_t t = 0; t < b->depth; t++)
        for (int64_t h = 0; h < b->height; h++) {
            const real *pixel = b->corner + channel +
                                (s.first + t * axis[DEPTH].step + h * axis[ROWS].step) * channels;
            const int64_t first =
                b->index + s.index + t * axis[DEPTH].index_step + h * axis[ROWS].index_step;
            for (int64_t w = 0; w < s.taps; w++, pixel += axis[COLUMNS].step * channels) {
                const ivec index = isplat((lane_int)(first + w * axis[COLUMNS].index_step));
                UNROLL
                for (int i = 0; i < vectors; i++) {
                    const vec x = vectors > 1 ? vload(pixel + i * LANES)
                                              : vload_upto(pixel, channels - channel);
                    const mask wins = beats(x, best[i]);
                    best[i] = vselect(wins, x, best[i]);
                    winner[i] = iselect(wins, index, winner[i]);
                }
            }
        }
    UNROLL
    for (int i = 0; i < vectors; i++) {
        vstore_upto(j->operands.to + at + i * LANES, best[i], vectors > 1 ? LANES : room);
        if (indexed)
            store_indices(j->operands.indices + at + i * LANES, winner[i],
                          vectors > 1 ? LANES : room);
    }
}

/* An item is a pixel of the result. */
INLINE void max_of_range(bool indexed, const job *j, int64_t begin, int64_t end)
{
    const grid_axis *axis = j->grid->axis;
    const int64_t channels = j->channels;
    for (int64_t pixel = begin; pixel < end;) {
        int64_t sample = pixel;
        const int64_t first = next_digit(&sample, axis[COLUMNS].count);
        const span inner = axis[ROWS].spans[next_digit(&sample, axis[ROWS].count)];
        const span outer = axis[DEPTH].spans[next_digit(&sample, axis[DEPTH].count)];
        const band b = {j->operands.from +
                            (sample * j->grid->plane_size + outer.first + inner.first) * channels,
                        outer.taps, inner.taps, outer.index + inner.index, 1};
        for (int64_t w = first; w < axis[COLUMNS].count && pixel < end; w++, pixel++) {
            const span s = axis[COLUMNS].spans[w];
            int64_t c = 0;
            for (; c + WIDE * LANES <= channels; c += WIDE * LANES)
                max_of_channels(WIDE, indexed, j, &b, s, c, pixel * channels + c, 0);
            for (; c < channels; c += LANES)
                max_of_channels(1, indexed, j, &b, s, c, pixel * channels + c,
                                (end - pixel) * channels - c);
        }
    }
}

static void max_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    if (j.operands.indices)
        max_of_range(true, &j, begin, end);
    else
        max_of_range(false, &j, begin, end);
}

void KERNEL(max_of_pixels)(const pool_plan *p, const grid *windows, const real *input, real *output,
                           int64_t *indices)
{
    const job j = {windows, p->inner, {input, NULL, output, indices}};
    double taps = 1;
    for (int axis = DEPTH; axis <= COLUMNS; axis++)
        taps *= (double)most_taps(&windows->axis[axis]);
    parallel_for(p->planes * pool_plane_out(p), (2 * taps + 4) * (double)ceil_div(p->inner, LANES),
                 max_task, &j);
}

typedef struct {
    const grid *windows, *holders;
} averaging;

static int64_t list_taps(const void *map, int axis, int64_t target, blend_tap *taps, real *divisor)
{
    const averaging *a = map;
    const grid_axis *along = &(a->holders ? a->holders : a->windows)->axis[axis];
    const span s = along->spans[target];
    for (int64_t i = 0, at = s.first / along->step; taps && i < s.taps; i++, at++)
        taps[i] = (blend_tap){at, a->holders ? 1 / a->windows->axis[axis].spans[at].divisor : 1};
    *divisor = s.divisor;
    return s.taps;
}

thnn_status KERNEL(average_of_pixels)(const pool_plan *p, const grid *windows, const grid *holders,
                                      const real *from, real *to)
{
    blending b = {p->planes, p->inner, .list = list_taps, .map = &(averaging){windows, holders}};
    for (int axis = DEPTH; axis <= COLUMNS; axis++) {
        b.source_size[axis] = holders ? p->axis[axis].out : p->axis[axis].in;
        b.target_size[axis] = holders ? p->axis[axis].in : p->axis[axis].out;
    }
    return KERNEL(blend_pixels)(&b, from, to);
}
