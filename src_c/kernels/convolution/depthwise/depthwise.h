/* Convolution with few planes to a group. It has no long sum over channels to make a matrix product
 * of, so each output plane is computed by itself. The lanes are whatever is adjacent in the source:
 * its groups, the inputs of a group, or its pixels. */
#pragma once

#include "kernels/convolution/cost.h"
#include "simd/simd.h"

cost KERNEL(depthwise_cost)(const convolution *conv, conv_pass pass);
thnn_status KERNEL(depthwise_pass)(const convolution *conv, conv_pass pass, double scale);
