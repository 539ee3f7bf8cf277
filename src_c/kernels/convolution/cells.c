#include "kernels/convolution/cells.h"

#include "kernels/strided.h"

/* Which of the cells lie on an axis of `size` pixels. */
static range cells_inside(lattice cells, int64_t size)
{
    int64_t first = -cells.first, end = size - cells.first;
    if (cells.step > 1) {
        first = ceil_div(first, cells.step);
        end = ceil_div(end, cells.step);
    }
    first = clamp64(first, 0, cells.count);
    return (range){first, clamp64(end, first, cells.count) - first};
}

INLINE void zero_cells(real *cells, int64_t elements)
{
    for (int64_t i = 0; i < elements; i += LANES)
        vstore(cells + i, vzero());
}

band KERNEL(open_band)(band_memory memory, const images *image, box size, const place *at)
{
    const lattice rows = at->rows, columns = at->columns;
    const bool exists = at->moment >= 0 && at->moment < size.frames;
    const range down = cells_inside(rows, exists * size.rows),
                across = cells_inside(columns, size.columns);
    /* Steps that are never taken could overflow. */
    band b = {
        .cells = memory.cells,
        .runs = across.count ? down.count : 0,
        .run_length = across.count,
        .run_step = image->axis[AXIS_H] * (down.count > 1 ? rows.step : 1),
        .pixel_step = image->axis[AXIS_W] * (across.count > 1 ? columns.step : 1),
        .channel_step = image->channel,
        .places = memory.places,
        .pitch = memory.pitch,
    };
    int64_t *next = b.places;
    for (int64_t row = 0; row < rows.count; row++) {
        const bool filled = row >= down.first && row < down.first + down.count;
        const int64_t begin = filled ? across.first : 0, end = filled ? begin + across.count : 0;
        const int64_t pitch = memory.pitch, first = row * columns.count * pitch;
        zero_cells(b.cells + first, begin * pitch);
        for (int64_t column = begin; column < end; column++)
            *next++ = first + column * pitch;
        zero_cells(b.cells + first + end * pitch, (columns.count - end) * pitch);
    }
    if (b.runs == 0)
        return b;
    b.first = (real *)image->data + at->sample * image->sample + at->moment * image->axis[AXIS_T] +
              (rows.first + down.first * rows.step) * image->axis[AXIS_H] +
              (columns.first + across.first * columns.step) * image->axis[AXIS_W];
    if (b.run_step == b.run_length * b.pixel_step) {
        b.run_length *= b.runs;
        b.runs = 1;
    }
    return b;
}

INLINE void put(real *cell, vec value, bool add)
{
    vstore(cell, add ? vload(cell) + value : value);
}

/* Transposes LANES pixels, or the first `pixels`, of LANES channels, or the first `channels`. */
INLINE void fill_cells(real *cells, const int64_t *places, const real *from, int64_t channel_step,
                       int64_t pixels, int64_t channels, bool add)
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
            put(cells + places[i], square[i], add);
}

INLINE void empty_cells(const real *cells, const int64_t *places, real *to, int64_t channel_step,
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
            vstore_short(to, square[i], pixels);
        __builtin_prefetch(to + LANES * channel_step, 1, 2);
    }
}

/* One vector of channels, from planes. */
INLINE void fill_lanes(const band *b, real *cells, range lanes, bool add)
{
    const int64_t channels = lanes.count, length = b->run_length, step = b->channel_step;
    for (int64_t run = 0; run < b->runs; run++) {
        const real *from = b->first + lanes.first * step + run * b->run_step;
        const int64_t *places = b->places + run * length;
        int64_t i = 0;
        for (; b->pixel_step != 1 && i < length; i++) {
            real pixel[LANES] = {0};
            gather_run(pixel, from + i * b->pixel_step, step, channels);
            put(cells + places[i], vload(pixel), add);
        }
        for (; channels == LANES && i + LANES <= length; i += LANES)
            fill_cells(cells, places + i, from + i, step, LANES, LANES, add);
        for (; i < length; i += LANES)
            fill_cells(cells, places + i, from + i, step, length - i, channels, add);
    }
}

/* Channels that are side by side already. */
INLINE void fill_pixels(band b, range channels, bool add)
{
    for (int64_t run = 0; run < b.runs; run++) {
        const real *from = b.first + channels.first + run * b.run_step;
        for (int64_t i = 0; i < b.run_length; i++, from += b.pixel_step) {
            real *cell = b.cells + *b.places++;
            for (int64_t j = 0; j < channels.count; j += LANES)
                put(cell + j, vload_upto(from + j, channels.count - j), add);
            __builtin_prefetch(from + CACHE_LINE / sizeof(real), 0, 2);
        }
    }
}

INLINE void fill(const band *b, range channels, bool add)
{
    if (b->channel_step == 1 && b->pixel_step != 1)
        fill_pixels(*b, channels, add);
    else
        for (int64_t done = 0; done < channels.count; done += LANES)
            fill_lanes(b, b->cells + done,
                       (range){channels.first + done, min64(channels.count - done, LANES)}, add);
}

void KERNEL(fill_band)(const band *b, range channels) { fill(b, channels, false); }
void KERNEL(add_to_band)(const band *b, range channels) { fill(b, channels, true); }

void KERNEL(empty_band)(const band *b, range lanes, const real biases[LANES])
{
    const vec bias = vload(biases);
    const int64_t channel = lanes.first, channels = lanes.count;
    const int64_t length = b->run_length, step = b->channel_step;
    for (int64_t run = 0; run < b->runs; run++) {
        real *to = b->first + channel * step + run * b->run_step, pixel[LANES];
        const int64_t *places = b->places + run * length;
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
