#include "kernels/convolution/epilogue.h"

#include "kernels/gemm/block.h"

static band open_frame(band_memory memory, const convolution *conv, const images *image,
                       int64_t frame, range rows, range columns)
{
    const int64_t moment = next_digit(&frame, conv->axis[AXIS_T].out);
    return KERNEL(open_band)(memory, image, frame * image->sample + moment * image->axis[AXIS_T],
                             conv->axis[AXIS_H].out, conv->axis[AXIS_W].out, rows, columns);
}

output_band KERNEL(open_output)(band_memory memory, const convolution *conv, int64_t frame,
                                range rows, range columns)
{
    output_band o = {.y = open_frame(memory, conv, &conv->y, frame, rows, columns)};
    if (conv->epilogue.residual.data)
        o.residual = open_frame(memory, conv, &conv->epilogue.residual, frame, rows, columns);
    return o;
}

typedef struct {
    vec negval, lowest, highest;
} activation;

INLINE activation activation_of(const conv_epilogue *e)
{
    return (activation){vsplat((real)e->negval), vsplat((real)e->lowest), vsplat((real)e->highest)};
}

INLINE vec activate(activation a, vec y)
{
    return vmin(a.highest, vmax(a.lowest, vselect(vgt(y, vzero()), y, y * a.negval)));
}

static void activate_cells(band b, const conv_epilogue *e, vec bias)
{
    const activation a = activation_of(e);
    for (int64_t i = 0; i < b.runs * b.run_length; i++)
        vstore(b.cells + b.places[i], activate(a, vload(b.cells + b.places[i]) + bias));
}

/* Where channels are adjacent, all of it is one pass. `r` may have no pixels. */
static void finish_pixels(band y, band r, const conv_epilogue *e, const real *bias, range channels)
{
    const activation a = activation_of(e);
    for (int64_t run = 0; run < y.runs; run++)
        for (int64_t i = 0; i < y.run_length; i++) {
            const real *cell = y.cells + *y.places++;
            real *to = y.first + channels.first + run * y.run_step + i * y.pixel_step;
            const real *term =
                r.runs ? r.first + channels.first + run * r.run_step + i * r.pixel_step : NULL;
            for (int64_t j = 0; j < channels.count; j += LANES) {
                vec sum = vload(cell + j);
                if (term)
                    sum += vload_upto(term + j, channels.count - j);
                vstore_upto(to + j, activate(a, sum + vload(bias + j)), channels.count - j);
            }
            __builtin_prefetch(to + channels.count, 1, 2);
            if (term)
                __builtin_prefetch(term + channels.count, 0, 2);
        }
}

void KERNEL(finish_output)(const output_band *o, const convolution *conv, range channels)
{
    const conv_epilogue *e = &conv->epilogue;
    const int64_t step = conv->bias.channel;
    real bias[TILE_COLUMNS];
    for (int64_t done = 0; done < channels.count; done += LANES)
        KERNEL(load_bias)(bias + done, conv->bias.data, (channels.first + done) * step, step,
                          min64(channels.count - done, LANES));

    const band *r = &o->residual;
    if (e->present && o->y.channel_step == 1 &&
        (!r->runs || (r->channel_step == 1 && r->runs == o->y.runs))) {
        finish_pixels(o->y, *r, e, bias, channels);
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
        KERNEL(empty_band)(&y, lanes, bias + done);
    }
}
