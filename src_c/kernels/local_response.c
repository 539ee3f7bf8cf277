/* With s = k + alpha * mean(x^2) and d = dy / s^beta, the gradient of x is
 * d - 2 * alpha * beta * x * mean(d * x / s), where this mean is over the mirrored window. */
#include "kernels/local_response.h"

#include "core/parallel.h"
#include "simd/vmath.h"

/* How far a window reaches on either side, where there may be channels. */
static int64_t behind(const local_response *r) { return min64((r->size - 1) / 2, r->channels); }
static int64_t ahead(const local_response *r) { return min64(r->size / 2, r->channels); }

/* Of a pixel between zeros. */
static int64_t padded_count(const local_response *r)
{
    return behind(r) + round_up(r->channels, LANES) + ahead(r);
}

typedef long double wide;

static wide wide_scale(const local_response *r, const real *x, int64_t c)
{
    wide sum = 0;
    for (int64_t i = max64(c - behind(r), 0); i < min64(c + ahead(r) + 1, r->channels); i++)
        sum += (wide)x[i] * x[i];
    return r->k + r->alpha * sum / r->size;
}

/* For a pixel whose scales leave the range of `real`, or are not positive. */
static void normalize_widely(const local_response *r, const real *x, const real *dy, real *result)
{
    for (int64_t c = 0; c < r->channels; c++) {
        wide sum = 0;
        for (int64_t i = max64(c - ahead(r), 0); dy && i <= c + behind(r) && i < r->channels; i++)
            sum += (wide)dy[i] * x[i] * powl(wide_scale(r, x, i), -r->beta - 1);
        const wide direct = (dy ? dy : x)[c] * powl(wide_scale(r, x, c), -r->beta);
        result[c] = (real)(dy ? direct - 2 * r->alpha * r->beta * x[c] * sum / r->size : direct);
    }
}

INLINE vec window_sum(const real *first, int64_t taps)
{
    vec sum = vzero();
    for (int64_t tap = 0; tap < taps; tap++)
        sum += vload(first + tap);
    return sum;
}

/* An item is a pixel. */
static void normalize_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const local_response r = *(const local_response *)context;
    const vec gain = vsplat((real)(r.alpha / (double)r.size));
    const int64_t taps = behind(&r) + 1 + ahead(&r), n = r.channels;
    real *squares = memset(scratch, 0, (size_t)(2 * padded_count(&r)) * sizeof(real));
    real *ratios = squares + padded_count(&r);
    for (int64_t pixel = begin; pixel < end; pixel++) {
        const real *x = (const real *)r.x + pixel * n;
        const real *dy = r.dy ? (const real *)r.dy + pixel * n : NULL;
        real *result = (real *)r.result + pixel * n;
        for (int64_t c = 0; c < n; c += LANES) {
            const vec value = vload_upto(x + c, n - c);
            vstore(squares + behind(&r) + c, value * value);
        }
        mask ordinary = mask_first(LANES);
        for (int64_t c = 0; c < n; c += LANES) {
            const vec scale = vfma(window_sum(squares + c, taps), gain, vsplat((real)r.k));
            const vec root = vsqrt(scale);
            const vec power =
                r.beta == 0.75 ? root * vsqrt(root) : vexp((real)r.beta * vlog(scale));
            ordinary &= vgt(power, vzero()) & vlt(power, vsplat(INFINITY));
            const vec direct = vload_upto((dy ? dy : x) + c, n - c) / power;
            vstore_upto(result + c, direct, n - c);
            if (dy)
                vstore_upto(ratios + ahead(&r) + c, direct * (vload_upto(x + c, n - c) / scale),
                            n - c);
        }
        for (int64_t c = 0; dy && c < n; c += LANES) {
            const vec pull = vload_upto(x + c, n - c) * gain * (real)(2 * r.beta);
            const vec direct = vload_upto(result + c, n - c);
            vstore_upto(result + c, vfnma(pull, window_sum(ratios + c, taps), direct), n - c);
        }
        if (mask_any(mask_not(ordinary)))
            normalize_widely(&r, x, dy, result);
    }
}

thnn_status KERNEL(normalize_locally)(const local_response *r)
{
    const int64_t bytes = 2 * padded_count(r) * (int64_t)sizeof(real);
    return parallel_for_with_scratch(r->pixels, 20.0 * (double)ceil_div(r->channels, LANES), bytes,
                                     normalize_task, r);
}
