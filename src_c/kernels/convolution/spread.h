/* A data gradient with channels in the lanes, which needs no phases and multiplies no padding.
 *
 * With its channels last, the part of a row of x that a pixel of y reaches is one stretch of
 * memory. A row of x is then a single product: its rows are the pixels of y, its depth is their
 * channels in each row of y that meets it, and its results overlap and add up. */
#pragma once

#include "kernels/convolution/cost.h"
#include "simd/simd.h"

/* It is infinite for a shape that the method cannot take. */
cost KERNEL(spread_cost)(const convolution *conv);

thnn_status KERNEL(spread_backward_data)(const convolution *conv);
