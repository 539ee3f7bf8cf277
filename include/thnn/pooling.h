/** @family Pooling
 * Maxima, means and norms of windows, plane by plane. An axis with `k` taps, stride `d` and
 * padding `p` has `floor((size + 2 * p - dilation * (k - 1) - 1) / d) + 1` windows. Padding is
 * never a maximum. The first maximum in memory order wins, and NaN beats any number. Except in
 * `FeatureLPPooling`, a plane, volume or sequence holds at most `2**31 - 1` elements.
 *
 * @param gradOutput the shape of `output`
 * @param gradInput the shape of `input`
 * @param kT, kW, kH the taps of a window on each axis
 * @param dT, dW, dH the step between windows
 * @param padT, padW, padH, pT, pW, pH the padding at both ends, at most half the taps
 * @param dilationT, dilationW, dilationH the step between taps
 * @param ceil_mode, ceilMode round the number of windows up, unless the last would then start
 *     beyond the input
 * @param count_include_pad count padding as zeros in a mean. The overhang of `ceil_mode` never
 *     counts
 * @param osizeT, osizeW, osizeH, outputT, outputW, outputH the number of windows on each axis
 */
#ifndef THNN_POOLING_H
#define THNN_POOLING_H

#include "core.h"

/** @module TemporalMaxPooling
 * `output[t, f] = max(input[t * dW + k, f] for k in range(kW))`.
 * @param input `([N,] frames, features)`
 * @param output `([N,] (frames - kW) // dW + 1, features)`
 * @param indices int64, of the shape of `output`: the `k` of each maximum
 */
THNN_API thnn_status thnn_TemporalMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                          thnn_out indices, int64_t kW, int64_t dW);
THNN_API thnn_status thnn_TemporalMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                             thnn_out gradInput, thnn_in indices,
                                                             int64_t kW, int64_t dW);

/** @module SpatialMaxPooling
 * `output[y, x] = max(input[y * dH - padH + i, x * dW - padW + j])` over `i < kH` and `j < kW`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, oH, oW)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened plane
 */
THNN_API thnn_status thnn_SpatialMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                         thnn_out indices, int64_t kW, int64_t kH,
                                                         int64_t dW, int64_t dH, int64_t padW,
                                                         int64_t padH, bool ceil_mode);
THNN_API thnn_status thnn_SpatialMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                            thnn_out gradInput, thnn_in indices,
                                                            int64_t kW, int64_t kH, int64_t dW,
                                                            int64_t dH, int64_t padW, int64_t padH,
                                                            bool ceil_mode);

/** @module SpatialDilatedMaxPooling
 * `output[y, x] = max(input[y * dH - padH + i * dilationH, x * dW - padW + j * dilationW])` over
 * `i < kH` and `j < kW`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, oH, oW)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened plane
 */
THNN_API thnn_status thnn_SpatialDilatedMaxPooling_updateOutput(
    thnn_in input, thnn_out output, thnn_out indices, int64_t kW, int64_t kH, int64_t dW,
    int64_t dH, int64_t padW, int64_t padH, int64_t dilationW, int64_t dilationH, bool ceil_mode);
THNN_API thnn_status thnn_SpatialDilatedMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in indices, int64_t kW, int64_t kH,
    int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW, int64_t dilationH,
    bool ceil_mode);

/** @module VolumetricMaxPooling
 * `output[z, y, x] = max(input[z * dT - pT + t, y * dH - pH + h, x * dW - pW + w])` over `t < kT`,
 * `h < kH` and `w < kW`.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, oT, oH, oW)`
 * @param indices int64, of the shape of `output`: the taps of each maximum within its window,
 *     packed as `t | h << 8 | w << 16`
 * @param kT, kW, kH the taps of a window on each axis, at most 256
 */
THNN_API thnn_status thnn_VolumetricMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                            thnn_out indices, int64_t kT,
                                                            int64_t kW, int64_t kH, int64_t dT,
                                                            int64_t dW, int64_t dH, int64_t pT,
                                                            int64_t pW, int64_t pH, bool ceilMode);
THNN_API thnn_status thnn_VolumetricMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                               thnn_out gradInput, thnn_in indices,
                                                               int64_t kT, int64_t kW, int64_t kH,
                                                               int64_t dT, int64_t dW, int64_t dH,
                                                               int64_t pT, int64_t pW, int64_t pH,
                                                               bool ceilMode);

/** @module VolumetricDilatedMaxPooling
 * As `VolumetricMaxPooling`, with tap `t` of window `z` at `z * dT - pT + t * dilationT`, and
 * likewise on the other axes.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, oT, oH, oW)`
 * @param indices int64, of the shape of `output`: the taps of each maximum within its window,
 *     packed as `t | h << 8 | w << 16`
 * @param kT, kW, kH the taps of a window on each axis, at most 256
 */
THNN_API thnn_status thnn_VolumetricDilatedMaxPooling_updateOutput(
    thnn_in input, thnn_out output, thnn_out indices, int64_t kT, int64_t kW, int64_t kH,
    int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH, int64_t dilationT,
    int64_t dilationW, int64_t dilationH, bool ceilMode);
THNN_API thnn_status thnn_VolumetricDilatedMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in indices, int64_t kT, int64_t kW,
    int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH,
    int64_t dilationT, int64_t dilationW, int64_t dilationH, bool ceilMode);

/** @module SpatialAveragePooling
 * `output[y, x] = mean(input[y * dH - padH + i, x * dW - padW + j])` over `i < kH` and `j < kW`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, oH, oW)`
 */
THNN_API thnn_status thnn_SpatialAveragePooling_updateOutput(thnn_in input, thnn_out output,
                                                             int64_t kW, int64_t kH, int64_t dW,
                                                             int64_t dH, int64_t padW, int64_t padH,
                                                             bool ceil_mode,
                                                             bool count_include_pad);
THNN_API thnn_status thnn_SpatialAveragePooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t kW, int64_t kH, int64_t dW,
    int64_t dH, int64_t padW, int64_t padH, bool ceil_mode, bool count_include_pad);

/** @module VolumetricAveragePooling
 * `output[z, y, x] = mean(input[z * dT - padT + t, y * dH - padH + h, x * dW - padW + w])` over
 * `t < kT`, `h < kH` and `w < kW`.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, oT, oH, oW)`
 */
THNN_API thnn_status thnn_VolumetricAveragePooling_updateOutput(
    thnn_in input, thnn_out output, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW,
    int64_t dH, int64_t padT, int64_t padW, int64_t padH, bool ceil_mode, bool count_include_pad);
THNN_API thnn_status thnn_VolumetricAveragePooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t kT, int64_t kW, int64_t kH,
    int64_t dT, int64_t dW, int64_t dH, int64_t padT, int64_t padW, int64_t padH, bool ceil_mode,
    bool count_include_pad);

/** @module SpatialAdaptiveMaxPooling
 * The maximum of each of `osizeH` by `osizeW` windows that cover a plane.
 * Window `i` of an axis runs from `floor(i * size / osize)` up to `ceil((i + 1) * size / osize)`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, osizeH, osizeW)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened plane
 */
THNN_API thnn_status thnn_SpatialAdaptiveMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                                 thnn_out indices, int64_t osizeW,
                                                                 int64_t osizeH);
THNN_API thnn_status thnn_SpatialAdaptiveMaxPooling_updateGradInput(thnn_in input,
                                                                    thnn_in gradOutput,
                                                                    thnn_out gradInput,
                                                                    thnn_in indices);

/** @module VolumetricAdaptiveMaxPooling
 * The maximum of each of `osizeT` by `osizeH` by `osizeW` windows that cover a volume.
 * Window `i` of an axis runs from `floor(i * size / osize)` up to `ceil((i + 1) * size / osize)`.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, osizeT, osizeH, osizeW)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened volume
 */
THNN_API thnn_status thnn_VolumetricAdaptiveMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                                    thnn_out indices,
                                                                    int64_t osizeT, int64_t osizeW,
                                                                    int64_t osizeH);
THNN_API thnn_status thnn_VolumetricAdaptiveMaxPooling_updateGradInput(thnn_in input,
                                                                       thnn_in gradOutput,
                                                                       thnn_out gradInput,
                                                                       thnn_in indices);

/** @module SpatialAdaptiveAveragePooling
 * The mean of each of `osizeH` by `osizeW` windows that cover a plane.
 * Window `i` of an axis runs from `floor(i * size / osize)` up to `ceil((i + 1) * size / osize)`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, osizeH, osizeW)`
 */
THNN_API thnn_status thnn_SpatialAdaptiveAveragePooling_updateOutput(thnn_in input, thnn_out output,
                                                                     int64_t osizeW,
                                                                     int64_t osizeH);
THNN_API thnn_status thnn_SpatialAdaptiveAveragePooling_updateGradInput(thnn_in input,
                                                                        thnn_in gradOutput,
                                                                        thnn_out gradInput);

/** @module VolumetricAdaptiveAveragePooling
 * The mean of each of `osizeT` by `osizeH` by `osizeW` windows that cover a volume.
 * Window `i` of an axis runs from `floor(i * size / osize)` up to `ceil((i + 1) * size / osize)`.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, osizeT, osizeH, osizeW)`
 */
THNN_API thnn_status thnn_VolumetricAdaptiveAveragePooling_updateOutput(
    thnn_in input, thnn_out output, int64_t osizeT, int64_t osizeW, int64_t osizeH);
THNN_API thnn_status thnn_VolumetricAdaptiveAveragePooling_updateGradInput(thnn_in input,
                                                                           thnn_in gradOutput,
                                                                           thnn_out gradInput);

/** @module SpatialFractionalMaxPooling
 * The maximum of each of `outputH` by `outputW` windows at random strides. On an axis with `n`
 * windows of `k` taps, window `i` starts at `floor((i + u) * a) - floor(u * a)`, where
 * `a = (size - k) / (n - 1)` and `u` is the plane's sample. The last starts at `size - k`.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, outputH, outputW)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened plane
 * @param randomSamples `(N, C, 2)`, from 0 to 1, for W and then H. Without a batch axis, `N` is 1
 */
THNN_API thnn_status thnn_SpatialFractionalMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                                   int64_t outputW, int64_t outputH,
                                                                   int64_t kW, int64_t kH,
                                                                   thnn_out indices,
                                                                   thnn_in randomSamples);
THNN_API thnn_status thnn_SpatialFractionalMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t outputW, int64_t outputH,
    int64_t kW, int64_t kH, thnn_in indices);

/** @module VolumetricFractionalMaxPooling
 * As `SpatialFractionalMaxPooling`, on three axes. Here time is the last axis.
 * @param input `([N,] C, H, W, T)`
 * @param output `([N,] C, outputH, outputW, outputT)`
 * @param indices int64, of the shape of `output`: where each maximum lies in its flattened volume
 * @param poolSizeT, poolSizeW, poolSizeH the taps of a window on each axis
 * @param randomSamples `(N, C, 3)`, from 0 to 1, for T, W and H. Without a batch axis, `N` is 1
 */
THNN_API thnn_status thnn_VolumetricFractionalMaxPooling_updateOutput(
    thnn_in input, thnn_out output, int64_t outputT, int64_t outputW, int64_t outputH,
    int64_t poolSizeT, int64_t poolSizeW, int64_t poolSizeH, thnn_out indices,
    thnn_in randomSamples);
THNN_API thnn_status thnn_VolumetricFractionalMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t outputT, int64_t outputW,
    int64_t outputH, int64_t poolSizeT, int64_t poolSizeW, int64_t poolSizeH, thnn_in indices);

/** @module SpatialMaxUnpooling
 * Puts each element of `input` at its index in a plane of zeros. Of equal indices, the last wins.
 * @param input `([N,] C, H, W)`
 * @param output `([N,] C, oheight, owidth)`
 * @param indices int64, of the shape of `input`: positions in a flattened plane of `output`
 * @param owidth, oheight the size of a plane of `output`
 */
THNN_API thnn_status thnn_SpatialMaxUnpooling_updateOutput(thnn_in input, thnn_out output,
                                                           thnn_in indices, int64_t owidth,
                                                           int64_t oheight);
THNN_API thnn_status thnn_SpatialMaxUnpooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                              thnn_out gradInput, thnn_in indices,
                                                              int64_t owidth, int64_t oheight);

/** @module VolumetricMaxUnpooling
 * `output[z * dT - pT + t, y * dH - pH + h, x * dW - pW + w] = input[z, y, x]`, and 0 elsewhere.
 * Of elements with one destination, the last wins.
 * @param input `([N,] C, T, H, W)`
 * @param output `([N,] C, oT, oH, oW)`
 * @param indices int64, of the shape of `input`: taps, packed as `t | h << 8 | w << 16`
 * @param oT, oW, oH the size of a volume of `output`
 * @param pT, pW, pH the padding of the pooling that is undone
 */
THNN_API thnn_status thnn_VolumetricMaxUnpooling_updateOutput(thnn_in input, thnn_out output,
                                                              thnn_in indices, int64_t oT,
                                                              int64_t oW, int64_t oH, int64_t dT,
                                                              int64_t dW, int64_t dH, int64_t pT,
                                                              int64_t pW, int64_t pH);
THNN_API thnn_status thnn_VolumetricMaxUnpooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in indices, int64_t oT, int64_t oW,
    int64_t oH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH);

/** @module FeatureLPPooling
 * `output[f] = sum(input[f * stride + k] ** power for k in range(width)) ** (1 / power)`, with no
 * absolute value. The gradient is 0 where the output is 0.
 * @param input `([N,] features, ...)`, with up to two axes after the features
 * @param output the shape of `input`, with `(features - width) // stride + 1` features
 * @param power finite, and not 0
 * @param width the features in a window
 * @param stride the step between windows
 * @param batchMode whether `input` has the axis `N`
 */
THNN_API thnn_status thnn_FeatureLPPooling_updateOutput(thnn_in input, thnn_out output,
                                                        double power, int64_t width, int64_t stride,
                                                        bool batchMode);
THNN_API thnn_status thnn_FeatureLPPooling_updateGradInput(thnn_in gradOutput, thnn_in input,
                                                           thnn_in output, thnn_out gradInput,
                                                           double power, int64_t width,
                                                           int64_t stride, bool batchMode);

#endif
