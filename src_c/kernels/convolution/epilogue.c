#include "kernels/convolution/epilogue.h"

#include "kernels/gemm/block.h"
#include "kernels/gemm/epilogue.h"

output_band KERNEL(open_output)(band_memory memory, const convolution *conv, const place *at)
{
    output_band o = {.y = KERNEL(open_band)(memory, &conv->y, output_size(conv), at)};
    if (conv->residual.data)
        o.residual = KERNEL(open_band)(memory, &conv->residual, output_size(conv), at);
    return o;
}

static void activate_cells(band b, const ramp *e, vec bias)
{
    const ramp_vectors a = splat_ramp(e);
    const int64_t count = b.runs * b.run_length;
    for (int64_t i = 0; i < count; i++)
        vstore(b.cells + b.places[i], apply_ramp(a, vload(b.cells + b.places[i]) + bias));
    if (count == 0)
        return;
    const int64_t span = b.places[count - 1] - b.places[0];
    if (b.pitch == LANES)
        apply_formula(e, b.cells + b.places[0], 1, 0, span + LANES);
    else
        apply_formula(e, b.cells + b.places[0], span / b.pitch + 1, b.pitch, LANES);
}

/* Where channels are adjacent, all of it is one pass. `r` may have no pixels. */
INLINE void finish_pixels(band y, band r, const ramp *e, const real *bias, range channels)
{
    const ramp_vectors a = e ? splat_ramp(e) : (ramp_vectors){0};
    const int64_t next = round_up(channels.count, CACHE_LINE / sizeof(real));
    for (int64_t run = 0; run < y.runs; run++)
        for (int64_t i = 0; i < y.run_length; i++) {
            const real *cell = y.cells + *y.places++;
            real *to = y.first + channels.first + run * y.run_step + i * y.pixel_step;
            const real *term =
                e && r.runs ? r.first + channels.first + run * r.run_step + i * r.pixel_step : NULL;
            for (int64_t j = 0; j < channels.count; j += LANES) {
                vec sum = vload(cell + j);
                if (term)
                    sum += vload_upto(term + j, channels.count - j);
                sum += vload(bias + j);
                sum = e ? apply_ramp(a, sum) : sum;
                vstore_short(to + j, sum, channels.count - j);
            }
            __builtin_prefetch(to + next, 1, 2);
            if (term)
                __builtin_prefetch(term + next, 0, 2);
        }
}

void KERNEL(finish_output)(const output_band *o, const convolution *conv, range channels)
{
    const ramp *e = &conv->ramp;
    const int64_t step = conv->bias.channel;
    real bias[TILE_COLUMNS];
    for (int64_t done = 0; done < channels.count; done += LANES)
        KERNEL(load_bias)(bias + done, conv->bias.data, (channels.first + done) * step, step,
                          min64(channels.count - done, LANES));

    const band *r = &o->residual;
    const bool by_pixels = o->y.channel_step == 1 && o->y.pixel_step != 1;
    if (by_pixels && !e->then && (!r->runs || (r->channel_step == 1 && r->runs == o->y.runs))) {
        if (e->present || r->runs)
            finish_pixels(o->y, *r, e, bias, channels);
        else
            finish_pixels(o->y, *r, NULL, bias, channels);
        return;
    }
    if (r->runs)
        KERNEL(add_to_band)(r, channels);
    band y = o->y;
    for (int64_t done = 0; done < channels.count; done += LANES, y.cells += LANES) {
        if (e->present) {
            activate_cells(y, e, vload(bias + done));
            vstore(bias + done, vzero());
        }
        const range lanes = {channels.first + done, min64(channels.count - done, LANES)};
        if (by_pixels)
            finish_pixels(y, *r, NULL, bias + done, lanes);
        else
            KERNEL(empty_band)(&y, lanes, bias + done);
    }
}
