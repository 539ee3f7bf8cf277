/* Stages part of an image so that every tap of the filter sees one dense run of pixels.
 *
 * A patch is a box of output pixels: some rows and columns of some frames, where a frame is one
 * time step of one sample. For each input channel it is staged as a few planes, each laid out as
 * [row][frame][column]. Padding is written out as zeros, and strides are taken apart: a plane holds
 * one phase of the rows and one of the columns. A tap is then only an offset into the planes, and
 * the convolution is a matrix product, at a fraction of the memory that unfolding would take. */
#pragma once

#include "core/partition.h"
#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

typedef struct {
    range frames, rows, columns;
} patch;

/* How many parts each axis of the output is cut into. */
typedef struct {
    int64_t frames, rows, columns;
} patch_grid;

/* Tap t lies in phase t % period, and (t / period) * shift places along. A phase for each tap
 * needs no halo; for columns that means that no pixel is computed in vain. */
typedef struct {
    int64_t period, phases, shift, halo;
} phasing;

typedef struct {
    phasing rows, columns;
    int64_t frames;      /* as in the patch */
    int64_t frame_pitch; /* from a frame's row to the next frame's */
    int64_t plane_pitch, channel_pitch;
    int64_t span; /* pixels from the first of the patch to its last, halos included */
} patch_layout;

/* Cuts the output into patches of at most about `pixels`. */
patch_grid KERNEL(cut_into_patches)(const convolution *conv, int64_t pixels);
patch KERNEL(patch_at)(const convolution *conv, const patch_grid *grid, int64_t index);

static inline int64_t patch_count(const patch_grid *grid)
{
    return grid->frames * grid->rows * grid->columns;
}

/* Choose for the first patch of a grid, and fit that to the others. None then needs more room. */
patch_layout KERNEL(choose_layout)(const convolution *conv, const patch *p, bool phase_per_column);
patch_layout KERNEL(fit_layout)(const convolution *conv, const patch *p, const patch_layout *like);

/* Where each tap of `channels` staged channels begins, in the order of a dense filter. */
void KERNEL(list_tap_offsets)(int64_t *offsets, const convolution *conv, const patch_layout *layout,
                              int64_t channels);

/* Stages input channels, which are numbered across groups. */
void KERNEL(stage_patch)(real *staged, const convolution *conv, const patch *p,
                         const patch_layout *layout, range channels);

/* The patch's first pixel in output channel 0, if y holds the patch exactly as it is laid out. */
real *KERNEL(patch_in_place)(const convolution *conv, const patch *p, const patch_layout *layout);

/* Copy output channels between y and rows of `pitch`, laid out like the patch. */
typedef void patch_copy(real *rows, int64_t pitch, const convolution *conv, const patch *p,
                        const patch_layout *layout, range channels);
patch_copy KERNEL(store_patch), KERNEL(load_patch);
