/** @family Softmax
 * Normalisation along one axis, without overflow. An entry of `-inf` gets probability 0. A NaN
 * spreads along the axis. A result may be the very same array as an input.
 *
 * @param input at least 1-d
 * @param output, gradOutput, gradInput the shape of the input
 * @param dim the axis to normalise; a negative one counts from the end
 */
#ifndef THNN_SOFTMAX_H
#define THNN_SOFTMAX_H

#include "core.h"

/** @module SoftMax
 * `output = exp(input) / sum(exp(input), dim)`.
 */
THNN_API thnn_status thnn_SoftMax_updateOutput(thnn_in input, thnn_out output, int64_t dim);
/** `gradInput = output * (gradOutput - sum(gradOutput * output, dim))`. */
THNN_API thnn_status thnn_SoftMax_updateGradInput(thnn_unused input, thnn_in gradOutput,
                                                  thnn_out gradInput, thnn_in output, int64_t dim);

/** @module LogSoftMax
 * `output = input - log(sum(exp(input), dim))`.
 */
THNN_API thnn_status thnn_LogSoftMax_updateOutput(thnn_in input, thnn_out output, int64_t dim);
/** `gradInput = gradOutput - exp(output) * sum(gradOutput, dim)`. */
THNN_API thnn_status thnn_LogSoftMax_updateGradInput(thnn_unused input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_in output,
                                                     int64_t dim);

#endif
