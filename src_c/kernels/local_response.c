#include "kernels/local_response.h"

#include "core/parallel.h"
#include "simd/vmath.h"

/* How far a window reaches on either side, where there may be channels. */
static int64_t behind(const local_response *r) { return min64((r->size - 1) / 2, r->channels); }
static int64_t ahead(const local_response *r) { return min64(r->size / 2, r->channels); }

static int64_t square_count(const local_response *r)
{
    return behind(r) + round_up(r->channels, LANES) + ahead(r);
}

/* For a pixel whose scales leave the range of `real`, or are not positive. */
static void normalize_widely(const local_response *r, const real *x, real *y)
{
    for (int64_t c = 0; c < r->channels; c++) {
        long double sum = 0;
        for (int64_t i = max64(c - behind(r), 0); i < min64(c + ahead(r) + 1, r->channels); i++)
            sum += (long double)x[i] * x[i];
        y[c] = (real)(x[c] * powl(r->k + r->alpha * sum / r->size, -r->beta));
    }
}

/* An item is a pixel. */
static void normalize_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const local_response r = *(const local_response *)context;
    const vec gain = vsplat((real)(r.alpha / (double)r.size));
    const int64_t taps = behind(&r) + 1 + ahead(&r);
    real *squares = memset(scratch, 0, (size_t)square_count(&r) * sizeof(real));
    for (int64_t pixel = begin; pixel < end; pixel++) {
        const real *x = (const real *)r.x + pixel * r.channels;
        real *y = (real *)r.y + pixel * r.channels;
        for (int64_t c = 0; c < r.channels; c += LANES) {
            const vec value = vload_upto(x + c, r.channels - c);
            vstore(squares + behind(&r) + c, value * value);
        }
        mask ordinary = mask_first(LANES);
        for (int64_t c = 0; c < r.channels; c += LANES) {
            vec sum = vzero();
            for (int64_t tap = 0; tap < taps; tap++)
                sum += vload(squares + c + tap);
            const vec scale = vfma(sum, gain, vsplat((real)r.k)), root = vsqrt(scale);
            const vec power =
                r.beta == 0.75 ? root * vsqrt(root) : vexp((real)r.beta * vlog(scale));
            ordinary &= vgt(power, vzero()) & vlt(power, vsplat(INFINITY));
            vstore_upto(y + c, vload_upto(x + c, r.channels - c) / power, r.channels - c);
        }
        if (mask_any(mask_not(ordinary)))
            normalize_widely(&r, x, y);
    }
}

thnn_status KERNEL(normalize_locally)(const local_response *r)
{
    return parallel_for_with_scratch(r->pixels, 20.0 * (double)ceil_div(r->channels, LANES),
                                     square_count(r) * (int64_t)sizeof(real), normalize_task, r);
}
