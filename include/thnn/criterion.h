/** @family Criterions
 * Losses, with `x` for an element of `input` and `y` for its target. Partial sums add in float64,
 * and an empty batch has a reduced loss of 0.
 *
 * @param input any shape
 * @param target as many elements as `input`; they pair in C order
 * @param output `(1,)` if `reduce`, else the shape of `input`
 * @param gradOutput `(1,)` if `reduce`, else as many elements as `input`
 * @param gradInput the shape of `input`
 * @param sizeAverage divide a reduced loss by the number of elements
 * @param reduce add the losses up
 * @param ignore_index a target that counts for nothing; it need not be a class
 */
#ifndef THNN_CRITERION_H
#define THNN_CRITERION_H

#include "core.h"

/** @module AbsCriterion
 * `loss = abs(x - y)`. The slope at `x == y` is 1.
 */
THNN_API thnn_status thnn_AbsCriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                    bool sizeAverage, bool reduce);
THNN_API thnn_status thnn_AbsCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                       thnn_in gradOutput, thnn_out gradInput,
                                                       bool sizeAverage, bool reduce);

/** @module MSECriterion
 * `loss = (x - y)**2`.
 */
THNN_API thnn_status thnn_MSECriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                    bool sizeAverage, bool reduce);
THNN_API thnn_status thnn_MSECriterion_updateGradInput(thnn_in input, thnn_in target,
                                                       thnn_in gradOutput, thnn_out gradInput,
                                                       bool sizeAverage, bool reduce);

/** @module SmoothL1Criterion
 * With `d = abs(x - y)`, `loss = d**2 / 2` where `d < 1`, and `d - 1/2` elsewhere.
 */
THNN_API thnn_status thnn_SmoothL1Criterion_updateOutput(thnn_in input, thnn_in target,
                                                         thnn_out output, bool sizeAverage,
                                                         bool reduce);
THNN_API thnn_status thnn_SmoothL1Criterion_updateGradInput(thnn_in input, thnn_in target,
                                                            thnn_in gradOutput, thnn_out gradInput,
                                                            bool sizeAverage, bool reduce);

/** @module DistKLDivCriterion
 * `loss = y * (log(y) - x)`, and 0 where `y <= 0`. The input holds log-probabilities.
 */
THNN_API thnn_status thnn_DistKLDivCriterion_updateOutput(thnn_in input, thnn_in target,
                                                          thnn_out output, bool sizeAverage,
                                                          bool reduce);
THNN_API thnn_status thnn_DistKLDivCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                             thnn_in gradOutput, thnn_out gradInput,
                                                             bool sizeAverage, bool reduce);

/** @module SoftMarginCriterion
 * `loss = log(1 + exp(-x * y))`, without overflow.
 */
THNN_API thnn_status thnn_SoftMarginCriterion_updateOutput(thnn_in input, thnn_in target,
                                                           thnn_out output, bool sizeAverage,
                                                           bool reduce);
THNN_API thnn_status thnn_SoftMarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                              thnn_in gradOutput,
                                                              thnn_out gradInput, bool sizeAverage,
                                                              bool reduce);

/** @module BCECriterion
 * `loss = -weights * (y * log(x + e) + (1 - y) * log(1 - x + e))`, with `e = 1e-12`. The slope is
 * `weights * (x - y) / ((1 - x + e) * (x + e))`.
 * @param input any shape. The forward pass refuses any value that is not from 0 to 1
 * @param weights as many elements as `input`; 1 if absent
 */
THNN_API thnn_status thnn_BCECriterion_updateOutput(thnn_in input, thnn_in target, thnn_out output,
                                                    bool sizeAverage, THNN_OPTIONAL thnn_in weights,
                                                    bool reduce);
THNN_API thnn_status thnn_BCECriterion_updateGradInput(thnn_in input, thnn_in target,
                                                       thnn_in gradOutput, thnn_out gradInput,
                                                       bool sizeAverage,
                                                       THNN_OPTIONAL thnn_in weights, bool reduce);

/** @module MarginCriterion
 * `output = sum(max(0, margin - x * y))`. The slope at the margin is 0.
 * @param output `(1,)`
 * @param margin the product `x * y` from which on there is no loss
 */
THNN_API thnn_status thnn_MarginCriterion_updateOutput(thnn_in input, thnn_in target,
                                                       thnn_out output, bool sizeAverage,
                                                       double margin);
THNN_API thnn_status thnn_MarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                          thnn_out gradInput, bool sizeAverage,
                                                          double margin);

/** @module L1Cost
 * `output = sum(abs(x))`, and `gradInput = sign(x)`, which is 0 at 0.
 * @param output `(1,)`
 */
THNN_API thnn_status thnn_L1Cost_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_L1Cost_updateGradInput(thnn_in input, thnn_unused gradOutput,
                                                 thnn_out gradInput);

/** @module ClassNLLCriterion
 * `loss[n] = -weights[target[n]] * input[n, target[n]]`.
 * @param input `(N, C)` or `(C,)`: log-probabilities
 * @param target int64 `(N,)`, or `(1,)` for 1-d input: classes from 0 to `C - 1`
 * @param output, gradOutput `(1,)` if `reduce`, else the shape of `target`
 * @param weights `C` elements; 1 if absent
 * @param total_weight `(1,)`: the summed weights of the targets that are not ignored
 * @param sizeAverage divide a reduced loss by `total_weight`, unless that is 0
 */
THNN_API thnn_status thnn_ClassNLLCriterion_updateOutput(thnn_in input, thnn_in target,
                                                         thnn_out output, bool sizeAverage,
                                                         THNN_OPTIONAL thnn_in weights,
                                                         thnn_out total_weight,
                                                         int64_t ignore_index, bool reduce);
/** @param total_weight `(1,)`, from the forward pass; the gradient is 0 if it is 0 or less. It is
 *     not read if `input` is 2-d and `reduce` is false
 */
THNN_API thnn_status thnn_ClassNLLCriterion_updateGradInput(
    thnn_in input, thnn_in target, thnn_in gradOutput, thnn_out gradInput, bool sizeAverage,
    THNN_OPTIONAL thnn_in weights, thnn_in total_weight, int64_t ignore_index, bool reduce);

/** @module SpatialClassNLLCriterion
 * `loss[n, h, w] = -weights[k] * input[n, k, h, w]`, with `k = target[n, h, w]`.
 * @param input `(N, C, H, W)`: log-probabilities
 * @param target int64 `(N, H, W)`: classes from 0 to `C - 1`
 * @param output, gradOutput `(1,)` if `reduce`, else the shape of `target`
 * @param weights `C` elements; 1 if absent
 * @param total_weight `(1,)`: the summed weights of the targets that are not ignored
 * @param sizeAverage divide a reduced loss by `total_weight`, unless that is 0
 */
THNN_API thnn_status thnn_SpatialClassNLLCriterion_updateOutput(thnn_in input, thnn_in target,
                                                                thnn_out output, bool sizeAverage,
                                                                THNN_OPTIONAL thnn_in weights,
                                                                thnn_out total_weight,
                                                                int64_t ignore_index, bool reduce);
/** @param total_weight `(1,)`, from the forward pass; the gradient is 0 if it is 0 or less. It is
 *     not read if `reduce` is false
 */
THNN_API thnn_status thnn_SpatialClassNLLCriterion_updateGradInput(
    thnn_in input, thnn_in target, thnn_in gradOutput, thnn_out gradInput, bool sizeAverage,
    THNN_OPTIONAL thnn_in weights, thnn_in total_weight, int64_t ignore_index, bool reduce);

/** @module MultiMarginCriterion
 * `loss[n] = weights[k] / C * sum(max(0, margin - input[n, k] + input[n, i])**p)`, with
 * `k = target[n]`, over the other classes `i`. The slope at the margin is 0.
 * @param input `(N, C)`, or `(C,)` for `N = 1`
 * @param target int64 `(N,)`: classes from 0 to `C - 1`
 * @param output, gradOutput `(1,)` if `reduce`, else `(N,)`
 * @param sizeAverage divide a reduced loss by `N`
 * @param p 1 or 2
 * @param weights `C` elements; 1 if absent
 * @param margin the lead over another class from which on there is no loss
 */
THNN_API thnn_status thnn_MultiMarginCriterion_updateOutput(thnn_in input, thnn_in target,
                                                            thnn_out output, bool sizeAverage,
                                                            int64_t p,
                                                            THNN_OPTIONAL thnn_in weights,
                                                            double margin, bool reduce);
THNN_API thnn_status thnn_MultiMarginCriterion_updateGradInput(
    thnn_in input, thnn_in target, thnn_in gradOutput, thnn_out gradInput, bool sizeAverage,
    int64_t p, THNN_OPTIONAL thnn_in weights, double margin, bool reduce);

/** @module MultiLabelMarginCriterion
 * `loss[n] = sum(max(0, 1 - input[n, k] + input[n, i])) / C` over the classes `k` that `target[n]`
 * lists and the classes `i` that it does not. The slope at the margin is 0.
 * @param input `(N, C)`, or `(C,)` for `N = 1`
 * @param target int64, the shape of `input`: classes from 0 to `C - 1`. A row ends at its first -1
 * @param output, gradOutput `(1,)` if `reduce`, else `(N,)`
 * @param isTarget the shape of `input`: 1 at the listed classes and 0 elsewhere
 * @param sizeAverage divide a reduced loss by `N`
 */
THNN_API thnn_status thnn_MultiLabelMarginCriterion_updateOutput(thnn_in input, thnn_in target,
                                                                 thnn_out output, thnn_out isTarget,
                                                                 bool sizeAverage, bool reduce);
THNN_API thnn_status thnn_MultiLabelMarginCriterion_updateGradInput(thnn_in input, thnn_in target,
                                                                    thnn_in gradOutput,
                                                                    thnn_out gradInput,
                                                                    thnn_in isTarget,
                                                                    bool sizeAverage, bool reduce);

#endif
