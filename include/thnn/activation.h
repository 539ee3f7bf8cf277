/** @family Activations
 * Elementwise functions, with `x` for an element of `input`. An output may be the very same array
 * as an input. Two inputs need equal element counts, not equal shapes: elements pair in C order.
 *
 * @param input any shape
 * @param output, gradInput the shape of `input`
 * @param gradOutput as many elements as `input`
 * @param inplace also overwrite `input` with `output`, or `gradOutput` with `gradInput`. The
 *     backward pass then takes the overwritten `input`
 */
#ifndef THNN_ACTIVATION_H
#define THNN_ACTIVATION_H

#include "core.h"
#include "random.h"

/** @module Abs
 * @formula absolute
 * `output = abs(x)`. The slope at 0 is 1.
 */
THNN_API thnn_status thnn_Abs_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Abs_updateGradInput(thnn_in input, thnn_in gradOutput,
                                              thnn_out gradInput);

/** @module Square
 * @formula square
 * `output = x * x`.
 */
THNN_API thnn_status thnn_Square_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Square_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                 thnn_out gradInput);

/** @module Sqrt
 * `output = sqrt(x + eps)`. The slope is 0 where the output is 0.
 * @param eps added under the root
 */
THNN_API thnn_status thnn_Sqrt_updateOutput(thnn_in input, thnn_out output, double eps);
THNN_API thnn_status thnn_Sqrt_updateGradInput(thnn_in input, thnn_in gradOutput,
                                               thnn_out gradInput, thnn_in output);

/** @module Sigmoid
 * @formula sigmoid
 * `output = 1 / (1 + exp(-x))`.
 */
THNN_API thnn_status thnn_Sigmoid_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Sigmoid_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                  thnn_in output);

/** @module LogSigmoid
 * @formula log_sigmoid
 * `output = -log(1 + exp(-x))`, without overflow.
 */
THNN_API thnn_status thnn_LogSigmoid_updateOutput(thnn_in input, thnn_out output,
                                                  thnn_unused buffer);
THNN_API thnn_status thnn_LogSigmoid_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_unused buffer);

/** @module Tanh
 * @formula hyperbolic_tangent
 * `output = tanh(x)`.
 */
THNN_API thnn_status thnn_Tanh_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Tanh_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                               thnn_in output);

/** @module HardTanh
 * `output = min(max(x, min_val), max_val)`. The slope is 0 at both bounds.
 * @param min_val, max_val the bounds, with `min_val <= max_val`
 */
THNN_API thnn_status thnn_HardTanh_updateOutput(thnn_inplace input, thnn_out output, double min_val,
                                                double max_val, bool inplace);
THNN_API thnn_status thnn_HardTanh_updateGradInput(thnn_in input, thnn_inplace gradOutput,
                                                   thnn_out gradInput, double min_val,
                                                   double max_val, bool inplace);

/** @module SoftPlus
 * `output = log(1 + exp(beta * x)) / beta`, or `x` where `beta * x > threshold`.
 * @param beta the sharpness of the bend
 * @param threshold where the function turns linear
 */
THNN_API thnn_status thnn_SoftPlus_updateOutput(thnn_in input, thnn_out output, double beta,
                                                double threshold);
THNN_API thnn_status thnn_SoftPlus_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                   thnn_out gradInput, thnn_in output, double beta,
                                                   double threshold);

/** @module SoftShrink
 * @formula soft_shrink
 * `output = x - sign(x) * lambda` where `abs(x) > lambda`, and else 0.
 * @param lambda half the width of the dead zone
 */
THNN_API thnn_status thnn_SoftShrink_updateOutput(thnn_in input, thnn_out output, double lambda);
THNN_API thnn_status thnn_SoftShrink_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, double lambda);

/** @module HardShrink
 * @formula hard_shrink
 * `output = x` where `abs(x) > lambda`, and else 0.
 * @param lambda half the width of the dead zone
 */
THNN_API thnn_status thnn_HardShrink_updateOutput(thnn_in input, thnn_out output, double lambda);
THNN_API thnn_status thnn_HardShrink_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, double lambda);

/** @module Threshold
 * @formula threshold
 * `output = x` where `x > threshold`, and else `val`. With both 0 this is ReLU.
 * @param threshold the largest value that is replaced
 * @param val its replacement
 */
THNN_API thnn_status thnn_Threshold_updateOutput(thnn_inplace input, thnn_out output,
                                                 double threshold, double val, bool inplace);
THNN_API thnn_status thnn_Threshold_updateGradInput(thnn_in input, thnn_inplace gradOutput,
                                                    thnn_out gradInput, double threshold,
                                                    double val, bool inplace);

/** @module ELU
 * `output = scale * x` where `x > 0`, and else `scale * alpha * (exp(x) - 1)`.
 * @param alpha the depth of the negative side
 * @param scale a factor on both sides
 */
THNN_API thnn_status thnn_ELU_updateOutput(thnn_inplace input, thnn_out output, double alpha,
                                           double scale, bool inplace);
THNN_API thnn_status thnn_ELU_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                              thnn_in output, double alpha, double scale);

/** @module LeakyReLU
 * @formula leaky_relu
 * `output = x` where `x > 0`, and else `negval * x`.
 * @param negval the slope at 0 and below
 */
THNN_API thnn_status thnn_LeakyReLU_updateOutput(thnn_inplace input, thnn_out output, double negval,
                                                 bool inplace);
THNN_API thnn_status thnn_LeakyReLU_updateGradInput(thnn_in input, thnn_inplace gradOutput,
                                                    thnn_out gradInput, double negval,
                                                    bool inplace);

/** @module PReLU
 * `output = x` where `x > 0`, and else `weight[channel] * x`.
 * @param weight, gradWeight `(1,)`, or one for each index of axis 1 (axis 0 of 1-d input)
 * @param scale a factor on what is added to `gradWeight`
 */
THNN_API thnn_status thnn_PReLU_updateOutput(thnn_in input, thnn_out output, thnn_in weight);
THNN_API thnn_status thnn_PReLU_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                thnn_out gradInput, thnn_in weight);
THNN_API thnn_status thnn_PReLU_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                  thnn_unused gradInput, thnn_in weight,
                                                  thnn_inout gradWeight, double scale);

/** @module RReLU
 * `output = noise * x`, where `noise` is 1 for `x > 0`. Elsewhere it is a uniform draw in training,
 * made in C order, and `(lower + upper) / 2` otherwise.
 * @param noise the shape of `input`; needed, and touched, only in training
 * @param lower, upper the range of the slopes, with `lower <= upper`
 * @param train whether to draw the slopes
 * @param generator needed only in training
 */
THNN_API thnn_status thnn_RReLU_updateOutput(thnn_inplace input, thnn_out output,
                                             THNN_OPTIONAL thnn_out noise, double lower,
                                             double upper, bool train, bool inplace,
                                             THNN_OPTIONAL thnn_generator *generator);
THNN_API thnn_status thnn_RReLU_updateGradInput(thnn_in input, thnn_inplace gradOutput,
                                                thnn_out gradInput, THNN_OPTIONAL thnn_in noise,
                                                double lower, double upper, bool train,
                                                bool inplace);

/** @module GatedLinear
 * `output = a * sigmoid(b)`, where `a` and `b` are the first and second halves of `input` along
 * `dim`.
 * @param input any shape, with an even length on axis `dim`
 * @param output the shape of `a`
 * @param gradOutput as many elements as `a`
 * @param dim the axis to halve; a negative one counts from the end
 */
THNN_API thnn_status thnn_GatedLinear_updateOutput(thnn_in input, thnn_out output, int64_t dim);
THNN_API thnn_status thnn_GatedLinear_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                      thnn_out gradInput, int64_t dim);

/* THNN does not have the rest. */

/** @module GELU
 * @extension
 * `output = x * (1 + erf(x / sqrt(2))) / 2`.
 * @param approximate take `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` for that `erf`
 */
THNN_API thnn_status thnn_GELU_updateOutput(thnn_in input, thnn_out output, bool approximate);
THNN_API thnn_status thnn_GELU_updateGradInput(thnn_in input, thnn_in gradOutput,
                                               thnn_out gradInput, bool approximate);

/** @module SiLU
 * @extension
 * @formula silu
 * `output = x * sigmoid(x)`.
 */
THNN_API thnn_status thnn_SiLU_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_SiLU_updateGradInput(thnn_in input, thnn_in gradOutput,
                                               thnn_out gradInput);

/** @module HardSigmoid
 * @extension
 * @formula hard_sigmoid
 * `output = min(max(alpha * x + beta, 0), 1)`. The slope is 0 at both bends.
 * @param alpha the slope
 * @param beta the value at 0
 */
THNN_API thnn_status thnn_HardSigmoid_updateOutput(thnn_in input, thnn_out output, double alpha,
                                                   double beta);
THNN_API thnn_status thnn_HardSigmoid_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                      thnn_in output, double alpha, double beta);

/** @module HardSwish
 * @extension
 * @formula hard_swish
 * `output = x * min(max(x / 6 + 1 / 2, 0), 1)`. The slope is 0 at -3, and 1 at 3.
 */
THNN_API thnn_status thnn_HardSwish_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_HardSwish_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                    thnn_out gradInput);

/** @module Erf
 * @extension
 * @formula error_function
 * `output = erf(x)`.
 */
THNN_API thnn_status thnn_Erf_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Erf_updateGradInput(thnn_in input, thnn_in gradOutput,
                                              thnn_out gradInput);

/** @module Sin
 * @extension
 * @formula sine
 * `output = sin(x)`.
 */
THNN_API thnn_status thnn_Sin_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Sin_updateGradInput(thnn_in input, thnn_in gradOutput,
                                              thnn_out gradInput);

/** @module Cos
 * @extension
 * @formula cosine
 * `output = cos(x)`.
 */
THNN_API thnn_status thnn_Cos_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Cos_updateGradInput(thnn_in input, thnn_in gradOutput,
                                              thnn_out gradInput);

/** @module Rsqrt
 * @extension
 * @formula inverse_root
 * `output = 1 / sqrt(x)`.
 */
THNN_API thnn_status thnn_Rsqrt_updateOutput(thnn_in input, thnn_out output);
THNN_API thnn_status thnn_Rsqrt_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                thnn_in output);

#endif
