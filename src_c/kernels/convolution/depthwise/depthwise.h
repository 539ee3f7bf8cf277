/* Convolution with one input plane to a group. It has no sum over channels to make a matrix product
 * of, so the groups go in the vector lanes instead. */
#pragma once

#include "kernels/convolution/convolution.h"
#include "simd/simd.h"

bool KERNEL(depthwise_is_able)(const convolution *conv);

thnn_status KERNEL(depthwise_forward)(const convolution *conv);
thnn_status KERNEL(depthwise_backward_data)(const convolution *conv);
thnn_status KERNEL(depthwise_backward_weight)(const convolution *conv, double scale);
