/* Convolution with weights that are packed ahead of time, and with an epilogue. A packing holds the
 * filters of one way of tiling, and its length tells which. The pass goes either way. */
#pragma once

#include "kernels/convolution/convolution.h"

/* The length of the best packing, or 0 if `convolve` would do better. */
DECLARE_ENGINE(int64_t, choose_packing, const convolution *conv, conv_pass pass,
               conv_method *method);
DECLARE_ENGINE(thnn_status, conv_pack, const convolution *conv, conv_pass pass, conv_method method,
               void *packed);

DECLARE_ENGINE(bool, packing_fits, const convolution *conv, conv_pass pass, int64_t elements);

/* This takes a length that fits. */
DECLARE_ENGINE(thnn_status, convolve_packed, const convolution *conv, conv_pass pass,
               const void *packed, int64_t elements);

/* Whether `convolve` itself is best at the forward pass, and applies the slope and the bounds. */
DECLARE_ENGINE(bool, ramps_unpacked, const convolution *conv);
