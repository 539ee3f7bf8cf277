/* Stages part of an image so that every tap of the filter sees one dense run of pixels.
 *
 * For each input channel a patch of output pixels is staged as a few planes, each laid out as
 * [row][frame][column]. Padding is written out as zeros, and strides are taken apart: a plane holds
 * one phase of the rows and one of the columns. A tap is then only an offset into the planes, and
 * the convolution is a matrix product, at a fraction of the memory that unfolding would take. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "kernels/convolution/grid.h"
#include "simd/simd.h"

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
patch_grid KERNEL(cut_output)(const convolution *conv, int64_t pixels);

/* Choose for the first patch of a grid, and fit that to the others. None then needs more room. */
patch_layout KERNEL(choose_layout)(const convolution *conv, const patch *p, bool phase_per_column);
patch_layout KERNEL(fit_layout)(const convolution *conv, const patch *p, const patch_layout *like);

/* Where each tap of `channels` staged channels begins, in the order of a dense filter. */
void KERNEL(list_tap_offsets)(int64_t *offsets, const convolution *conv, const patch_layout *layout,
                              int64_t channels);

/* Stages input channels, which are numbered across groups. */
void KERNEL(stage_patch)(real *staged, const convolution *conv, const patch *p,
                         const patch_layout *layout, range channels);

/* Whether y holds the patch exactly as it is laid out. Costs ask this before y has any data. */
bool KERNEL(lies_in_place)(const convolution *conv, const patch *p, const patch_layout *layout);

/* The patch's first pixel in output channel 0 if it lies in place, and otherwise NULL. */
real *KERNEL(patch_in_place)(const convolution *conv, const patch *p, const patch_layout *layout);

/* Copy output channels between y and rows of `pitch`, laid out like the patch. */
typedef void patch_copy(real *rows, int64_t pitch, const convolution *conv, const patch *p,
                        const patch_layout *layout, range channels);
patch_copy KERNEL(store_patch), KERNEL(load_patch);

/* For estimates: what it takes to copy one channel of all patches of a grid. */
typedef struct {
    double rows, vectors, transposed_vectors, elements, planes;
} copy_work;

copy_work KERNEL(staging_work)(const convolution *conv, const patch_grid *grid,
                               const patch_layout *l);
copy_work KERNEL(storing_work)(const convolution *conv, const patch_grid *grid,
                               const patch_layout *l);
