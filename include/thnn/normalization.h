/** @family Normalisation
 * Statistics are taken for each channel, over the batch and all positions.
 */
#ifndef THNN_NORMALIZATION_H
#define THNN_NORMALIZATION_H

#include "core.h"

/** @module BatchNormalization
 * `output = (input - mean) / sqrt(variance + eps) * weight + bias`. Training uses the batch's mean
 * and biased variance, and evaluation the running ones. `output` and `gradInput` may be the very
 * same array as `input` or `gradOutput`.
 * @param input `(N, C, ...)`
 * @param output, gradOutput, gradInput the shape of `input`
 * @param weight `C` elements; 1 if absent
 * @param bias `C` elements; 0 if absent
 * @param train use the statistics of the batch
 * @param eps at least 0; added to the variance
 */
/** Training needs more than one value for each channel. An empty batch saves statistics of 0.
 * @param running_mean, running_var `C` elements. Training moves them towards the batch's mean and
 *     unbiased variance. Evaluation requires them, and only reads them
 * @param save_mean `(C,)`: the batch's mean. Required in training, and otherwise ignored
 * @param save_std `(C,)`: the batch's `1 / sqrt(variance + eps)`, or 0 if both are 0. Required in
 *     training, and otherwise ignored
 * @param momentum `running = (1 - momentum) * running + momentum * batch`
 */
THNN_API thnn_status thnn_BatchNormalization_updateOutput(
    thnn_in input, thnn_out output, THNN_OPTIONAL thnn_in weight, THNN_OPTIONAL thnn_in bias,
    THNN_OPTIONAL thnn_inout running_mean, THNN_OPTIONAL thnn_inout running_var,
    THNN_OPTIONAL thnn_out save_mean, THNN_OPTIONAL thnn_out save_std, bool train, double momentum,
    double eps);
/** Computes whichever of the three gradients are given.
 * @param gradWeight, gradBias `C` elements; `scale` times the gradient is added
 * @param running_mean, running_var `C` elements. Required in evaluation, and otherwise not read
 * @param save_mean, save_std `C` elements, from the forward pass. Required in training, and
 *     otherwise not read
 * @param scale multiplies the parameters' gradients, but not `gradInput`
 */
THNN_API thnn_status thnn_BatchNormalization_backward(
    thnn_in input, thnn_in gradOutput, THNN_OPTIONAL thnn_out gradInput,
    THNN_OPTIONAL thnn_inout gradWeight, THNN_OPTIONAL thnn_inout gradBias,
    THNN_OPTIONAL thnn_in weight, THNN_OPTIONAL thnn_in running_mean,
    THNN_OPTIONAL thnn_in running_var, THNN_OPTIONAL thnn_in save_mean,
    THNN_OPTIONAL thnn_in save_std, bool train, double scale, double eps);

#endif
