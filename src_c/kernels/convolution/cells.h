/* Puts channels in the vector lanes. A band is a padded rectangle of one frame as a grid of cells,
 * each of which is one pixel with its channels. */
#pragma once

#include "core/partition.h"
#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

typedef struct {
    real *cells;
    /* The pixels that exist, as runs that are evenly spaced in memory, and the cell of each. */
    real *first;
    int64_t runs, run_length, run_step, pixel_step, channel_step;
    int64_t *places;
} band;

/* Cells start `pitch` elements apart. Under a vector's length they overlap, which works as they are
 * written in order. `places` has room for an entry a cell. */
typedef struct {
    real *cells;
    int64_t pitch, *places;
} band_memory;

/* The memory, in elements, that a band takes if it has this many cells of one vector. */
static inline int64_t band_elements(int64_t cells)
{
    return round_up(cells * (LANES + 2), CACHE_LINE);
}

static inline band_memory vector_cells(real *memory, range rows, range columns)
{
    return (band_memory){memory, LANES, (int64_t *)(memory + rows.count * columns.count * LANES)};
}

/* `rows` and `columns` may reach beyond the frame, of `height` by `width` pixels, that starts at
 * `offset` in `image`. Such cells are zeroed here, once for all channels. */
band KERNEL(open_band)(band_memory memory, const images *image, int64_t offset, int64_t height,
                       int64_t width, range rows, range columns);

/* Unused lanes are filled with 0. */
void KERNEL(fill_band)(const band *b, range channels);
void KERNEL(add_to_band)(const band *b, range channels);

/* This moves at most LANES channels. */
void KERNEL(empty_band)(const band *b, range channels, const real bias[LANES]);

/* A vector of the bias, or of 0 if there is none. */
void KERNEL(load_bias)(real bias[LANES], const void *data, int64_t offset, int64_t step,
                       int64_t count);
