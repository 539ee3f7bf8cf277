#include "kernels/blend.h"

#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/long_sum.h"

enum {
    WIDE = 4,   /* vectors of channels at a time */
    BATCH = 10, /* pixels that are read side by side, each from end to end */
};

typedef struct {
    const blend_tap *first, *end; /* their positions are in elements */
    real divisor;
} tap_list;

/* An item is a target pixel. */
typedef struct {
    const blending *blending;
    tap_list *lists[3];
    const real *source;
    real *target;
    int64_t sample_elements;
} job;

typedef struct {
    const real *pixels[BATCH];
    real weights[BATCH];
    int count;
    bool resumes; /* whether it adds to an earlier batch */
    real divisor;
} batch;

/* The last vector has `left` channels, and `room` is how far its store may run on, into what is yet
 * to be written. */
INLINE void blend_vectors(int vectors, const batch *b, real *to, int64_t first, int64_t left,
                          int64_t room)
{
    vec sums[WIDE];
    UNROLL
    for (int i = 0; i < vectors; i++) /* from -0, so that a copy keeps the sign of 0 */
        sums[i] = b->resumes ? vload_upto(to + first + i * LANES, i == vectors - 1 ? left : LANES)
                             : vsplat(b->count ? -0.0f : 0);
    for (int k = 0; k < b->count; k++) {
        UNROLL
        for (int i = 0; i < vectors; i++)
            sums[i] =
                vfma(vsplat(b->weights[k]),
                     vload_upto(b->pixels[k] + first + i * LANES, i == vectors - 1 ? left : LANES),
                     sums[i]);
    }
    UNROLL
    for (int i = 0; i < vectors; i++)
        vstore_upto(to + first + i * LANES, b->divisor == 1 ? sums[i] : sums[i] / b->divisor,
                    i == vectors - 1 ? room : LANES);
}

INLINE void blend_batch(const batch *b, real *to, int64_t channels, int64_t room)
{
    int64_t first = 0;
    for (; first + WIDE * LANES <= channels; first += WIDE * LANES)
        blend_vectors(WIDE, b, to, first, LANES, LANES);
    const int64_t vectors = (channels - first + LANES - 1) / LANES,
                  last = first + (vectors - 1) * LANES;
    UNROLL
    for (int i = 1; i <= WIDE; i++)
        if (vectors == i)
            blend_vectors(i, b, to, first, channels - last, room - last);
}

/* Adds up all but the last batch of a pixel with many taps, and leaves that one in `b`. */
static void blend_many(batch *b, const real *from, tap_list rows, tap_list columns, real *to,
                       int64_t channels, int64_t room, real *carried)
{
    long_sum sum = {to, 1, channels, 0, carried, 0};
    for (const blend_tap *row = rows.first; row < rows.end; row++)
        for (const blend_tap *column = columns.first; column < columns.end; column++) {
            if (b->count == BATCH) {
                KERNEL(expect_term)(&sum);
                blend_batch(b, to, channels, room);
                b->count = 0;
                b->resumes = true;
            }
            b->pixels[b->count] = from + row->position + column->position;
            b->weights[b->count++] = row->weight * column->weight;
        }
    KERNEL(settle_sum)(&sum);
}

/* For channels that fit in one vector, and so need no batches. */
INLINE vec blend_narrow(const real *from, tap_list rows, tap_list columns, int64_t channels)
{
    vec total = vzero(), partial = vzero();
    for (const blend_tap *row = rows.first; row < rows.end; row++) {
        vec sum = vzero();
        for (const blend_tap *column = columns.first; column < columns.end; column++)
            sum = vfma(vsplat(row->weight * column->weight),
                       vload_upto(from + row->position + column->position, channels), sum);
        partial += sum;
        if ((row - rows.first) % SUMS_PER_CARRY == SUMS_PER_CARRY - 1)
            carry_over(&total, &partial);
    }
    return total + partial;
}

INLINE void blend_pixel(const real *from, tap_list rows, tap_list columns, real *to,
                        int64_t channels, int64_t room, real *carried)
{
    const int64_t taps = (rows.end - rows.first) * (columns.end - columns.first);
    const real divisor = rows.divisor * columns.divisor;
    if (taps == 1 && rows.first->weight * columns.first->weight == 1 && divisor == 1) {
        from += rows.first->position + columns.first->position;
        for (int64_t i = 0; i < channels; i += LANES)
            vstore_upto(to + i, vload_upto(from + i, channels - i), room - i);
        return;
    }
    if (channels <= LANES &&
        (taps == 0 || (taps > BATCH && columns.end - columns.first <= LONGEST_CHAIN))) {
        const vec sum = blend_narrow(from, rows, columns, channels);
        vstore_upto(to, taps ? sum / divisor : sum, room);
        return;
    }
    batch b;
    b.count = b.resumes = 0;
    b.divisor = 1;
    if (taps > BATCH)
        blend_many(&b, from, rows, columns, to, channels, room, carried);
    else
        for (const blend_tap *row = rows.first; row < rows.end; row++)
            for (const blend_tap *column = columns.first; column < columns.end; column++) {
                b.pixels[b.count] = from + row->position + column->position;
                b.weights[b.count++] = row->weight * column->weight;
            }
    b.divisor = divisor;
    blend_batch(&b, to, channels, room);
}

static tap_list join_rows(blend_tap *taps, const tap_list *frames, const tap_list *rows)
{
    blend_tap *next = taps;
    for (const blend_tap *frame = frames->first; frame < frames->end; frame++)
        for (const blend_tap *row = rows->first; row < rows->end; row++)
            *next++ = (blend_tap){frame->position + row->position, frame->weight * row->weight};
    return (tap_list){taps, next, frames->divisor * rows->divisor};
}

static bool are_equal(const tap_list *a, const tap_list *b)
{
    bool equal = a->end - a->first == b->end - b->first && a->divisor == b->divisor;
    for (int64_t i = 0; equal && i < a->end - a->first; i++)
        equal = a->first[i].position == b->first[i].position &&
                a->first[i].weight == b->first[i].weight;
    return equal;
}

static void blend_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const job *j = context;
    const int64_t channels = j->blending->channels, *size = j->blending->target_size;
    real *to = j->target + begin * channels, *const stop = j->target + end * channels;
    const real *const start = to;
    real *carried = scratch;
    blend_tap *row_taps = (blend_tap *)(carried + round_up(channels, LANES));
    for (int64_t count; begin < end && !interrupted(); begin += count) {
        int64_t sample = begin;
        const int64_t w = next_digit(&sample, size[2]), h = next_digit(&sample, size[1]);
        const tap_list rows =
            join_rows(row_taps, &j->lists[0][next_digit(&sample, size[0])], &j->lists[1][h]);
        const real *from = j->source + sample * j->sample_elements;
        count = min64(size[2] - w, end - begin);
        const bool repeats = h > 0 && w == 0 && to - size[2] * channels >= start &&
                             are_equal(&j->lists[1][h - 1], &j->lists[1][h]);
        if (repeats)
            memcpy(to, to - size[2] * channels, (size_t)(count * channels) * sizeof *to);
        else if (rows.first == rows.end)
            memset(to, 0, (size_t)(count * channels) * sizeof *to);
        else
            for (int64_t i = 0; i < count; i++)
                blend_pixel(from, rows, j->lists[2][w + i], to + i * channels, channels,
                            stop - to - i * channels, carried);
        to += count * channels;
    }
}

thnn_status KERNEL(blend_pixels)(const blending *b, const real *source, real *target)
{
    SCRATCH_SCOPE;
    job j = {b, .source = source, .target = target, .sample_elements = b->channels};
    int64_t pixels = b->samples, most[3] = {0};
    double taps_each = 1;
    for (int axis = 2; axis >= 0; j.sample_elements *= b->source_size[axis--]) {
        const int64_t size = b->target_size[axis];
        int64_t total = 0;
        real ignored;
        for (int64_t i = 0; i < size; i++)
            total += b->list(b->map, axis, i, NULL, &ignored);
        blend_tap *taps;
        TAKE_SCRATCH(taps, total + 1);
        TAKE_SCRATCH(j.lists[axis], size);
        for (int64_t i = 0; i < size; i++) {
            tap_list *list = &j.lists[axis][i];
            *list = (tap_list){taps, .divisor = 1};
            list->end = taps + b->list(b->map, axis, i, taps, &list->divisor);
            most[axis] = max64(most[axis], list->end - taps);
            for (; taps < list->end; taps++)
                taps->position *= j.sample_elements;
        }
        pixels *= size;
        taps_each *= (double)total / (double)size;
    }
    return parallel_for_with_scratch(pixels, (taps_each + 3) * (double)(b->channels / LANES + 3),
                                     round_up(b->channels, LANES) * (int64_t)sizeof(real) +
                                         most[0] * most[1] * (int64_t)sizeof(blend_tap),
                                     blend_task, &j);
}
