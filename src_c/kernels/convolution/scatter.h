/* A data gradient that multiplies nothing in vain. Each pixel of y is multiplied by all the taps,
 * and the results are added to x where they belong. It serves where most of y's surroundings are
 * padding. */
#pragma once

#include "kernels/convolution/cost.h"
#include "simd/simd.h"

cost KERNEL(scatter_cost)(const convolution *conv);
thnn_status KERNEL(scatter_backward_data)(const convolution *conv);
