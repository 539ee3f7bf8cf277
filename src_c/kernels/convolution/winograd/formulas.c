/* The points are 0, 1, -1, 1/2, -2 and infinity. These give a quarter of the error of the usual
 * 0, 1, -1, 2, -2. Filters and gradients are evaluated there as polynomials, and results come from
 * the adjoint of that. Only their lengths differ from one F(m, r) to another. */
#include "kernels/convolution/winograd/formulas.h"

/* Lagrange's denominators. They go with the filter, which is transformed least often. */
static const real SCALES[POINTS] = {1, 1.0 / 3, -1.0 / 3, -16.0 / 15, 1.0 / 15, 1};

INLINE vec add_times(vec a, double factor, vec b) { return vfma(vsplat((real)factor), b, a); }

INLINE void mix_inputs(vec *p, const vec *x)
{
    const vec even = x[4] - x[2], odd = x[3] - x[1];
    const vec upper = add_times(even, 1.5, x[3]), lower = add_times(odd, 1.5, x[2]);
    p[0] = add_times((x[0] - x[2]) + even, 1.5, odd);
    p[1] = upper + lower;
    p[2] = upper - lower;
    p[3] = add_times(even, 2, odd);
    p[4] = add_times(even, -0.5, odd);
    p[5] = add_times((x[5] - x[3]) - odd, 1.5, even);
}

INLINE void evaluate(vec *p, const vec *a, int n)
{
    vec by_parity[2] = {a[0], a[1]};
    p[0] = a[0];
    p[3] = p[4] = p[5] = a[n - 1];
    UNROLL
    for (int i = n - 2; i >= 0; i--) {
        p[3] = add_times(a[i], 0.5, p[3]);
        p[4] = add_times(a[i], -2, p[4]);
    }
    UNROLL
    for (int i = 2; i < n; i++)
        by_parity[i % 2] += a[i];
    p[1] = by_parity[0] + by_parity[1];
    p[2] = by_parity[0] - by_parity[1];
}

INLINE void project(vec *a, const vec *p, int n)
{
    const vec by_parity[2] = {p[1] + p[2], p[1] - p[2]};
    a[0] = (p[0] + by_parity[0]) + (p[3] + p[4]);
    UNROLL
    for (int i = 1; i < n; i++) {
        const vec ones = i == n - 1 ? by_parity[i % 2] + p[5] : by_parity[i % 2];
        a[i] = add_times(add_times(ones, 1.0 / (1 << i), p[3]), (i % 2 ? -1 : 1) * (1 << i), p[4]);
    }
}

INLINE void scale_points(vec *p)
{
    UNROLL
    for (int i = 1; i < POINTS - 1; i++)
        p[i] *= SCALES[i];
}

INLINE void transform_line(transform_kind kind, vec *to, vec *from, int from_side, int to_side)
{
    if (kind == TO_FILTER)
        scale_points(from);
    if (kind == OF_INPUT)
        mix_inputs(to, from);
    else if (to_side == POINTS)
        evaluate(to, from, from_side);
    else
        project(to, from, to_side);
    if (kind == OF_FILTER)
        scale_points(to);
}

/* Down the columns, if it is `square`, and then along the rows. */
INLINE void transform_one(transform_kind kind, int from_side, int to_side, bool square, squares to,
                          squares from)
{
    const int from_rows = square ? from_side : 1, to_rows = square ? to_side : 1;
    vec halfway[POINTS][POINTS], before[POINTS], after[POINTS];
    UNROLL
    for (int j = 0; j < from_side; j++, from.data += from.across) {
        UNROLL
        for (int i = 0; i < from_rows; i++)
            after[i] = before[i] = vload(from.data + i * from.down);
        if (square)
            transform_line(kind, after, before, from_side, to_side);
        UNROLL
        for (int i = 0; i < to_rows; i++)
            halfway[i][j] = after[i];
    }
    UNROLL
    for (int i = 0; i < to_rows; i++, to.data += to.down) {
        transform_line(kind, after, halfway[i], from_side, to_side);
        UNROLL
        for (int j = 0; j < to_side; j++)
            vstore(to.data + j * to.across, after[j]);
    }
}

typedef void row_transform(const squares *to, const squares *from, int64_t count);

#define DEFINE_TRANSFORM(name, ...) \
    static void name(const squares *first_to, const squares *first_from, int64_t count) \
    { \
        for (squares to = *first_to, from = *first_from; count--; \
             to.data += to.column, from.data += from.column) \
            transform_one(__VA_ARGS__, to, from); \
    }
#define DEFINE_BOTH(kind, taps, from_side, to_side) \
    DEFINE_TRANSFORM(line_##kind##_##taps, kind, from_side, to_side, false) \
    DEFINE_TRANSFORM(square_##kind##_##taps, kind, from_side, to_side, true)
#define DEFINE_KINDS(taps) \
    DEFINE_BOTH(OF_FILTER, taps, taps, POINTS) \
    DEFINE_BOTH(OF_GRADIENT, taps, POINTS + 1 - taps, POINTS) \
    DEFINE_BOTH(TO_OUTPUT, taps, POINTS, POINTS + 1 - taps) \
    DEFINE_BOTH(TO_FILTER, taps, POINTS, taps)
#define LIST_BOTH(kind, taps) [kind] = {line_##kind##_##taps, square_##kind##_##taps}
#define LIST_KINDS(taps) \
    [taps] = {LIST_BOTH(OF_INPUT, any), LIST_BOTH(OF_FILTER, taps), LIST_BOTH(OF_GRADIENT, taps), \
              LIST_BOTH(TO_OUTPUT, taps), LIST_BOTH(TO_FILTER, taps)},
#define FOR_TAPS(F) F(2) F(3) F(4) F(5)

DEFINE_BOTH(OF_INPUT, any, POINTS, POINTS)
FOR_TAPS(DEFINE_KINDS)
static row_transform *const transforms[MOST_TAPS + 1][TO_FILTER + 1][2] = {FOR_TAPS(LIST_KINDS)};

void KERNEL(transform_squares)(transform_kind kind, int64_t taps_down, int64_t taps_across,
                               squares to, squares from, int64_t rows, int64_t columns)
{
    if (taps_across == 1) {
        to.across = to.down;
        from.across = from.down;
    }
    row_transform *run = transforms[max64(taps_down, taps_across)][kind][taps_down == taps_across];
    for (; rows--; to.data += to.row, from.data += from.row)
        if (run)
            run(&to, &from, columns);
        else
            for (int64_t i = 0; i < columns; i++)
                vstore(to.data + i * to.column, vload(from.data + i * from.column));
}
