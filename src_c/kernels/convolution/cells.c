#include "kernels/convolution/cells.h"

#include "kernels/strided.h"

/* Which of the cells lie on an axis of `size` pixels. */
static range cells_inside(range cells, int64_t size)
{
    const int64_t first = clamp64(-cells.first, 0, cells.count);
    return (range){first, clamp64(size - cells.first, first, cells.count) - first};
}

band KERNEL(open_band)(real *memory, const images *image, int64_t offset, int64_t height,
                       int64_t width, range rows, range columns)
{
    const range down = cells_inside(rows, height), across = cells_inside(columns, width);
    band b = {
        .cells = memory,
        .runs = across.count ? down.count : 0,
        .run_length = across.count,
        .run_step = image->axis[AXIS_H],
        .pixel_step = image->axis[AXIS_W],
        .channel_step = image->channel,
        .places = (int32_t *)(memory + rows.count * columns.count * LANES),
    };
    int32_t *place = b.places;
    for (int64_t row = 0; row < rows.count; row++) {
        const bool filled = row >= down.first && row < down.first + down.count;
        const int64_t begin = filled ? across.first : 0, end = filled ? begin + across.count : 0;
        real *cells = memory + row * columns.count * LANES;
        for (int64_t column = 0; column < begin; column++)
            vstore(cells + column * LANES, vzero());
        for (int64_t column = begin; column < end; column++)
            *place++ = (int32_t)((row * columns.count + column) * LANES);
        for (int64_t column = end; column < columns.count; column++)
            vstore(cells + column * LANES, vzero());
    }
    if (b.runs == 0)
        return b;
    b.first = (real *)image->data + offset + (rows.first + down.first) * b.run_step +
              (columns.first + across.first) * b.pixel_step;
    if (b.run_step == b.run_length * b.pixel_step) {
        b.run_length *= b.runs;
        b.runs = 1;
    }
    return b;
}

/* Transposes LANES pixels, or the first `pixels`, of LANES channels, or the first `channels`. */
INLINE void fill_cells(real *cells, const int32_t *places, const real *from, int64_t channel_step,
                       int64_t pixels, int64_t channels)
{
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++, from += channel_step) {
        square[i] = i < channels ? vload_upto(from, pixels) : vzero();
        __builtin_prefetch(from + LANES * channel_step, 0, 2);
    }
    vtranspose(square);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < pixels)
            vstore(cells + places[i], square[i]);
}

INLINE void empty_cells(const real *cells, const int32_t *places, real *to, int64_t channel_step,
                        int64_t pixels, int64_t channels, vec bias)
{
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = vload(cells + places[i < pixels ? i : 0]) + bias;
    vtranspose(square);
    UNROLL
    for (int i = 0; i < LANES; i++, to += channel_step) {
        if (i < channels)
            vstore_upto(to, square[i], pixels);
        __builtin_prefetch(to + LANES * channel_step, 1, 2);
    }
}

void KERNEL(fill_band)(const band *b, range lanes)
{
    const int64_t channel = lanes.first, channels = lanes.count;
    const int64_t length = b->run_length, step = b->channel_step;
    for (int64_t run = 0; run < b->runs; run++) {
        const real *from = b->first + channel * step + run * b->run_step;
        const int32_t *places = b->places + run * length;
        int64_t i = 0;
        for (; b->pixel_step != 1 && i < length; i++) {
            vstore(b->cells + places[i], vzero());
            gather_run(b->cells + places[i], from + i * b->pixel_step, step, channels);
        }
        for (; channels == LANES && i + LANES <= length; i += LANES)
            fill_cells(b->cells, places + i, from + i, step, LANES, LANES);
        for (; i < length; i += LANES)
            fill_cells(b->cells, places + i, from + i, step, length - i, channels);
    }
}

void KERNEL(empty_band)(const band *b, range lanes, const real biases[LANES])
{
    const vec bias = vload(biases);
    const int64_t channel = lanes.first, channels = lanes.count;
    const int64_t length = b->run_length, step = b->channel_step;
    for (int64_t run = 0; run < b->runs; run++) {
        real *to = b->first + channel * step + run * b->run_step, pixel[LANES];
        const int32_t *places = b->places + run * length;
        int64_t i = 0;
        for (; b->pixel_step != 1 && i < length; i++) {
            vstore(pixel, vload(b->cells + places[i]) + bias);
            scatter_run(to + i * b->pixel_step, step, pixel, channels);
        }
        for (; channels == LANES && i + LANES <= length; i += LANES)
            empty_cells(b->cells, places + i, to + i, step, LANES, LANES, bias);
        for (; i < length; i += LANES)
            empty_cells(b->cells, places + i, to + i, step, length - i, channels, bias);
    }
}

void KERNEL(load_bias)(real bias[LANES], const void *data, int64_t offset, int64_t step,
                       int64_t count)
{
    vstore(bias, vzero());
    if (data)
        gather_run(bias, (const real *)data + offset, step, count);
}
