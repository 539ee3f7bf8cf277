/** @family Matrix products
 */
#ifndef THNN_LINEAR_H
#define THNN_LINEAR_H

#include "core.h"

/** @module Linear
 * `output = input @ weight.T + bias`.
 * @param input, gradInput `([N,] in)`
 * @param output, gradOutput `([N,] out)`
 * @param weight, gradWeight `(out, in)`
 * @param bias, gradBias `(out,)`
 * @param scale a factor on what is added to the gradients
 */
THNN_API thnn_status thnn_Linear_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                              THNN_OPTIONAL thnn_in bias, thnn_unused addBuffer);
THNN_API thnn_status thnn_Linear_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                 THNN_OPTIONAL thnn_out gradInput, thnn_in weight);
/** @param bias `(out,)`; without it `gradBias` is left alone */
THNN_API thnn_status thnn_Linear_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                   thnn_unused gradInput, thnn_unused weight,
                                                   THNN_OPTIONAL thnn_in bias,
                                                   thnn_inout gradWeight,
                                                   THNN_OPTIONAL thnn_inout gradBias,
                                                   thnn_unused addBuffer, double scale);

/** @module gemm
 * @extension
 * `output = alpha * a @ b + beta * output`. To multiply by a transpose, pass a transposed view. An
 * operand without a batch axis serves the whole batch.
 * @param a `([B,] M, K)`
 * @param b `([B,] K, N)`
 * @param output `([B,] M, N)`; it is never resized, and not read if `beta` is 0
 * @param alpha, beta the factors
 */
/** The matrix product, which THNN does not have. */
THNN_API thnn_status thnn_gemm(thnn_in a, thnn_in b, thnn_inout output, double alpha, double beta);

#endif
