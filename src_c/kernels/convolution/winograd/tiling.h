/* Restates any convolution, or its data gradient, as Winograd's F(m, r) with m + r = 7 on each
 * axis.
 *
 * A filter is a sum of dense pieces of r taps: one for each phase of its stride, and more if it is
 * long. Pieces act as further input channels. In a data gradient the phases are those of the
 * result, and act as further output channels. With a dilation, a tile's positions lie that far
 * apart. Where few outputs would leave most lanes idle, neighbouring results act as such phases of
 * a longer filter with a stride.
 *
 * An axis may also be left as it is, which is F(1, 1): each tap is then a piece. Time always is. */
#pragma once

#include "kernels/convolution/grid.h"
#include "kernels/convolution/groups.h"
#include "kernels/convolution/winograd/formulas.h"

/* Position j reads source j * advance + start + lead * dilation, for each lead below `reach`. In
 * phase f it writes target j * phases + origin + f, by tap
 * first_tap + lead * tap_step + f * phase_step. */
typedef struct {
    int64_t taps, tile, points; /* r, m, and m + r - 1 */
    int64_t pieces, phases, tiles;
    int64_t spacing; /* between the positions of a tile */
    int64_t advance, start, dilation, reach;
    int64_t origin;
    int64_t kernel, first_tap, tap_step, phase_step;
} axis_tiling;

typedef struct {
    convolution conv; /* x is the source and y the target, in a data gradient too */
    axis_tiling axis[SPATIAL_AXES];
    int64_t points, pieces, phases; /* of all axes together */
} tiling;

/* For BY_TILES or a later method. Returns false if it cannot be done. */
bool KERNEL(plan_tiling)(tiling *t, const convolution *conv, conv_pass pass, conv_method method);

/* A short piece is padded with zeros, and so is 0 at infinity, or at 0. For each phase and piece,
 * this sets the bits of the other points. */
void KERNEL(list_needed_points)(uint64_t *needs, const tiling *t);

/* Their number, over all phases and pieces. */
int64_t KERNEL(count_needed_points)(const tiling *t);

static inline int64_t lead_of(const axis_tiling *a, int64_t piece)
{
    const int64_t phase = next_digit(&piece, a->advance);
    return phase + piece * a->advance * a->taps;
}

/* The first position of a tile. With a dilation, neighbouring tiles interleave. */
static inline int64_t position_of(const axis_tiling *a, int64_t tile)
{
    const int64_t offset = next_digit(&tile, a->spacing);
    return offset + tile * a->spacing * a->tile;
}

/* Of a piece's taps, `inside` are the filter's own, and the first of those is `first`. */
typedef struct {
    range inside;
    int64_t first, step;
} piece_taps;

static inline piece_taps taps_of(const axis_tiling *a, int64_t phase, int64_t piece)
{
    piece_taps found = {{0, 0},
                        a->first_tap + lead_of(a, piece) * a->tap_step + phase * a->phase_step,
                        a->advance * a->tap_step};
    if (found.first < 0 || found.first >= a->kernel) { /* a phase may start a step early */
        found.inside.first++;
        found.first += found.step;
    }
    for (int64_t tap = found.first;
         found.inside.first + found.inside.count < a->taps && tap >= 0 && tap < a->kernel;
         tap += found.step)
        found.inside.count++;
    return found;
}

static inline box tiles_of(const tiling *t)
{
    return (box){t->conv.batch * t->axis[AXIS_T].tiles, t->axis[AXIS_H].tiles,
                 t->axis[AXIS_W].tiles};
}

static inline int64_t tile_count(const tiling *t)
{
    const box tiles = tiles_of(t);
    return tiles.frames * tiles.rows * tiles.columns;
}

/* Patches of about this many tiles. */
static inline patch_grid cut_tiles(const tiling *t, box tiles, int64_t area)
{
    const axis_tiling *h = &t->axis[AXIS_H];
    const int64_t halo_rows = (h->reach - 1) / (h->tile * h->advance);
    return cut_into_patches(tiles, area, h->dilation > 1 ? 1 : 1 + min64(halo_rows, 3),
                            t->axis[AXIS_W].spacing);
}
