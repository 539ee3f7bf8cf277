/* For methods that take a convolution's groups one at a time. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

static inline void skip_channels(images *image, int64_t channels)
{
    if (image->data)
        image->data = (real *)image->data + channels * image->channel;
}

static inline convolution group_of(const convolution *conv, int64_t group)
{
    convolution one = *conv;
    one.groups = 1;
    skip_channels(&one.x, group * conv->inputs);
    skip_channels(&one.y, group * conv->outputs);
    skip_channels(&one.residual, group * conv->outputs);
    one.w.data = (real *)conv->w.data + group * conv->w.group;
    if (conv->bias.data)
        one.bias.data = (const real *)conv->bias.data + group * conv->bias.group;
    return one;
}
