/* Direct convolution of planes on packed weights. A patch of pixels, with all channels of each side
 * by side, is multiplied by panels that have a row for each tap and input, and outputs along it. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

void KERNEL(pack_panels)(const convolution *conv, real *packed);
thnn_status KERNEL(panels_forward)(const convolution *conv, const real *packed);

static inline int64_t panel_depth(const convolution *conv)
{
    return conv_taps(conv) * conv->inputs;
}

static inline int64_t panel_elements(const convolution *conv)
{
    return capped_product(conv->groups * round_up(conv->outputs, LANES), panel_depth(conv));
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
