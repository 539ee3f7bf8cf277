#include "kernels/convolution/depthwise/stencil.h"

#include "kernels/gemm/pack.h"

INLINE vec load_source(load_kind load, const real *p, mask low, mask high)
{
    if (load == LOAD_WHOLE)
        return vload_once(p);
    const vec first = vload_masked(p, low);
    if (load == LOAD_ALTERNATE)
        return veven(first, vload_masked(p + LANES, high));
    return load == LOAD_SPREAD ? vkeep(high, vzip_low(first, first)) : first;
}

/* Adds to the strip, or if `correlates`, to the taps. */
INLINE void add_segment(bool correlates, load_kind load, int taps, const segment *g,
                        const real *from, const stencil *s, vec *filter, vec strip[STRIP])
{
    const int64_t step = s->source_step, tap_step = s->tap_step;
    const uint32_t places = g->places;
    const lane_masks masks = load == LOAD_WHOLE ? (lane_masks){0} : *g->masks;
    vec weights[LONGEST_SEGMENT] = {0};
    UNROLL
    for (int t = 0; t < taps; t++)
        if (!correlates)
            weights[t] = filter[t * tap_step];
    UNROLL
    for (int place = 0; place < STRIP + taps - 1; place++, from += step) {
        if (__builtin_expect(!(places >> place & 1), 0))
            continue;
        const vec x = load_source(load, from, masks.low, masks.high);
        UNROLL
        for (int t = 0; t < taps; t++) {
            const int i = place - t;
            if (i < 0 || i >= STRIP || (correlates && __builtin_expect(i >= s->results, 0)))
                continue;
            if (correlates)
                weights[t] = vfma(strip[i], x, weights[t]);
            else
                strip[i] = vfma(weights[t], x, strip[i]);
        }
    }
    UNROLL
    for (int t = 0; t < taps; t++)
        if (correlates)
            filter[t * tap_step] += weights[t];
}

INLINE void load_strip(vec strip[STRIP], const stencil *s, const real *from)
{
    int64_t step = s->target_step;
    real gathered[STRIP * LANES];
    if (s->target_lane != 1) {
        KERNEL(pack_matrix)(gathered, LANES, from, step, s->target_lane, s->results, s->lanes);
        from = gathered;
        step = LANES;
    }
    UNROLL
    for (int i = 0; i < STRIP; i++)
        strip[i] = i < s->results ? vload_upto(from + i * step, s->lanes) : vzero();
}

INLINE void store_strip(const vec strip[STRIP], const stencil *s, real *to)
{
    const int64_t step = s->target_step, results = s->results;
    if (s->sums_lanes) {
        UNROLL
        for (int i = 0; i < STRIP; i++)
            if (i < results)
                to[i * step] = vsum(strip[i]);
        return;
    }
    if (s->target_lane == 1 && s->lanes == LANES) {
        UNROLL
        for (int i = 0; i < STRIP; i++)
            if (i < results)
                vstore(to + i * step, strip[i]);
        return;
    }
    if (s->target_lane == 1) {
        UNROLL
        for (int i = 0; i < STRIP; i++)
            if (i < results)
                vstore_short(to + i * step, strip[i], s->lanes);
        return;
    }
    real spilled[STRIP * LANES];
    UNROLL
    for (int i = 0; i < STRIP; i++)
        vstore(spilled + i * LANES, strip[i]);
    KERNEL(unpack_matrix)(to, step, s->target_lane, spilled, LANES, results, s->lanes);
}

INLINE void run_stencil(bool correlates, load_kind load, const stencil *restrict s)
{
    const segment *end = s->segments + s->segment_count;
    vec *filter = s->filters;
    for (int64_t unit = 0; unit < s->units; unit++, filter++) {
        vec strip[STRIP];
        if (correlates) {
            load_strip(strip, s, s->target + unit * s->target_unit);
        } else {
            UNROLL
            for (int i = 0; i < STRIP; i++)
                strip[i] = filter[s->inputs * s->taps];
        }
        for (int64_t input = 0; input < s->inputs; input++, filter += s->taps) {
            const real *plane = s->source + unit * s->source_unit +
                                (input < s->inputs - 1 ? input * s->input_step : s->last_input);
            for (const segment *g = s->segments; g < end; g++) {
                const real *from = plane + g->source;
                vec *weights = filter + g->tap;
                if (g->taps == 3)
                    add_segment(correlates, load, 3, g, from, s, weights, strip);
                else if (g->taps == 2)
                    add_segment(correlates, load, 2, g, from, s, weights, strip);
                else
                    add_segment(correlates, load, 1, g, from, s, weights, strip);
            }
        }
        if (correlates)
            continue;
        if (s->ramp)
            ramp_up(s->ramp, strip, STRIP);
        store_strip(strip, s, s->target + unit * s->target_unit);
    }
}

void KERNEL(apply_stencil)(const stencil *s)
{
    UNROLL
    for (load_kind load = LOAD_WHOLE; load <= LOAD_SPREAD; load++)
        if (s->load == load)
            run_stencil(false, load, s);
}

void KERNEL(correlate_stencil)(const stencil *s)
{
    UNROLL
    for (load_kind load = LOAD_WHOLE; load < LOAD_SPREAD; load++)
        if (s->load == load)
            run_stencil(true, load, s);
}

INLINE void apply_to_units(int units, const stencil *restrict s, const real *from, real *to,
                           const vec *filters, int64_t lanes)
{
    const int64_t pitch = s->taps + 1;
    vec sums[STRIP];
    UNROLL
    for (int i = 0; i < units; i++)
        sums[i] = filters[i * pitch + s->taps];
    for (const segment *g = s->segments, *end = g + s->segment_count; g < end; g++) {
        UNROLL
        for (int i = 0; i < units; i++)
            sums[i] = vfma(filters[i * pitch + g->tap],
                           vload_upto(from + g->source + i * LANES, lanes), sums[i]);
    }
    if (s->ramp)
        ramp_up(s->ramp, sums, units);
    UNROLL
    for (int i = 0; i < units; i++)
        vstore_upto(to + i * LANES, sums[i], lanes);
}

void KERNEL(apply_along_pixels)(const stencil *s)
{
    for (int64_t pixel = 0; pixel < s->results; pixel++)
        for (int64_t unit = 0, units; unit < s->units; unit += units) {
            const real *from = s->source + pixel * s->source_step + unit * LANES;
            real *to = s->target + pixel * s->target_step + unit * LANES;
            const vec *filters = s->filters + unit * (s->taps + 1);
            units = s->units - unit >= STRIP ? STRIP : 1;
            if (units == STRIP)
                apply_to_units(STRIP, s, from, to, filters, LANES);
            else
                apply_to_units(1, s, from, to, filters, s->lanes);
        }
}
