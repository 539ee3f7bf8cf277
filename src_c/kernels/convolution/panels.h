/* Direct convolution of planes on packed weights. A patch of pixels, with all channels of each side
 * by side, is multiplied by panels that have a row for each input and tap, and outputs along it. */
#pragma once

#include "core/partition.h"
#include "kernels/convolution/convolution.h"
#include "kernels/gemm/block.h"

void KERNEL(pack_panels)(const convolution *conv, real *packed);
thnn_status KERNEL(panels_forward)(const convolution *conv);

static inline int64_t panel_depth(const convolution *conv)
{
    return conv_taps(conv) * conv->inputs;
}

/* In all the panels of one group. */
static inline int64_t panel_elements(const convolution *conv)
{
    return capped_product(round_up(conv->outputs, LANES), panel_depth(conv));
}

/* The last panel may have fewer outputs. */
static inline int64_t widest_panel(const convolution *conv)
{
    return even_block(conv->outputs, TILE_COLUMNS, LANES);
}

typedef struct {
    range outputs;
    int64_t offset, width; /* in elements: from the start of its group, and from row to row */
} weight_panel;

static inline weight_panel panel_at(const convolution *conv, int64_t index)
{
    const int64_t widest = widest_panel(conv), first = index * widest;
    const int64_t count = min64(widest, conv->outputs - first);
    return (weight_panel){{first, count}, first * panel_depth(conv), round_up(count, LANES)};
}

/* Such an axis can skip pixels by the steps of the image. */
static inline bool only_subsamples(const conv_axis *axis)
{
    return axis->kernel == 1 && axis->pad == 0;
}

/* A patch is staged whole, so few of its pixels should go unused. */
static inline bool panels_are_able(const convolution *conv)
{
    for (int i = AXIS_H; i <= AXIS_W; i++) {
        const conv_axis *axis = &conv->axis[i];
        if (!only_subsamples(axis) && (axis->stride > axis->kernel || axis->dilation > 2))
            return false;
    }
    return true;
}
