#include "kernels/convolution/epilogue.h"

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

static void activate(const band *b, const conv_epilogue *e, vec bias)
{
    const vec negval = vsplat((real)e->negval);
    const vec lowest = vsplat((real)e->lowest), highest = vsplat((real)e->highest);
    const int64_t pixels = b->runs * b->run_length, *places = b->places;
    real *cells = b->cells;
    for (int64_t i = 0; i < pixels; i++) {
        const vec y = vload(cells + places[i]) + bias;
        const vec leaked = vselect(vgt(y, vzero()), y, y * negval);
        vstore(cells + places[i], vmin(highest, vmax(lowest, leaked)));
    }
}

void KERNEL(finish_output)(const output_band *o, const convolution *conv, range channels)
{
    if (conv->epilogue.residual.data)
        KERNEL(add_to_band)(&o->residual, channels);
    band y = o->y;
    for (int64_t done = 0; done < channels.count; done += LANES, y.cells += LANES) {
        const range lanes = {channels.first + done, min64(channels.count - done, LANES)};
        const int64_t step = conv->bias.channel;
        real bias[LANES];
        KERNEL(load_bias)(bias, conv->bias.data, lanes.first * step, step, lanes.count);
        if (conv->epilogue.present) {
            activate(&y, &conv->epilogue, vload(bias));
            vstore(bias, vzero());
        }
        KERNEL(empty_band)(&y, lanes, bias);
    }
}
