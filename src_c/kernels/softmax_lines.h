/* The mathematics of softmax, written once for lines of vectors. A line is swept for its peak, for
 * its total and for its results. */
#pragma once

#include "kernels/long_sum.h"
#include "kernels/softmax.h"
#include "simd/vmath.h"

enum { MAX_LINES = 64 };

typedef enum {
    ROWS,    /* a line is one dense distribution, spread over all lanes */
    COLUMNS, /* each lane has a distribution of its own, and lines lie side by side */
    PACKED,  /* likewise, but each line is dense and fills all lanes */
} arrangement;

/* Lines that go through each sweep together, which hides the latency of their folds. */
typedef struct {
    arrangement kind;
    int64_t lines, classes;
    int64_t columns, class_step; /* only for COLUMNS */
    const real *source, *dy;
    real *result;
} bundle;

typedef enum { PEAK, TOTAL, RESULT } stage;

typedef struct {
    softmax_pass pass;
    stage stage;
    vec peak, factor; /* as far as they are known */
} sweep;

INLINE bool is_gradient(softmax_pass pass) { return pass >= SOFTMAX_GRAD; }

/* What a pass adds up. */
INLINE vec term_of(sweep s, vec x, vec dy)
{
    return s.pass == SOFTMAX_GRAD       ? x * dy
           : s.pass == LOG_SOFTMAX_GRAD ? dy
                                        : vexp_bounded(x - s.peak);
}

/* Softmax has its terms for x here. */
INLINE vec result_of(sweep s, vec x, vec dy)
{
    switch (s.pass) {
    case SOFTMAX:
        return x * s.factor;
    case LOG_SOFTMAX:
        return (x - s.peak) - s.factor;
    case SOFTMAX_GRAD:
        return x * (dy - s.factor);
    default:
        return vfnma(vexp(x), s.factor, dy);
    }
}

INLINE vec neutral(sweep s) { return s.stage == PEAK ? vsplat(-INFINITY) : vzero(); }

/* A peak may miss a NaN. That still reaches the total, and so every result. */
INLINE vec combine(sweep s, vec a, vec b) { return s.stage == PEAK ? vmax(a, b) : a + b; }

/* Does one vector, and returns its share of the peak or the total. */
INLINE vec visit(sweep s, bundle b, int64_t at, int64_t lanes)
{
    const bool keeps_terms = s.pass == SOFTMAX;
    const vec x = vload_upto((keeps_terms && s.stage == RESULT ? b.result : b.source) + at, lanes);
    const vec dy = is_gradient(s.pass) ? vload_upto(b.dy + at, lanes) : vzero();
    const vec value = s.stage == PEAK    ? x
                      : s.stage == TOTAL ? term_of(s, x, dy)
                                         : result_of(s, x, dy);
    if (s.stage == RESULT || (s.stage == TOTAL && keeps_terms))
        vstore_upto(b.result + at, value, lanes);
    /* Memory would idle during the exponentials, so fetch the rows that come next. */
    if (b.kind == ROWS && s.stage == (is_gradient(s.pass) ? RESULT : TOTAL)) {
        __builtin_prefetch(b.source + at + b.lines * b.classes);
        if (is_gradient(s.pass))
            __builtin_prefetch(b.dy + at + b.lines * b.classes);
    }
    return lanes < LANES ? vselect(mask_first((int)lanes), value, neutral(s)) : value;
}

INLINE vec visit_run(sweep s, bundle b, int64_t at, int64_t step, int64_t vectors, int64_t lanes)
{
    vec even = neutral(s), odd = neutral(s);
    for (; b.kind == ROWS && vectors >= 2; vectors -= 2, at += 2 * step) {
        even = combine(s, even, visit(s, b, at, lanes));
        odd = combine(s, odd, visit(s, b, at + step, lanes));
    }
    for (; vectors > 0; vectors--, at += step) { /* the same two chains, in less code */
        const vec latest = combine(s, even, visit(s, b, at, lanes));
        even = odd;
        odd = latest;
    }
    return combine(s, even, odd);
}

/* Does classes `first` to `first + count - 1` of a line. */
INLINE vec visit_line(sweep s, bundle b, int64_t line, int64_t first, int64_t count)
{
    if (b.kind == PACKED)
        return visit_run(s, b, (line * b.classes + first) * LANES, LANES, count, LANES);
    if (b.kind == COLUMNS) {
        const int64_t at = first * b.class_step + line * LANES, lanes = b.columns - line * LANES;
        return lanes >= LANES ? visit_run(s, b, at, b.class_step, count, LANES)
                              : visit_run(s, b, at, b.class_step, count, lanes);
    }
    const int64_t at = line * b.classes + first, rest = count & (LANES - 1);
    const vec whole = visit_run(s, b, at, LANES, count / LANES, LANES);
    return rest ? combine(s, whole, visit(s, b, at + count - rest, rest)) : whole;
}

/* Leaves each line's peak or total in `found`. */
INLINE void sweep_lines(softmax_pass pass, stage stage, bundle b, const vec *peaks,
                        const vec *factors, vec *found)
{
    /* Sums go by blocks, so that long lines do not drift. Columns advance a few classes at a
     * time, so that memory is read in a few long streams. */
    const int64_t block = LONGEST_CHAIN * (b.kind == ROWS ? LANES : 1);
    const int64_t run = b.kind == COLUMNS ? 2 : block;
    sweep s = {.pass = pass, .stage = stage};
    vec carried[MAX_LINES];
    int64_t k = 0;
    do {
        for (int64_t line = 0; line < b.lines; line++) {
            s.peak = stage == PEAK || is_gradient(pass) ? vzero() : peaks[line];
            s.factor = stage == RESULT ? factors[line] : vzero();
            const vec share = visit_line(s, b, line, k, min64(run, b.classes - k));
            if (stage != RESULT)
                found[line] = k ? combine(s, found[line], share) : share;
        }
        k += run;
        for (int64_t line = 0; stage == TOTAL && k % block == 0 && k < b.classes && line < b.lines;
             line++) {
            carried[line] = k == block ? vzero() : carried[line];
            carry_over(&carried[line], &found[line]);
        }
    } while (k < b.classes);
    for (int64_t line = 0; stage == TOTAL && b.classes > block && line < b.lines; line++)
        found[line] += carried[line];
}

INLINE vec factor_of(softmax_pass pass, vec total)
{
    return pass == SOFTMAX ? 1 / total : pass == LOG_SOFTMAX ? vlog(total) : total;
}

/* Rows share one vector for their divisions or logarithms, so there are at most LANES of them. */
INLINE void find_factors(softmax_pass pass, bundle b, vec *totals)
{
    vec gathered = vsplat(1);
    for (int64_t line = 0; line < b.lines; line++)
        if (b.kind == ROWS)
            gathered = vselect(mask_first((int)line), gathered, vsplat(vsum(totals[line])));
        else
            totals[line] = factor_of(pass, totals[line]);
    if (b.kind == ROWS) {
        const vec factors = factor_of(pass, gathered);
        for (int64_t line = 0; line < b.lines; line++)
            totals[line] = vsplat(factors[line]);
    }
}

INLINE void normalize(softmax_pass pass, bundle b)
{
    vec peaks[MAX_LINES], factors[MAX_LINES];
    if (!is_gradient(pass)) {
        sweep_lines(pass, PEAK, b, NULL, NULL, peaks);
        for (int64_t line = 0; b.kind == ROWS && line < b.lines; line++)
            peaks[line] = vsplat(vlargest(peaks[line]));
    }
    sweep_lines(pass, TOTAL, b, peaks, NULL, factors);
    find_factors(pass, b, factors);
    sweep_lines(pass, RESULT, b, peaks, factors, NULL);
}

/* Gives each pass a copy of the loops without branches. */
INLINE void normalize_bundle(softmax_pass pass, bundle b)
{
    if (pass == SOFTMAX)
        normalize(SOFTMAX, b);
    else if (pass == LOG_SOFTMAX)
        normalize(LOG_SOFTMAX, b);
    else if (pass == SOFTMAX_GRAD)
        normalize(SOFTMAX_GRAD, b);
    else
        normalize(LOG_SOFTMAX_GRAD, b);
}
