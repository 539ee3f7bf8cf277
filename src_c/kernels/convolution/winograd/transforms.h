/* Moves tiles and filters between the caller's tensors and their 36 points. */
#pragma once

#include "kernels/convolution/winograd/winograd.h"
#include "kernels/gemm/block.h"

/* A matrix for each point. Its rows are padded to whole vectors. */
typedef struct {
    real *data;
    int64_t point, row;
} spectra;

static inline spectra lay_out_spectra(int64_t rows, int64_t columns)
{
    /* A panel of the micro-kernel is read from end to end, and needs no spreading over sets. */
    const int64_t row = columns <= TILE_COLUMNS ? round_up(columns, LANES) : padded_pitch(columns);
    return (spectra){NULL, padded_pitch(rows * row), row};
}

static inline int64_t spectra_elements(spectra s) { return POINTS * s.point; }

static inline spectra spectra_at(spectra s, real *data, int64_t row, int64_t column)
{
    s.data = data + row * s.row + column;
    return s;
}

/* c = a * b + (add ? c : 0) at every point, with a transposed if asked. A b that is `cold` is
 * fetched a point ahead. */
static inline void multiply_points(spectra c, spectra a, bool transposed, spectra b, int64_t rows,
                                   int64_t columns, int64_t depth, bool add, bool cold)
{
    block_product p = {
        .rows = rows,
        .columns = round_up(columns, LANES),
        .depth = depth,
        .a_row = transposed ? 1 : a.row,
        .a_step = transposed ? a.row : 1,
        .b_step = b.row,
        .c_row = c.row,
        .alpha = 1,
        .beta = add,
    };
    for (int point = 0; point < POINTS; point++) {
        p.a = a.data + point * a.point;
        p.b = b.data + point * b.point;
        p.c = c.data + point * c.point;
        if (cold)
            fetch_during(&p, p.b + b.point, depth * b.row);
        KERNEL(multiply_block)(&p);
    }
}

/* The work space, in elements, that the three functions below need for patches of this grid. */
int64_t KERNEL(tile_band_elements)(const patch_grid *grid);

/* These have a row for each tile of the patch, and a column for each channel. */
void KERNEL(transform_inputs)(spectra to, const convolution *conv, const patch *p, int64_t time_tap,
                              range channels, real *band);
void KERNEL(transform_gradients)(spectra to, const convolution *conv, const patch *p,
                                 range channels, real *band);
void KERNEL(restore_outputs)(spectra from, const convolution *conv, const patch *p, range channels,
                             real *band);

/* These have a row for each input and a column for each output, of at most TILE_COLUMNS. */
void KERNEL(transform_filters)(spectra to, const convolution *conv, int64_t time_tap, range inputs,
                               range outputs);

/* gradient = scale * the filters + (add ? gradient : 0). It is laid out like a dense weight. */
void KERNEL(restore_filters)(spectra from, const convolution *conv, int64_t time_tap, range inputs,
                             range outputs, real *gradient, real scale, bool add);
