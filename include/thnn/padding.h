/** @family Padding
 * An axis of length `n` grows to `before + n + after`, which must be at least 1. Negative padding
 * crops. The gradient of an input element is the sum of `gradOutput` over its copies; the backward
 * routines use only the shape of `input`.
 *
 * @param pad_left, pad_right elements added before and after axis `W`
 * @param pad_top, pad_bottom elements added before and after axis `H`
 * @param pad_front, pad_back elements added before and after axis `T`
 */
#ifndef THNN_PADDING_H
#define THNN_PADDING_H

#include "core.h"

/** @module TemporalReflectionPadding
 * Mirrors each axis about its end elements, which are not repeated:
 * `output[o] = input[n - 1 - abs(n - 1 - abs(o - before))]`. Padding must be less than `n`.
 * @param input, gradInput `([N,] C, W)`
 * @param output, gradOutput `([N,] C, pad_left + W + pad_right)`
 */
THNN_API thnn_status thnn_TemporalReflectionPadding_updateOutput(thnn_in input, thnn_out output,
                                                                 int64_t pad_left,
                                                                 int64_t pad_right);
THNN_API thnn_status thnn_TemporalReflectionPadding_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t pad_left, int64_t pad_right);

/** @module SpatialReflectionPadding
 * Mirrors each axis about its end elements, which are not repeated:
 * `output[o] = input[n - 1 - abs(n - 1 - abs(o - before))]`. Padding must be less than `n`.
 * @param input, gradInput `([N,] C, H, W)`
 * @param output, gradOutput `([N,] C, pad_top + H + pad_bottom, pad_left + W + pad_right)`
 */
THNN_API thnn_status thnn_SpatialReflectionPadding_updateOutput(thnn_in input, thnn_out output,
                                                                int64_t pad_left, int64_t pad_right,
                                                                int64_t pad_top,
                                                                int64_t pad_bottom);
THNN_API thnn_status thnn_SpatialReflectionPadding_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t pad_left, int64_t pad_right,
    int64_t pad_top, int64_t pad_bottom);

/** @module TemporalReplicationPadding
 * Repeats the end elements of each axis: `output[o] = input[clip(o - before, 0, n - 1)]`.
 * @param input, gradInput `([N,] C, W)`
 * @param output, gradOutput `([N,] C, pad_left + W + pad_right)`
 */
THNN_API thnn_status thnn_TemporalReplicationPadding_updateOutput(thnn_in input, thnn_out output,
                                                                  int64_t pad_left,
                                                                  int64_t pad_right);
THNN_API thnn_status thnn_TemporalReplicationPadding_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t pad_left, int64_t pad_right);

/** @module SpatialReplicationPadding
 * Repeats the end elements of each axis: `output[o] = input[clip(o - before, 0, n - 1)]`.
 * @param input, gradInput `([N,] C, H, W)`
 * @param output, gradOutput `([N,] C, pad_top + H + pad_bottom, pad_left + W + pad_right)`
 */
THNN_API thnn_status thnn_SpatialReplicationPadding_updateOutput(thnn_in input, thnn_out output,
                                                                 int64_t pad_left,
                                                                 int64_t pad_right, int64_t pad_top,
                                                                 int64_t pad_bottom);
THNN_API thnn_status thnn_SpatialReplicationPadding_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t pad_left, int64_t pad_right,
    int64_t pad_top, int64_t pad_bottom);

/** @module VolumetricReplicationPadding
 * Repeats the end elements of each axis: `output[o] = input[clip(o - before, 0, n - 1)]`.
 * @param input, gradInput `([N,] C, T, H, W)`
 * @param output, gradOutput
 * `([N,] C, pad_front + T + pad_back, pad_top + H + pad_bottom, pad_left + W + pad_right)`
 */
THNN_API thnn_status thnn_VolumetricReplicationPadding_updateOutput(
    thnn_in input, thnn_out output, int64_t pad_left, int64_t pad_right, int64_t pad_top,
    int64_t pad_bottom, int64_t pad_front, int64_t pad_back);
THNN_API thnn_status thnn_VolumetricReplicationPadding_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t pad_left, int64_t pad_right,
    int64_t pad_top, int64_t pad_bottom, int64_t pad_front, int64_t pad_back);

#endif
