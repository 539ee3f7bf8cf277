/* Tiles pass through L1 in bands of a few rows of them. */
#include "kernels/convolution/epilogue.h"
#include "kernels/convolution/winograd/formulas.h"
#include "kernels/convolution/winograd/transforms.h"

enum { BAND_TILES = 24 };

typedef enum { OF_INPUT, OF_GRADIENT, OF_OUTPUT } band_kind;

static int64_t band_rows(int64_t tile_columns) { return max64(BAND_TILES / tile_columns, 1); }

static range input_cells(range tiles, int64_t pad)
{
    return (range){tiles.first * TILE - pad, tiles.count * TILE + TAPS - 1};
}

static range output_cells(range tiles) { return (range){tiles.first * TILE, tiles.count * TILE}; }

int64_t KERNEL(tile_band_elements)(const patch_grid *grid)
{
    int64_t cells = 0;
    for (range columns = patch_at(grid, 0).columns; columns.count > 0; columns.count--) {
        const range rows = {0, band_rows(columns.count)};
        cells = max64(cells, input_cells(rows, 0).count * input_cells(columns, 0).count);
    }
    return band_elements(cells);
}

static band open_inputs(const convolution *conv, int64_t sample, int64_t time_tap, range rows,
                        range columns, real *memory)
{
    const conv_axis *time = &conv->axis[AXIS_T], *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    const images *x = &conv->x;
    const int64_t moment = next_digit(&sample, time->out);
    const int64_t t = moment * time->stride + time_tap * time->dilation - time->pad;
    const bool exists = t >= 0 && t < time->in;
    rows = input_cells(rows, h->pad);
    columns = input_cells(columns, w->pad);
    return KERNEL(open_band)(vector_cells(memory, rows, columns), x,
                             sample * x->sample + exists * t * x->axis[AXIS_T], exists * h->in,
                             w->in, rows, columns);
}

static output_band open_outputs(const convolution *conv, int64_t frame, range rows, range columns,
                                real *memory)
{
    rows = output_cells(rows);
    columns = output_cells(columns);
    return KERNEL(open_output)(vector_cells(memory, rows, columns), conv, frame, rows, columns);
}

INLINE void transform_band(band_kind kind, real *cells, int64_t rows, int64_t columns, spectra s)
{
    const int64_t down = (columns * TILE + (kind == OF_INPUT ? TAPS - 1 : 0)) * LANES;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++, s.data += s.row) {
            real *tile = cells + TILE * (row * down + column * LANES);
            if (kind == OF_INPUT)
                transform_square(transform_input, SPAN, SPAN, s.data, SPAN * s.point, s.point, tile,
                                 down, LANES);
            else if (kind == OF_GRADIENT)
                transform_square(transform_gradient, TILE, SPAN, s.data, SPAN * s.point, s.point,
                                 tile, down, LANES);
            else
                transform_square(restore_output, SPAN, TILE, tile, down, LANES, s.data,
                                 SPAN * s.point, s.point);
        }
}

INLINE void transform_patch(band_kind kind, spectra s, const convolution *conv, const patch *p,
                            int64_t time_tap, range channels, real *memory)
{
    const int64_t columns = p->columns.count;
    const int64_t height = even_block(p->rows.count, band_rows(columns), 1);
    for (int64_t frame = p->frames.first; frame < p->frames.first + p->frames.count; frame++)
        for (int64_t row = 0; row < p->rows.count; row += height) {
            const range rows = {p->rows.first + row, min64(height, p->rows.count - row)};
            band x;
            output_band o;
            if (kind == OF_INPUT)
                x = open_inputs(conv, frame, time_tap, rows, p->columns, memory);
            else
                o = open_outputs(conv, frame, rows, p->columns, memory);
            for (int64_t done = 0; done < channels.count; done += LANES) {
                const range lanes = {channels.first + done, min64(channels.count - done, LANES)};
                if (kind != OF_OUTPUT)
                    KERNEL(fill_band)(kind == OF_INPUT ? &x : &o.y, lanes);
                transform_band(kind, memory, rows.count, columns, spectra_at(s, s.data, 0, done));
                if (kind == OF_OUTPUT)
                    KERNEL(finish_output)(&o, conv, lanes);
            }
            s.data += rows.count * columns * s.row;
        }
}

void KERNEL(transform_inputs)(spectra to, const convolution *conv, const patch *p, int64_t time_tap,
                              range channels, real *memory)
{
    transform_patch(OF_INPUT, to, conv, p, time_tap, channels, memory);
}

void KERNEL(transform_gradients)(spectra to, const convolution *conv, const patch *p,
                                 range channels, real *memory)
{
    transform_patch(OF_GRADIENT, to, conv, p, 0, channels, memory);
}

void KERNEL(restore_outputs)(spectra from, const convolution *conv, const patch *p, range channels,
                             real *memory)
{
    transform_patch(OF_OUTPUT, from, conv, p, 0, channels, memory);
}
