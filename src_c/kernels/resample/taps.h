/* The rules: which source positions on an axis make up one target position, with what weights. */
#pragma once

#include "kernels/resample/resample.h"
#include "simd/simd.h"

/* Ascending positions, whose weights are never 0. */
typedef struct {
    int64_t first, count;
    int64_t gap[2];         /* positions passed over after taps 0 and 1, by a reflection */
    double distance, slope; /* tap k lies `distance + k * slope` input pixels off */
    int outside; /* -1 or 1 if taps on that side lie beyond the last centre, and count in full */
} taps;

INLINE int64_t tap_position(const taps *t, int64_t k)
{
    return t->first + k + (k > 0 ? t->gap[0] : 0) + (k > 1 ? t->gap[1] : 0);
}

INLINE real tap_weight(const taps *t, int64_t k)
{
    const double distance = t->distance + (double)k * t->slope;
    return distance * t->outside > 0 ? 1 : (real)(1 - fabs(distance));
}

INLINE int64_t source_length(const resampling *map, int axis)
{
    return map->transposed ? map->axis[axis].out : map->axis[axis].in;
}

INLINE int64_t target_length(const resampling *map, int axis)
{
    return map->transposed ? map->axis[axis].in : map->axis[axis].out;
}

/* Whether every target element is a copy of one source element. */
INLINE bool only_copies(const resampling *map)
{
    return !map->transposed && map->rule < RESAMPLE_LINEAR;
}

INLINE taps tap_run(int64_t first, int64_t end)
{
    return (taps){.first = first, .count = max64(end - first, 0)};
}

/* The input that output `o` copies. */
INLINE int64_t copied_position(resample_rule rule, const resample_axis *a, int64_t o)
{
    const int64_t last = a->in - 1, i = o - a->before;
    if (rule == RESAMPLE_NEAREST)
        return o / (a->out / a->in);
    return rule == RESAMPLE_REFLECT ? last - abs64(last - abs64(i)) : clamp64(i, 0, last);
}

/* The outputs that copy input `i`. */
INLINE taps copies_of(resample_rule rule, const resample_axis *a, int64_t i)
{
    const int64_t last = a->in - 1, o = i + a->before;
    if (rule == RESAMPLE_NEAREST)
        return tap_run(i * (a->out / a->in), (i + 1) * (a->out / a->in));
    if (rule == RESAMPLE_REPLICATE)
        return tap_run(i == 0 ? 0 : max64(o, 0), i == last ? a->out : min64(o + 1, a->out));

    const int64_t images[] = {i > 0 ? o - 2 * i : -1, o, i < last ? o + 2 * (last - i) : -1};
    int64_t at[3] = {0}, count = 0;
    for (int k = 0; k < LENGTH(images); k++)
        if (images[k] >= 0 && images[k] < a->out)
            at[count++] = images[k];
    return (taps){.first = at[0], .count = count, .gap = {at[1] - at[0] - 1, at[2] - at[1] - 1}};
}

/* Output o lies at input (o * rise + start) / run. Integers decide between which inputs that is. */
INLINE taps linear_taps(const resample_axis *a, bool centred, bool transposed, int64_t index)
{
    const int64_t last = a->in - 1, start = centred ? a->in - a->out : 0;
    const int64_t rise = centred ? 2 * a->in : last,
                  run = centred ? 2 * a->out : max64(a->out - 1, 1);
    const double unit = 1 / (double)run;
    if (!transposed) {
        const int64_t place = clamp64(index * rise + start, 0, last * run), past = place % run;
        return (taps){place / run, 1 + (past > 0), .distance = (double)-past * unit, .slope = 1};
    }
    if (last == 0)
        return tap_run(0, a->out);
    taps t = tap_run(index == 0 ? 0 : max64(floor_div((index - 1) * run - start, rise) + 1, 0),
                     min64(ceil_div((index + 1) * run - start, rise), a->out));
    t.distance = (double)(t.first * rise + start - index * run) * unit;
    t.slope = (double)rise * unit;
    t.outside = (index == last) - (index == 0);
    return t;
}

INLINE taps taps_of(const resampling *map, int axis, int64_t index)
{
    const resample_axis *a = &map->axis[axis];
    if (a->in == a->out && a->before == 0)
        return tap_run(index, index + 1);
    if (map->rule >= RESAMPLE_LINEAR)
        return linear_taps(a, map->rule == RESAMPLE_CENTRED, map->transposed, index);
    if (map->transposed)
        return copies_of(map->rule, a, index);
    return (taps){.first = copied_position(map->rule, a, index), .count = 1};
}
