/* The transforms along one axis, for the points 0, 1, -1, 1/2, -2 and infinity. These give a
 * quarter of the error of the usual 0, 1, -1, 2, -2.
 *
 * output = restore_output(transform_input(x) * transform_filter(w)), and the weight gradient is
 * restore_filter(transform_input(x) * transform_gradient(dy)): the last two are the adjoints. */
#pragma once

#include "kernels/convolution/winograd/winograd.h"

typedef void line_transform(vec *to, const vec *from);

INLINE vec add_times(vec a, double factor, vec b) { return vfma(vsplat((real)factor), b, a); }

INLINE void transform_input(vec *p, const vec *x)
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

INLINE void transform_filter(vec *p, const vec *w)
{
    const vec ends = w[0] + w[2];
    p[0] = w[0];
    p[1] = (w[1] + ends) * (real)(1.0 / 3);
    p[2] = (w[1] - ends) * (real)(1.0 / 3);
    p[3] = add_times(add_times(w[2], 2, w[1]), 4, w[0]) * (real)(-4.0 / 15);
    p[4] = add_times(add_times(w[0], -2, w[1]), 4, w[2]) * (real)(1.0 / 15);
    p[5] = w[2];
}

INLINE void restore_output(vec *y, const vec *p)
{
    const vec sum = p[1] + p[2], difference = p[1] - p[2];
    y[0] = (p[0] + sum) + (p[3] + p[4]);
    y[1] = add_times(add_times(difference, 0.5, p[3]), -2, p[4]);
    y[2] = add_times(add_times(sum, 0.25, p[3]), 4, p[4]);
    y[3] = add_times(add_times(difference + p[5], 0.125, p[3]), -8, p[4]);
}

INLINE void transform_gradient(vec *p, const vec *y)
{
    const vec even = y[0] + y[2], odd = y[1] + y[3];
    p[0] = y[0];
    p[1] = even + odd;
    p[2] = even - odd;
    p[3] = add_times(y[0], 0.5, add_times(y[1], 0.5, add_times(y[2], 0.5, y[3])));
    p[4] = add_times(y[0], -2, add_times(y[1], -2, add_times(y[2], -2, y[3])));
    p[5] = y[3];
}

INLINE void restore_filter(vec *w, const vec *p)
{
    const vec sum = (p[1] + p[2]) * (real)(1.0 / 3), difference = (p[1] - p[2]) * (real)(1.0 / 3);
    const vec half = p[3] * (real)(-4.0 / 15), two = p[4] * (real)(1.0 / 15);
    w[0] = add_times(p[0] + difference, 4, half) + two;
    w[1] = add_times(sum, 2, half - two);
    w[2] = add_times(p[5] + difference, 4, two) + half;
}

/* Applies `line` down the columns and then along the rows of a square of vectors. */
INLINE void transform_square(line_transform *line, int from_side, int to_side, real *to,
                             int64_t to_row, int64_t to_column, const real *from, int64_t from_row,
                             int64_t from_column)
{
    vec halfway[SPAN][SPAN], before[SPAN], after[SPAN];
    UNROLL
    for (int j = 0; j < from_side; j++) {
        UNROLL
        for (int i = 0; i < from_side; i++)
            before[i] = vload(from + i * from_row + j * from_column);
        line(after, before);
        UNROLL
        for (int i = 0; i < to_side; i++)
            halfway[i][j] = after[i];
    }
    UNROLL
    for (int i = 0; i < to_side; i++, to += to_row) {
        line(after, halfway[i]);
        UNROLL
        for (int j = 0; j < to_side; j++)
            vstore(to + j * to_column, after[j]);
    }
}
