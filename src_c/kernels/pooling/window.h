/* The inner loops of pooling: a strip of narrow windows, or one wide window. */
#pragma once

#include "kernels/long_sum.h"
#include "kernels/pooling/grid.h"

typedef enum { AVERAGE, MAXIMUM } reduction;

typedef struct {
    const real *from, *from_end;
    real *to;
    int64_t *indices;
} operands;

/* What the windows of one row of results share. */
typedef struct {
    const real *corner; /* column 0 of their first row */
    int64_t depth, height;
    lane_int index;
    real divisor;
} band;

INLINE ivec iselect(mask m, ivec a, ivec b) { return (ivec)vselect(m, (vec)a, (vec)b); }

/* The first maximum wins, and NaN beats any number. */
INLINE mask beats(vec value, vec best) { return mask_not(vle(value, best)) & veq(best, best); }

/* One tap of each window of a strip. Only a `guarded` load may come near `end`. */
INLINE vec load_tap(const real *p, ivec offset, const real *end, bool guarded)
{
    if (!guarded)
        return vpick(vload(p), vload(p + LANES), offset);
    return vpick(vload_masked(p, mask_below(end - p)),
                 vload_masked(p + LANES, mask_below(end - p - LANES)), offset);
}

/* Idle lanes may spill into the `room` that is yet to be written, which spares a masked store. */
INLINE void store_indices(int64_t *to, ivec indices, int64_t room)
{
    typedef int64_t wide __attribute__((vector_size(LANES * sizeof(int64_t)), aligned(8)));
    if (room >= LANES)
        *(wide *)to = __builtin_convertvector(indices, wide);
    else
        for (int lane = 0; lane < room; lane++)
            to[lane] = indices[lane];
}

/* A window in each lane. `width` is at least the most taps of any of them. Only a `guarded` sum may
 * be long. */
INLINE void reduce_strip(reduction kind, const grid *g, const band *b, const strip *s,
                         int64_t width, const operands *o, int64_t at, int64_t room, bool guarded)
{
    const grid_axis *axis = g->axis;
    vec result = kind == MAXIMUM ? vsplat(-INFINITY) : vzero(), carried = vzero();
    ivec winner = {0};
    int64_t chain = 0;
    for (int64_t t = 0; t < b->depth; t++)
        for (int64_t h = 0; h < b->height; h++) {
            const real *row = b->corner + s->first + t * axis[DEPTH].step + h * axis[ROWS].step;
            const ivec index = isplat(t * axis[DEPTH].index_step + h * axis[ROWS].index_step);
            for (int64_t w = 0; w < width; w++) {
                const vec x =
                    load_tap(row + w * axis[COLUMNS].step, s->offset, o->from_end, guarded);
                const mask inside = ilt(isplat(w), s->taps);
                if (kind == MAXIMUM) {
                    const mask wins = inside & beats(x, result);
                    result = vselect(wins, x, result);
                    winner = iselect(wins, index + isplat(w * axis[COLUMNS].index_step), winner);
                } else {
                    result += vkeep(inside, x);
                }
            }
            if (kind == AVERAGE && guarded && (chain += width) > LONGEST_CHAIN / 2) {
                carry_over(&carried, &result);
                chain = 0;
            }
        }
    if (kind == MAXIMUM)
        store_indices(o->indices + at, winner + s->index + b->index, room);
    else
        result = (guarded ? carried + result : result) / (s->divisor * b->divisor);
    vstore_upto(o->to + at, result, room);
}

/* Partial sums of n elements, in the lanes. */
INLINE vec sum_run(const real *x, int64_t n)
{
    const int64_t whole = n - n % LANES;
    vec even = vzero(), odd = vload_n(x + whole, n - whole);
    for (int64_t i = 0; i < whole; i += LANES) {
        const vec sum = even + vload(x + i); /* two chains, to hide the latency */
        even = odd;
        odd = sum;
    }
    return even + odd;
}

/* One wide window, with the lanes along its rows. */
INLINE void average_window(const grid *g, const band *b, span s, const operands *o, int64_t at)
{
    const real *corner = b->corner + s.first;
    enum { RUN = LONGEST_CHAIN * LANES };
    vec sum = vzero(), carried = vzero();
    int64_t runs = 0;
    for (int64_t t = 0; t < b->depth; t++)
        for (int64_t h = 0; h < b->height; h++) {
            const real *row = corner + t * g->axis[DEPTH].step + h * g->axis[ROWS].step;
            for (int64_t w = 0; w < s.taps; w += RUN) {
                sum += sum_run(row + w, min64(s.taps - w, RUN));
                if (++runs % SUMS_PER_CARRY == 0)
                    carry_over(&carried, &sum);
            }
        }
    o->to[at] = vsum(carried + sum) / (s.divisor * b->divisor);
}

INLINE lane_int smallest_lane(ivec a)
{
    UNROLL
    for (int distance = LANES / 2; distance; distance /= 2) {
        const ivec other = (ivec)vfold((vec)a, distance);
        a = iselect(ilt(other, a), other, a);
    }
    return a[0];
}

INLINE void max_window(const grid *g, const band *b, span s, const operands *o, int64_t at)
{
    const grid_axis *axis = g->axis;
    real result = -INFINITY;
    int64_t winner = 0;
    for (int64_t t = 0; t < b->depth; t++)
        for (int64_t h = 0; h < b->height; h++) {
            const real *row = b->corner + s.first + t * axis[DEPTH].step + h * axis[ROWS].step;
            vec best = vsplat(-INFINITY);
            ivec starts = {0};
            for (int64_t w = 0; w < s.taps; w += LANES) {
                const vec x = vload_upto(row + w, s.taps - w);
                const mask wins = mask_below(s.taps - w) & beats(x, best);
                best = vselect(wins, x, best);
                starts = iselect(wins, isplat(w), starts);
            }
            const mask tied =
                mask_any(visnan(best)) ? visnan(best) : veq(best, vsplat(vlargest(best)));
            const int64_t w = smallest_lane(iselect(tied, starts + lane_numbers(), isplat(s.taps)));
            if (!(row[w] <= result) && !isnan(result)) {
                result = row[w];
                winner = t * axis[DEPTH].index_step + h * axis[ROWS].index_step +
                         w * axis[COLUMNS].index_step;
            }
        }
    o->to[at] = result;
    o->indices[at] = winner + s.index + b->index;
}
