/* Convolution with channels in the vector lanes. Tiles and filters are transformed, and at every
 * point the convolution is then a matrix product. tiling.h tells how any filter is brought to that.
 */
#pragma once

#include "kernels/convolution/cost.h"
#include "kernels/convolution/winograd/tiling.h"

/* `packed` is NULL, or what winograd_pack made of the weights. */
thnn_status KERNEL(winograd_forward)(const tiling *t, const real *packed);
cost KERNEL(winograd_forward_cost)(const tiling *t, bool packed);

int64_t KERNEL(winograd_packed_elements)(const tiling *t);
thnn_status KERNEL(winograd_pack)(const tiling *t, real *packed);

thnn_status KERNEL(winograd_backward_weight)(const tiling *t, double scale);
cost KERNEL(winograd_weight_cost)(const tiling *t);

/* What the passes have in common, for one vector of channels and all tiles. */
typedef struct {
    double points; /* that are computed, weighted by the axes that they are transformed along */
    double cells, transposed_cells, bands;
} tile_work;

tile_work KERNEL(source_work)(const tiling *t, const patch_grid *grid);
tile_work KERNEL(target_work)(const tiling *t, const patch_grid *grid);

static inline double transformed_axes(const tiling *t)
{
    return t->points > POINTS ? 2 : t->points > 1 ? 1 : 0.7;
}

/* What moving a vector costs, to moving one of AVX2's. The widest take no longer to multiply. */
#define MOVING (VECTOR_BYTES > 32 ? 1.5 : 1)
