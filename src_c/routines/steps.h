/** @family Steps of plans
 * What frozen and compiled models need beyond THNN's routines. These check their arguments like any
 * routine, but are not part of the API.
 */
#pragma once

#include "thnn/core.h"

/** @module Copy
 * `output = input`, unless they are the same elements.
 * @param input, output of one shape
 */
THNN_API thnn_status thnn_private_Copy_updateOutput(thnn_in input, thnn_out output);

/** @module Arithmetic
 * `output = a + b`, `a - b`, `a * b`, `a / b`, `maximum(a, b)` or `minimum(a, b)`.
 * @param a, b, output of one shape
 * @param operation 0 to 5, in that order
 */
THNN_API thnn_status thnn_private_Arithmetic_updateOutput(thnn_in a, thnn_in b, thnn_out output,
                                                          int64_t operation);

/** @module ChannelSums
 * Adds to `total` the sums of `input` over every axis but 1.
 * @param input `(N, C, ...)`
 * @param total `(C,)`
 */
THNN_API thnn_status thnn_private_ChannelSums_accGradParameters(thnn_in input, thnn_inout total);

/** @module Layer
 * `PackedConvolution`, which may also be transposed or go without a packing, and takes any
 * activation.
 * @param input `(N, in, *sizes)`
 * @param output, residual `(N, out, *output_sizes)`. These sizes settle the padding at the ends
 * @param weight as for `Convolution`, or `(in, out // groups, *kernel)` if `transposed`
 * @param bias `(out,)`
 * @param packed a vector
 * @param activation `[negval, min_val, max_val, formula, *its three settings]`, where the formula
 *     is a place in `FORMULAS`
 * @param stride, padding, dilation, groups as for `Convolution`
 * @param transposed whether it is the adjoint
 */
/** Like `PackedConvolution_pack`.
 * @param input, output only their shapes are read
 */
THNN_API thnn_status thnn_private_Layer_pack(thnn_in input, thnn_in output, thnn_out packed,
                                             thnn_in weight, thnn_per_axis stride,
                                             thnn_per_axis padding, thnn_per_axis dilation,
                                             int64_t groups, bool transposed);
THNN_API thnn_status thnn_private_Layer_updateOutput(
    thnn_in input, thnn_inout output, thnn_in weight, THNN_OPTIONAL thnn_in packed,
    THNN_OPTIONAL thnn_in bias, THNN_OPTIONAL thnn_in residual, THNN_OPTIONAL thnn_in activation,
    thnn_per_axis stride, thnn_per_axis padding, thnn_per_axis dilation, int64_t groups,
    bool transposed);

/** @module InvertedResidual
 * Three layers on images: a pointwise one, which may be absent, a depthwise one, and a pointwise
 * one, which adds the residual.
 * @param input `(N, in, H, W)`
 * @param output, residual `(N, out, oH, oW)`
 * @param expansion, projection packings from `Layer_pack`
 * @param filters `(wide, 1, kH, kW)`, of at most 1,024 taps
 * @param expansion_bias, filter_bias, projection_bias as for `Layer`
 * @param expansion_activation, filter_activation, projection_activation as for `Layer`
 * @param stride, padding, dilation of the depthwise layer
 */
THNN_API thnn_status thnn_private_InvertedResidual_updateOutput(
    thnn_in input, thnn_inout output, THNN_OPTIONAL thnn_in residual,
    THNN_OPTIONAL thnn_in expansion, THNN_OPTIONAL thnn_in expansion_bias,
    THNN_OPTIONAL thnn_in expansion_activation, thnn_in filters, THNN_OPTIONAL thnn_in filter_bias,
    THNN_OPTIONAL thnn_in filter_activation, thnn_in projection,
    THNN_OPTIONAL thnn_in projection_bias, THNN_OPTIONAL thnn_in projection_activation,
    thnn_per_axis stride, thnn_per_axis padding, thnn_per_axis dilation);

/** @module Standardize
 * `BatchNormalization` in training, plus a residual, and then `clip(leaky_relu(y))`. The backward
 * pass is that of a call without a residual, which either leaks or clips.
 * @param input, residual, output, gradOutput, gradInput `(N, C, ...)`
 * @param mean, inverse `(C,)`, as `save_mean` and `save_std` there
 * @param variance `(C,)`, finite. It becomes the unbiased one
 * @param weight, bias, gradWeight, gradBias, eps as there
 * @param formerWeight with `bias`, as the forward pass had it
 * @param negval, min_val, max_val as for `PackedConvolution`
 */
THNN_API thnn_status thnn_private_Standardize_updateOutput(
    thnn_in input, THNN_OPTIONAL thnn_in residual, thnn_out output, thnn_out mean, thnn_out inverse,
    thnn_inout variance, THNN_OPTIONAL thnn_in weight, THNN_OPTIONAL thnn_in bias, double eps,
    double negval, double min_val, double max_val);
/** Gives the output of a call without a residual again, up to rounding, from its statistics. */
THNN_API thnn_status thnn_private_Standardize_repeat(thnn_in input, thnn_out output, thnn_in mean,
                                                     thnn_in inverse, THNN_OPTIONAL thnn_in weight,
                                                     THNN_OPTIONAL thnn_in bias, double negval,
                                                     double min_val, double max_val);
THNN_API thnn_status thnn_private_Standardize_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in mean, thnn_in inverse,
    thnn_inout gradWeight, thnn_inout gradBias, THNN_OPTIONAL thnn_in weight,
    THNN_OPTIONAL thnn_in formerWeight, THNN_OPTIONAL thnn_in bias, double negval, double min_val,
    double max_val);

/** @module Recurrence
 * At each step `gates + h @ weight` goes through a cell, which gives the next `h`. With one gate
 * that is tanh, and with four an LSTM's `[i, f, o, g]`.
 * @param weight `(H, G * H)`
 * @param packed a vector
 * @param gates, gradGates `(N, T, G * H)`
 * @param hidden, cell `(N, H)`, the initial states; 0 if absent
 * @param gradHidden, gradCell `(N, H)`, their gradients
 * @param output, gradOutput `(N, T, H)`
 * @param activations, cells like `gates` and `output`: what the backward pass needs
 */
/** Packs the recurrent weights. */
THNN_API thnn_status thnn_private_Recurrence_pack(thnn_in weight, thnn_out packed);
/** @param weight only its shape is read, if it comes `packed` */
THNN_API thnn_status thnn_private_Recurrence_updateOutput(
    thnn_in gates, thnn_out output, thnn_in weight, THNN_OPTIONAL thnn_in packed,
    THNN_OPTIONAL thnn_in hidden, THNN_OPTIONAL thnn_in cell, THNN_OPTIONAL thnn_out activations,
    THNN_OPTIONAL thnn_out cells);
THNN_API thnn_status thnn_private_Recurrence_updateGradInput(thnn_in gradOutput, thnn_out gradGates,
                                                             thnn_out gradHidden, thnn_out gradCell,
                                                             thnn_in weight,
                                                             THNN_OPTIONAL thnn_in cell,
                                                             thnn_in activations, thnn_in cells);

/** @module LocalResponse
 * `output = input / (k + alpha * mean(input**2)) ** beta`, as in `ops.lrn`.
 * @param input, output, gradOutput, gradInput `(..., C)`
 * @param size, alpha, beta, k as there
 */
THNN_API thnn_status thnn_private_LocalResponse_updateOutput(thnn_in input, thnn_out output,
                                                             int64_t size, double alpha,
                                                             double beta, double k);
THNN_API thnn_status thnn_private_LocalResponse_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                                thnn_out gradInput, int64_t size,
                                                                double alpha, double beta,
                                                                double k);

/** @module RowNorm
 * `output = d / sqrt(mean(d**2) + eps) * weight + bias` along the last axis, where `d` is `input`,
 * less its mean if `centred`.
 * @param input, output, gradOutput, gradInput `(..., C)`
 * @param weight, bias `(C,)`
 * @param eps at least 0
 * @param centred as in layer normalisation, and not in RMS normalisation
 */
THNN_API thnn_status thnn_private_RowNorm_updateOutput(thnn_in input, thnn_out output,
                                                       THNN_OPTIONAL thnn_in weight,
                                                       THNN_OPTIONAL thnn_in bias, double eps,
                                                       bool centred);
THNN_API thnn_status thnn_private_RowNorm_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                          thnn_out gradInput,
                                                          THNN_OPTIONAL thnn_in weight, double eps,
                                                          bool centred);

/** @module Attention
 * `output = softmax(scale * query @ key.T + mask) @ value`, as in `ops.attention`.
 * @param query `(..., L, D)`
 * @param key `(..., S, D)`
 * @param value `(..., S, E)`
 * @param mask `(..., L, S)`
 * @param output `(..., L, E)`
 * @param scale, causal as there
 */
THNN_API thnn_status thnn_private_Attention_updateOutput(thnn_in query, thnn_out output,
                                                         thnn_in key, thnn_in value,
                                                         THNN_OPTIONAL thnn_in mask, double scale,
                                                         bool causal);

/** @module RunningSum
 * `output = cumsum(input)` along an axis.
 * @param input, output of one shape
 * @param dim the axis
 */
THNN_API thnn_status thnn_private_RunningSum_updateOutput(thnn_in input, thnn_out output,
                                                          int64_t dim);

/** @module Resize
 * Linear interpolation between the centres of pixels, over 1 to 3 axes.
 * @param input, gradInput `(N, C, *sizes)`
 * @param output, gradOutput `(N, C, *size)`
 * @param size the lengths of the result
 */
THNN_API thnn_status thnn_private_Resize_updateOutput(thnn_in input, thnn_out output,
                                                      thnn_per_axis size);
THNN_API thnn_status thnn_private_Resize_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                         thnn_out gradInput, thnn_per_axis size);
