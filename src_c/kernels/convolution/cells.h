/* Puts channels in the vector lanes. A band is a padded rectangle of one frame as a grid of cells,
 * each of which is one pixel with its channels. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "kernels/convolution/grid.h"
#include "simd/simd.h"

typedef struct {
    real *cells;
    /* The pixels that exist, as runs that are evenly spaced in memory, and the cell of each. */
    real *first;
    int64_t runs, run_length, run_step, pixel_step, channel_step;
    int64_t *places, pitch;
} band;

/* Cells start `pitch` elements apart. `places` has room for an entry a cell. */
typedef struct {
    real *cells;
    int64_t pitch, *places;
} band_memory;

/* The memory, in elements, that a band takes if it has this many cells of one vector. */
static inline int64_t band_elements(int64_t cells)
{
    return round_up(cells * (LANES + 2), CACHE_LINE);
}

typedef struct {
    int64_t first, count, step;
} lattice;

/* Where a band lies. All but the sample may be beyond the image. */
typedef struct {
    int64_t sample, moment;
    lattice rows, columns;
} place;

static inline band_memory vector_cells(real *memory, const place *at)
{
    return (band_memory){memory, LANES,
                         (int64_t *)(memory + at->rows.count * at->columns.count * LANES)};
}

/* Cells beyond the image, whose `size` has its length in time for frames, are zeroed here, once for
 * all channels. */
band KERNEL(open_band)(band_memory memory, const images *image, box size, const place *at);

static inline box input_size(const convolution *conv)
{
    return (box){conv->axis[AXIS_T].in, conv->axis[AXIS_H].in, conv->axis[AXIS_W].in};
}

static inline box output_size(const convolution *conv)
{
    return (box){conv->axis[AXIS_T].out, conv->axis[AXIS_H].out, conv->axis[AXIS_W].out};
}

/* Unused lanes are filled with 0. */
void KERNEL(fill_band)(const band *b, range channels);
void KERNEL(add_to_band)(const band *b, range channels);

/* This moves at most LANES channels. */
void KERNEL(empty_band)(const band *b, range channels, const real bias[LANES]);

/* A vector of the bias, or of 0 if there is none. */
void KERNEL(load_bias)(real bias[LANES], const void *data, int64_t offset, int64_t step,
                       int64_t count);
