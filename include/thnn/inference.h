/** @family Inference
 * @extension
 * For weights that no longer change. THNN does not have these.
 */
#ifndef THNN_INFERENCE_H
#define THNN_INFERENCE_H

#include "core.h"

/** @module PackedConvolution
 * `Convolution`, with the weights arranged or transformed once, and with what usually follows it
 * done while the result is in cache: `y = weight * input + bias + residual`, and
 * `output = clip(y if y > 0 else negval * y, min_val, max_val)`. It is fastest on images whose
 * channels are adjacent in memory.
 * @param input `(N, in, *sizes)`
 * @param output, residual `(N, out, *output_sizes)`
 * @param weight `(out, in // groups, *kernel)`
 * @param bias `(out,)`
 * @param packed a vector, whose layout depends on the ISA and the release. Do not store it.
 * @param stride, padding, dilation, groups as for `Convolution`
 * @param negval 1 leaves negative values as they are
 * @param min_val, max_val either may be infinite
 */

/** Chooses a method for inputs of this shape, and packs `weight` for it. `packed` comes out empty
 * where `Convolution` is the better choice, as it is for most layers with few outputs in a group,
 * and for filters of over 4,096 taps.
 * @param input only its shape is read
 */
THNN_API thnn_status thnn_PackedConvolution_pack(thnn_in input, thnn_out packed, thnn_in weight,
                                                 thnn_per_axis stride, thnn_per_axis padding,
                                                 thnn_per_axis dilation, int64_t groups);

/** The input may have other sizes than the one that `packed` was made for.
 * @param weight only its shape is read
 */
THNN_API thnn_status thnn_PackedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in packed, THNN_OPTIONAL thnn_in bias,
    THNN_OPTIONAL thnn_in residual, thnn_per_axis stride, thnn_per_axis padding,
    thnn_per_axis dilation, int64_t groups, double negval, double min_val, double max_val);

/** @module ChannelsLastMaxPooling
 * `SpatialMaxPooling` without indices, on images whose last axis is the channels.
 * @param input `(N, H, W, C)`
 * @param output `(N, oH, oW, C)`
 * @param kW, kH, dW, dH, padW, padH, ceil_mode as for `SpatialMaxPooling`
 */
THNN_API thnn_status thnn_ChannelsLastMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                              int64_t kW, int64_t kH, int64_t dW,
                                                              int64_t dH, int64_t padW,
                                                              int64_t padH, bool ceil_mode);

#endif
