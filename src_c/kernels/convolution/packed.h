/* Forward convolution of planes with weights that are packed ahead of time, and with an epilogue.
 * Output channels lie in the vector lanes. The length of a packing tells which kind it is. */
#pragma once

#include "kernels/convolution/convolution.h"

/* The length of the best packing, or 0 if conv_forward would do better. */
DECLARE_ENGINE(int64_t, choose_packing, const convolution *conv);

DECLARE_ENGINE(bool, packing_fits, const convolution *conv, int64_t elements);

/* These take a length that fits. */
DECLARE_ENGINE(void, conv_pack, const convolution *conv, void *packed, int64_t elements);
DECLARE_ENGINE(thnn_status, conv_forward_packed, const convolution *conv, const void *packed,
               int64_t elements);
