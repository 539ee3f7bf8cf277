/* With s for the standardised x and g = dy * weight, the gradient of x is
 * (g - mean(g) - s * mean(g * s)) / deviation. Only a centred row has the term mean(g). */
#include "kernels/row_norm.h"

#include "core/parallel.h"
#include "kernels/long_sum.h"

typedef struct {
    int64_t length;
    const real *x, *weight, *bias, *dy;
    vec unit; /* 1, or a factor on x that keeps its squares finite */
    vec centre, inverse, drift, pull;
} row;

typedef vec term(const row *r, int64_t at, int64_t left);

INLINE vec offset(const row *r, int64_t at, int64_t left)
{
    return vfma(vload_upto(r->x + at, left), r->unit, -r->centre);
}

INLINE vec squared_offset(const row *r, int64_t at, int64_t left)
{
    const vec d = offset(r, at, left);
    return d * d;
}

INLINE vec weighted(const row *r, int64_t at, int64_t left, vec y)
{
    return r->weight ? y * vload_upto(r->weight + at, left) : y;
}

INLINE vec output(const row *r, int64_t at, int64_t left)
{
    const vec y = weighted(r, at, left, offset(r, at, left) * r->inverse);
    return r->bias ? y + vload_upto(r->bias + at, left) : y;
}

INLINE vec incoming(const row *r, int64_t at, int64_t left)
{
    return weighted(r, at, left, vload_upto(r->dy + at, left));
}

INLINE vec aligned_incoming(const row *r, int64_t at, int64_t left)
{
    return incoming(r, at, left) * (offset(r, at, left) * r->inverse);
}

INLINE vec gradient(const row *r, int64_t at, int64_t left)
{
    const vec standard = offset(r, at, left) * r->inverse;
    return vfnma(standard, r->pull, incoming(r, at, left) - r->drift) * r->inverse * r->unit;
}

INLINE real mean_of(term *f, const row *r)
{
    const int64_t n = r->length, whole = n & -(2 * LANES);
    vec total = vzero(), even = vzero(), odd = vzero();
    int64_t at = 0;
    for (; at < whole; at += 2 * LANES) {
        even += f(r, at, LANES);
        odd += f(r, at + LANES, LANES);
        if (__builtin_expect(((at + 2 * LANES) & (LONGEST_CHAIN * LANES - 1)) == 0, false)) {
            even += odd;
            odd = vzero();
            carry_over(&total, &even);
        }
    }
    for (; at < n; at += LANES)
        even += vkeep(mask_below(n - at), f(r, at, n - at));
    return vsum(total + (even + odd)) / (real)n;
}

INLINE void write_row(term *f, const row *r, real *result)
{
    int64_t at = 0;
    for (; at + LANES <= r->length; at += LANES)
        vstore(result + at, f(r, at, LANES));
    if (at < r->length)
        vstore_short(result + at, f(r, at, r->length - at), r->length - at);
}

/* The mean is taken of offsets from the first element, and so is exact for a constant row. */
INLINE void find_statistics(row *r, const row_norm *job)
{
    for (real unit = 1;; unit = BY_DTYPE(0x1p-90f, 0x1p-540)) {
        r->unit = vsplat(unit);
        r->centre = vsplat(job->centred ? r->x[0] * unit : 0);
        if (job->centred)
            r->centre += mean_of(offset, r);
        const real variance = mean_of(squared_offset, r);
        r->inverse = 1 / vsqrt(vsplat(variance + (real)job->eps * unit * unit));
        if (variance < INFINITY || unit != 1)
            return;
    }
}

static void row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const row_norm *job = context;
    row r = {job->length, .weight = job->weight, .bias = job->bias};
    for (int64_t at = begin * r.length; at < end * r.length; at += r.length) {
        r.x = (const real *)job->x + at;
        find_statistics(&r, job);
        if (!job->dy) {
            write_row(output, &r, (real *)job->result + at);
            continue;
        }
        r.dy = (const real *)job->dy + at;
        r.drift = vsplat(job->centred ? mean_of(incoming, &r) : 0);
        r.pull = vsplat(mean_of(aligned_incoming, &r));
        write_row(gradient, &r, (real *)job->result + at);
    }
}

void KERNEL(normalize_rows)(const row_norm *r)
{
    parallel_for(r->rows, 60 + 6.0 * (double)r->length / LANES, row_task, r);
}
