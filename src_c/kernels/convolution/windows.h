/* Forward convolution of few input channels. Each row of the result is one product, in which a
 * table of offsets picks every pixel's window out of a few padded rows. The weights are a packing
 * without a transform. */
#pragma once

#include "kernels/convolution/cost.h"
#include "simd/simd.h"

cost KERNEL(windows_cost)(const convolution *conv);
thnn_status KERNEL(windows_forward)(const convolution *conv);
