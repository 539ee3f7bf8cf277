/* Winograd's F(4 x 4, 3 x 3): a tile of 16 outputs takes 36 products instead of 144.
 *
 * Tiles and filters are transformed to 36 points each, with channels in the vector lanes. At every
 * point the convolution is then a matrix product. Taps in time count as further input channels. */
#pragma once

#include "kernels/convolution/cost.h"
#include "kernels/convolution/grid.h"
#include "kernels/convolution/groups.h"

enum { TILE = 4, TAPS = 3, SPAN = TILE + TAPS - 1, POINTS = SPAN * SPAN };

/* `packed` is NULL, or what winograd_pack made of the weights: their 36 points. */
thnn_status KERNEL(winograd_forward)(const convolution *conv, const real *packed);
int64_t KERNEL(winograd_packed_elements)(const convolution *conv);
void KERNEL(winograd_pack)(const convolution *conv, real *packed);

thnn_status KERNEL(winograd_backward_weight)(const convolution *conv, double scale);

static inline box tiles_of(const convolution *conv)
{
    return (box){conv_frames(conv), ceil_div(conv->axis[AXIS_H].out, TILE),
                 ceil_div(conv->axis[AXIS_W].out, TILE)};
}

static inline int64_t tile_count(const convolution *conv)
{
    const box tiles = tiles_of(conv);
    return tiles.frames * tiles.rows * tiles.columns;
}

static inline bool winograd_is_able(const convolution *conv)
{
    for (int i = AXIS_H; i <= AXIS_W; i++)
        if (conv->axis[i].kernel != TAPS || conv->axis[i].stride != 1 ||
            conv->axis[i].dilation != 1)
            return false;
    return conv->axis[AXIS_T].kernel > 0 && !conv->accumulate;
}

/* Of the products and the three transforms, each of which handles a vector of channels at once. */
static inline cost winograd_cost(const convolution *conv)
{
    const double groups = (double)conv->groups, taps = (double)conv->axis[AXIS_T].kernel;
    const double input_vectors = taps * (double)ceil_div(conv->inputs, LANES);
    const double output_vectors = (double)ceil_div(conv->outputs, LANES);
    const double filters = groups * taps * (double)conv->inputs * output_vectors;
    const double tiles = (double)tile_count(conv);
    return (cost){{
        {filters * tiles * POINTS, 0.5},
        {filters, 150},
        {groups * tiles * (input_vectors + output_vectors), 200},
    }};
}

static inline cost direct_cost(const convolution *conv)
{
    return (cost){{{conv_multiplications(conv) / LANES, 0.5}}};
}

static inline bool takes_winograd(const convolution *conv)
{
    const conv_method method = chosen_conv_method;
    return winograd_is_able(conv) && (method == CONV_WINOGRAD_IF_ABLE ||
                                      (method == CONV_FASTEST && cycles_of(winograd_cost(conv)) <
                                                                     cycles_of(direct_cost(conv))));
}
