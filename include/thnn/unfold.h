/** @family Unfolding
 * An axis has `(n + 2 * pad - dilation * (k - 1) - 1) // stride + 1` windows.
 *
 * @param kH, kW the size of a window
 * @param dH, dW the stride
 * @param padH, padW zeros added at each end
 */
#ifndef THNN_UNFOLD_H
#define THNN_UNFOLD_H

#include "core.h"

/** @module Im2Col
 * Lays each window of an image out as a column: row `(c * kH + i) * kW + j` holds tap `(i, j)` of
 * channel `c`.
 * @param input, gradInput `([N,] C, H, W)`
 * @param output, gradOutput `([N,] C * kH * kW, oH * oW)`
 * @param dH, dW the dilation
 * @param sH, sW the stride
 * @param inputHeight, inputWidth `H` and `W`
 */
THNN_API thnn_status thnn_Im2Col_updateOutput(thnn_in input, thnn_out output, int64_t kH,
                                              int64_t kW, int64_t dH, int64_t dW, int64_t padH,
                                              int64_t padW, int64_t sH, int64_t sW);
THNN_API thnn_status thnn_Im2Col_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                 int64_t inputHeight, int64_t inputWidth,
                                                 int64_t kH, int64_t kW, int64_t dH, int64_t dW,
                                                 int64_t padH, int64_t padW, int64_t sH,
                                                 int64_t sW);

/** @module Col2Im
 * The adjoint of Im2Col: adds each column onto its window of an image of zeros.
 * @param input, gradInput `([N,] C * kH * kW, oH * oW)`
 * @param output, gradOutput `([N,] C, H, W)`
 * @param dH, dW the dilation
 * @param sH, sW the stride
 * @param outputHeight, outputWidth `H` and `W`
 */
THNN_API thnn_status thnn_Col2Im_updateOutput(thnn_in input, thnn_out output, int64_t outputHeight,
                                              int64_t outputWidth, int64_t kH, int64_t kW,
                                              int64_t dH, int64_t dW, int64_t padH, int64_t padW,
                                              int64_t sH, int64_t sW);
THNN_API thnn_status thnn_Col2Im_updateGradInput(thnn_in gradOutput, thnn_out gradInput, int64_t kH,
                                                 int64_t kW, int64_t dH, int64_t dW, int64_t padH,
                                                 int64_t padW, int64_t sH, int64_t sW);

/** @module unfolded
 * Im2Col and its adjoint without dilation.
 * @param input `([N,] C, H, W)`
 * @param finput `([N,] C * kH * kW, oH * oW)`
 * @param nInputPlane, inputHeight, inputWidth `C`, `H` and `W`
 * @param outputHeight `oH`
 * @param outputWidth, osizeW `oW`
 */
/** Copies the windows of `input` to the columns of `finput`. */
THNN_API thnn_status thnn_unfolded_copy(thnn_out finput, thnn_in input, int64_t kW, int64_t kH,
                                        int64_t dW, int64_t dH, int64_t padW, int64_t padH,
                                        int64_t nInputPlane, int64_t inputWidth,
                                        int64_t inputHeight, int64_t outputWidth,
                                        int64_t outputHeight);
/** Adds the columns of `finput` onto the windows of `input`. */
THNN_API thnn_status thnn_unfolded_acc(thnn_in finput, thnn_inout input, int64_t kW, int64_t kH,
                                       int64_t dW, int64_t dH, int64_t padW, int64_t padH,
                                       int64_t nInputPlane, int64_t inputWidth, int64_t inputHeight,
                                       int64_t osizeW, int64_t outputHeight);

#endif
