#include "kernels/running_sum.h"

#include "core/parallel.h"
#include "core/partition.h"
#include "simd/simd.h"

enum { STRIP = 512 };

typedef double wide_vec __attribute__((vector_size(LANES * sizeof(double))));

static void sum_line(const real *x, real *y, int64_t length)
{
    double total = 0;
    for (int64_t i = 0; i < length; i++)
        y[i] = (real)(total += x[i]);
}

static void sum_strip(const running_sum *s, const real *x, real *y, int64_t columns)
{
    wide_vec totals[STRIP / LANES];
    memset(totals, 0, (size_t)ceil_div(columns, LANES) * sizeof *totals);
    for (int64_t i = 0; i < s->length; i++, x += s->inner, y += s->inner)
        for (int64_t j = 0; j < columns; j += LANES) {
            totals[j / LANES] += __builtin_convertvector(vload_upto(x + j, columns - j), wide_vec);
            vstore_short(y + j, __builtin_convertvector(totals[j / LANES], vec), columns - j);
        }
}

static void sum_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const running_sum *s = context;
    for (int64_t item = begin; item < end; item++) {
        int64_t outer = item;
        const range strip = part_of(s->inner, STRIP, next_digit(&outer, ceil_div(s->inner, STRIP)));
        const int64_t at = outer * s->length * s->inner + strip.first;
        if (s->inner == 1)
            sum_line((const real *)s->x + at, (real *)s->y + at, s->length);
        else
            sum_strip(s, (const real *)s->x + at, (real *)s->y + at, strip.count);
    }
}

void KERNEL(sum_along)(const running_sum *s)
{
    const double vectors = (double)s->length * (double)ceil_div(min64(s->inner, STRIP), LANES);
    parallel_for(s->outer * ceil_div(s->inner, STRIP), 4 * vectors, sum_task, s);
}
