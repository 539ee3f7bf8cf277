/* A 1 x 1 convolution, whose pixels are evenly spaced, is a matrix product on the caller's arrays.
 */
#pragma once

#include "kernels/convolution/cost.h"
#include "simd/simd.h"

cost KERNEL(product_cost)(const convolution *conv, conv_pass pass);
thnn_status KERNEL(product_pass)(const convolution *conv, conv_pass pass, double scale);
