/** @family Convolution
 * Filters are not flipped, and padding is zeros. Unless stated, an output length is
 * `(n + 2 * pad - dilation * (k - 1) - 1) // stride + 1`.
 *
 * @param bias, gradBias `(out,)`
 * @param kT, kH, kW the size of the filter
 * @param dT, dH, dW the stride
 * @param padT, padH, padW, pT, pH, pW zeros added at each end
 * @param dilationT, dilationH, dilationW the spacing of the taps
 * @param adjT, adjH, adjW, aT, aH, aW extra length at the far end of the output, less than the
 *     stride or the dilation
 * @param scale a factor on what is added to the gradients
 */
#ifndef THNN_CONVOLUTION_H
#define THNN_CONVOLUTION_H

#include "core.h"

/** @module Convolution
 * @extension
 * Convolution over 1 to 3 spatial axes, with groups, which THNN does not have. Each group of
 * output channels sees only its own group of input channels.
 * @param input, gradInput `(N, in, *sizes)`
 * @param output, gradOutput `(N, out, *output_sizes)`
 * @param weight, gradWeight `(out, in // groups, *kernel)`
 * @param stride, padding, dilation one value, or one for each spatial axis in the order of the
 * array
 * @param groups a divisor of both `in` and `out`
 */
THNN_API thnn_status thnn_Convolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                   THNN_OPTIONAL thnn_in bias, thnn_per_axis stride,
                                                   thnn_per_axis padding, thnn_per_axis dilation,
                                                   int64_t groups);
THNN_API thnn_status thnn_Convolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                      thnn_out gradInput, thnn_in weight,
                                                      thnn_per_axis stride, thnn_per_axis padding,
                                                      thnn_per_axis dilation, int64_t groups);
THNN_API thnn_status thnn_Convolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                        thnn_inout gradWeight,
                                                        THNN_OPTIONAL thnn_inout gradBias,
                                                        thnn_per_axis stride, thnn_per_axis padding,
                                                        thnn_per_axis dilation, int64_t groups,
                                                        double scale);

/** @module TemporalConvolution
 * `output[t] = weight @ input[t * dW : t * dW + kW].ravel() + bias`.
 * @param input, gradInput `([N,] time, in)`
 * @param output, gradOutput `([N,] frames, out)`
 * @param weight, gradWeight `(out, kW * in)`
 * @param inputFrameSize, outputFrameSize `in` and `out`
 */
THNN_API thnn_status thnn_TemporalConvolution_updateOutput(thnn_in input, thnn_out output,
                                                           thnn_in weight, thnn_in bias, int64_t kW,
                                                           int64_t dW, int64_t inputFrameSize,
                                                           int64_t outputFrameSize);
THNN_API thnn_status thnn_TemporalConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                              thnn_out gradInput, thnn_in weight,
                                                              int64_t kW, int64_t dW);
THNN_API thnn_status thnn_TemporalConvolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                                thnn_inout gradWeight,
                                                                thnn_inout gradBias, int64_t kW,
                                                                int64_t dW, double scale);

/** @module TemporalRowConvolution
 * Correlates each feature with a filter of its own, and adds `bias`.
 * @param input, gradInput `([N,] time, features)`
 * @param output, gradOutput `([N,] frames, features)`
 * @param weight, gradWeight `(features, 1, kW)`
 * @param bias, gradBias `(features,)`
 * @param featFirst the last two axes of the input and the output are swapped
 */
THNN_API thnn_status thnn_TemporalRowConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t dW, int64_t padW, bool featFirst);
THNN_API thnn_status thnn_TemporalRowConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t dW, int64_t padW, bool featFirst);
THNN_API thnn_status thnn_TemporalRowConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, THNN_OPTIONAL thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kW, int64_t dW, int64_t padW,
    bool featFirst, double scale);

/** @module TemporalSubSampling
 * `output[t] = weight * input[t * dW : t * dW + kW].sum(0) + bias`.
 * @param input, gradInput `([N,] time, features)`
 * @param output, gradOutput `([N,] frames, features)`
 * @param weight, gradWeight, bias, gradBias `(features,)`
 * @param inputFrameSize the number of features
 */
THNN_API thnn_status thnn_TemporalSubSampling_updateOutput(thnn_in input, thnn_out output,
                                                           thnn_in weight, thnn_in bias, int64_t kW,
                                                           int64_t dW, int64_t inputFrameSize);
THNN_API thnn_status thnn_TemporalSubSampling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                              thnn_out gradInput, thnn_in weight,
                                                              int64_t kW, int64_t dW);
THNN_API thnn_status thnn_TemporalSubSampling_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                                thnn_inout gradWeight,
                                                                thnn_inout gradBias, int64_t kW,
                                                                int64_t dW, double scale);

/** @module SpatialConvolutionMM
 * `output[o] = bias[o] + sum over i of correlate(input[i], weight[o, i])`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(out, in, kH, kW)`, or the same flattened to 2-d
 */
THNN_API thnn_status thnn_SpatialConvolutionMM_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW,
    int64_t padH);
THNN_API thnn_status thnn_SpatialConvolutionMM_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                               thnn_out gradInput, thnn_in weight,
                                                               thnn_unused finput,
                                                               thnn_unused fgradInput, int64_t kW,
                                                               int64_t kH, int64_t dW, int64_t dH,
                                                               int64_t padW, int64_t padH);
THNN_API thnn_status thnn_SpatialConvolutionMM_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused finput, thnn_unused fgradInput, int64_t kW,
    int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, double scale);

/** @module SpatialDilatedConvolution
 * `output[o] = bias[o] + sum over i of correlate(input[i], weight[o, i])`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(out, in, kH, kW)`
 */
THNN_API thnn_status thnn_SpatialDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH,
    int64_t dilationW, int64_t dilationH);
THNN_API thnn_status thnn_SpatialDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused columns,
    int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW,
    int64_t dilationH);
THNN_API thnn_status thnn_SpatialDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused columns, thnn_unused ones, int64_t kW,
    int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW,
    int64_t dilationH, double scale);

/** @module SpatialFullConvolution
 * The transposed convolution: the adjoint of SpatialConvolutionMM, plus `bias`. An output
 * length is `(n - 1) * stride - 2 * pad + k + adj`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(in, out, kH, kW)`
 */
THNN_API thnn_status thnn_SpatialFullConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH,
    int64_t adjW, int64_t adjH);
THNN_API thnn_status thnn_SpatialFullConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                                 thnn_out gradInput, thnn_in weight,
                                                                 thnn_unused columns, int64_t kW,
                                                                 int64_t kH, int64_t dW, int64_t dH,
                                                                 int64_t padW, int64_t padH,
                                                                 int64_t adjW, int64_t adjH);
THNN_API thnn_status thnn_SpatialFullConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused columns, thnn_unused ones, int64_t kW,
    int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t adjW, int64_t adjH,
    double scale);

/** @module SpatialFullDilatedConvolution
 * The transposed convolution: the adjoint of SpatialDilatedConvolution, plus `bias`. An output
 * length is `(n - 1) * stride - 2 * pad + dilation * (k - 1) + 1 + adj`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(in, out, kH, kW)`
 */
THNN_API thnn_status thnn_SpatialFullDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH,
    int64_t dilationW, int64_t dilationH, int64_t adjW, int64_t adjH);
THNN_API thnn_status thnn_SpatialFullDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused columns,
    int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW,
    int64_t dilationH, int64_t adjW, int64_t adjH);
THNN_API thnn_status thnn_SpatialFullDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused columns, thnn_unused ones, int64_t kW,
    int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW,
    int64_t dilationH, int64_t adjW, int64_t adjH, double scale);

/** @module SpatialDepthWiseConvolution
 * `output[i * m + j] = bias[j, i] + correlate(input[i], weight[j, i])`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] in * m, oH, oW)`
 * @param weight, gradWeight `(m, in, kH, kW)`
 * @param bias, gradBias `(m, in)`
 */
THNN_API thnn_status thnn_SpatialDepthWiseConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW,
    int64_t padH);
THNN_API thnn_status thnn_SpatialDepthWiseConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW,
    int64_t padH);
THNN_API thnn_status thnn_SpatialDepthWiseConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, THNN_OPTIONAL thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, double scale);

/** @module SpatialSubSampling
 * `output[i] = bias[i] + weight[i] * the sum of each window of input[i]`.
 * @param input, gradInput `([N,] C, H, W)`
 * @param output, gradOutput `([N,] C, oH, oW)`
 * @param weight, gradWeight, bias, gradBias `(C,)`
 */
THNN_API thnn_status thnn_SpatialSubSampling_updateOutput(thnn_in input, thnn_out output,
                                                          thnn_in weight, thnn_in bias, int64_t kW,
                                                          int64_t kH, int64_t dW, int64_t dH);
THNN_API thnn_status thnn_SpatialSubSampling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                             thnn_out gradInput, thnn_in weight,
                                                             int64_t kW, int64_t kH, int64_t dW,
                                                             int64_t dH);
THNN_API thnn_status thnn_SpatialSubSampling_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                               thnn_inout gradWeight,
                                                               thnn_inout gradBias, int64_t kW,
                                                               int64_t kH, int64_t dW, int64_t dH,
                                                               double scale);

/** @module SpatialConvolutionMap
 * Each link adds the correlation of its input plane with its filter to its output plane, which
 * starts from `bias`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(links, kH, kW)`
 * @param connTable `(links, 2)`: rows of input plane and output plane, as floating-point numbers
 * @param nInputPlane, nOutputPlane `in` and `out`
 */
THNN_API thnn_status thnn_SpatialConvolutionMap_updateOutput(thnn_in input, thnn_out output,
                                                             thnn_in weight, thnn_in bias,
                                                             thnn_in connTable, int64_t nInputPlane,
                                                             int64_t nOutputPlane, int64_t dW,
                                                             int64_t dH);
THNN_API thnn_status thnn_SpatialConvolutionMap_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused bias,
    thnn_in connTable, int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH);
THNN_API thnn_status thnn_SpatialConvolutionMap_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_in connTable, int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH,
    double scale);

/** @module SpatialFullConvolutionMap
 * Like SpatialConvolutionMap, with a transposed convolution for each link. An output length is
 * `(n - 1) * stride + k`.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(links, kH, kW)`
 * @param connTable `(links, 2)`: rows of input plane and output plane, as floating-point numbers
 * @param nInputPlane, nOutputPlane `in` and `out`
 */
THNN_API thnn_status thnn_SpatialFullConvolutionMap_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_in connTable,
    int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH);
THNN_API thnn_status thnn_SpatialFullConvolutionMap_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused bias,
    thnn_in connTable, int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH);
THNN_API thnn_status thnn_SpatialFullConvolutionMap_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_in connTable, int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH,
    double scale);

/** @module SpatialConvolutionLocal
 * A convolution with separate filters and biases for each output pixel.
 * @param input, gradInput `([N,] in, H, W)`
 * @param output, gradOutput `([N,] out, oH, oW)`
 * @param weight, gradWeight `(oH * oW, out, in * kH * kW)` or `(oH, oW, out, in, kH, kW)`
 * @param bias, gradBias `(out, oH, oW)`
 * @param inputHeight, inputWidth, outputHeight, outputWidth `H`, `W`, `oH` and `oW`
 */
THNN_API thnn_status thnn_SpatialConvolutionLocal_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW,
    int64_t padH, int64_t inputWidth, int64_t inputHeight, int64_t outputWidth,
    int64_t outputHeight);
THNN_API thnn_status thnn_SpatialConvolutionLocal_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW,
    int64_t padH, int64_t inputWidth, int64_t inputHeight, int64_t outputWidth,
    int64_t outputHeight);
THNN_API thnn_status thnn_SpatialConvolutionLocal_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, int64_t inputWidth, int64_t inputHeight, int64_t outputWidth,
    int64_t outputHeight, double scale);

/** @module VolumetricConvolution
 * `output[o] = bias[o] + sum over i of correlate(input[i], weight[o, i])`.
 * @param input, gradInput `([N,] in, T, H, W)`
 * @param output, gradOutput `([N,] out, oT, oH, oW)`
 * @param weight, gradWeight `(out, in, kT, kH, kW)`
 */
THNN_API thnn_status thnn_VolumetricConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH);
THNN_API thnn_status thnn_VolumetricConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                                thnn_out gradInput, thnn_in weight,
                                                                thnn_unused finput, int64_t dT,
                                                                int64_t dW, int64_t dH, int64_t pT,
                                                                int64_t pW, int64_t pH);
THNN_API thnn_status thnn_VolumetricConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, THNN_OPTIONAL thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t dT, int64_t dW, int64_t dH, int64_t pT,
    int64_t pW, int64_t pH, double scale);

/** @module VolumetricConvolutionMM
 * `output[o] = bias[o] + sum over i of correlate(input[i], weight[o, i])`.
 * @param input, gradInput `([N,] in, T, H, W)`
 * @param output, gradOutput `([N,] out, oT, oH, oW)`
 * @param weight, gradWeight `(out, in, kT, kH, kW)`, or the same flattened to 2-d
 */
THNN_API thnn_status thnn_VolumetricConvolutionMM_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH);
THNN_API thnn_status thnn_VolumetricConvolutionMM_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH);
THNN_API thnn_status thnn_VolumetricConvolutionMM_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused finput, thnn_unused fgradInput, int64_t kT,
    int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH,
    double scale);

/** @module VolumetricDilatedConvolution
 * `output[o] = bias[o] + sum over i of correlate(input[i], weight[o, i])`.
 * @param input, gradInput `([N,] in, T, H, W)`
 * @param output, gradOutput `([N,] out, oT, oH, oW)`
 * @param weight, gradWeight `(out, in, kT, kH, kW)`
 */
THNN_API thnn_status thnn_VolumetricDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t padT, int64_t padW, int64_t padH, int64_t dilationT, int64_t dilationW,
    int64_t dilationH);
THNN_API thnn_status thnn_VolumetricDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused columns,
    int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t padT,
    int64_t padW, int64_t padH, int64_t dilationT, int64_t dilationW, int64_t dilationH);
THNN_API thnn_status thnn_VolumetricDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused columns, thnn_unused ones, int64_t kT,
    int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t padT, int64_t padW,
    int64_t padH, int64_t dilationT, int64_t dilationW, int64_t dilationH, double scale);

/** @module VolumetricFullConvolution
 * The transposed convolution: the adjoint of VolumetricConvolutionMM, plus `bias`. An output
 * length is `(n - 1) * stride - 2 * pad + k + adj`.
 * @param input, gradInput `([N,] in, T, H, W)`
 * @param output, gradOutput `([N,] out, oT, oH, oW)`
 * @param weight, gradWeight `(in, out, kT, kH, kW)`
 */
THNN_API thnn_status thnn_VolumetricFullConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t aT, int64_t aW, int64_t aH);
THNN_API thnn_status thnn_VolumetricFullConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t aT, int64_t aW, int64_t aH);
THNN_API thnn_status thnn_VolumetricFullConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused finput, thnn_unused fgradInput, int64_t kT,
    int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH,
    int64_t aT, int64_t aW, int64_t aH, double scale);

/** @module VolumetricFullDilatedConvolution
 * The transposed convolution: the adjoint of VolumetricDilatedConvolution, plus `bias`. An output
 * length is `(n - 1) * stride - 2 * pad + dilation * (k - 1) + 1 + adj`.
 * @param input, gradInput `([N,] in, T, H, W)`
 * @param output, gradOutput `([N,] out, oT, oH, oW)`
 * @param weight, gradWeight `(in, out, kT, kH, kW)`
 */
THNN_API thnn_status thnn_VolumetricFullDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t dilationT, int64_t dilationW, int64_t dilationH,
    int64_t aT, int64_t aW, int64_t aH);
THNN_API thnn_status thnn_VolumetricFullDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t dilationT, int64_t dilationW, int64_t dilationH,
    int64_t aT, int64_t aW, int64_t aH);
THNN_API thnn_status thnn_VolumetricFullDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_inout gradWeight,
    THNN_OPTIONAL thnn_inout gradBias, thnn_unused finput, thnn_unused fgradInput, int64_t kT,
    int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH,
    int64_t dilationT, int64_t dilationW, int64_t dilationH, int64_t aT, int64_t aW, int64_t aH,
    double scale);

#endif
