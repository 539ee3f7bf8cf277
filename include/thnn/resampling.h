/** @family Resampling
 * Upsampling and sampling at the points of a grid. Linear interpolation aligns corners: the first
 * and last samples of an axis lie on its first and last pixels.
 *
 * @param scale_factor `s`, at least 1
 * @param osizeT, osizeH, osizeW the lengths of the output, which may be less than the input's
 * @param isizeB, isizeC `N` and `C`
 * @param isizeT, isizeH, isizeW the lengths of the input
 * @param padding_mode what lies outside the input: 0 for zeros, 1 for the nearest border pixel
 */
#ifndef THNN_RESAMPLING_H
#define THNN_RESAMPLING_H

#include "core.h"

/** @module TemporalUpSamplingNearest
 * `output[o] = input[o // s]` on axis `W`. Backward uses only the shape of `input`.
 * @param input, gradInput `([N,] C, W)`
 * @param output, gradOutput `([N,] C, s * W)`
 */
THNN_API thnn_status thnn_TemporalUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                                 int64_t scale_factor);
THNN_API thnn_status thnn_TemporalUpSamplingNearest_updateGradInput(thnn_in input,
                                                                    thnn_in gradOutput,
                                                                    thnn_out gradInput,
                                                                    int64_t scale_factor);

/** @module SpatialUpSamplingNearest
 * `output[o] = input[o // s]` on each spatial axis. Backward uses only the shape of `input`.
 * @param input, gradInput `([N,] C, H, W)`
 * @param output, gradOutput `([N,] C, s * H, s * W)`
 */
THNN_API thnn_status thnn_SpatialUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                                int64_t scale_factor);
THNN_API thnn_status thnn_SpatialUpSamplingNearest_updateGradInput(thnn_in input,
                                                                   thnn_in gradOutput,
                                                                   thnn_out gradInput,
                                                                   int64_t scale_factor);

/** @module VolumetricUpSamplingNearest
 * `output[o] = input[o // s]` on each spatial axis. Backward uses only the shape of `input`.
 * @param input, gradInput `([N,] C, T, H, W)`
 * @param output, gradOutput `([N,] C, s * T, s * H, s * W)`
 */
THNN_API thnn_status thnn_VolumetricUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                                   int64_t scale_factor);
THNN_API thnn_status thnn_VolumetricUpSamplingNearest_updateGradInput(thnn_in input,
                                                                      thnn_in gradOutput,
                                                                      thnn_out gradInput,
                                                                      int64_t scale_factor);

/** @module TemporalUpSamplingLinear
 * On axis `W`, of length `n`, `output[o] = (1 - f) * input[i] + f * input[i + 1]`, where `i`
 * and `f` are the whole and fractional parts of `o * (n - 1) / max(osize - 1, 1)`.
 * @param input, gradInput `(N, C, W)`
 * @param output, gradOutput `(N, C, osizeW)`
 */
THNN_API thnn_status thnn_TemporalUpSamplingLinear_updateOutput(thnn_in input, thnn_out output,
                                                                int64_t osizeW);
THNN_API thnn_status thnn_TemporalUpSamplingLinear_updateGradInput(thnn_in gradOutput,
                                                                   thnn_out gradInput,
                                                                   int64_t isizeB, int64_t isizeC,
                                                                   int64_t isizeW, int64_t osizeW);

/** @module SpatialUpSamplingBilinear
 * On each spatial axis, of length `n`, `output[o] = (1 - f) * input[i] + f * input[i + 1]`, where
 * `i` and `f` are the whole and fractional parts of `o * (n - 1) / max(osize - 1, 1)`.
 * @param input, gradInput `(N, C, H, W)`
 * @param output, gradOutput `(N, C, osizeH, osizeW)`
 */
THNN_API thnn_status thnn_SpatialUpSamplingBilinear_updateOutput(thnn_in input, thnn_out output,
                                                                 int64_t osizeH, int64_t osizeW);
THNN_API thnn_status thnn_SpatialUpSamplingBilinear_updateGradInput(thnn_in gradOutput,
                                                                    thnn_out gradInput,
                                                                    int64_t isizeB, int64_t isizeC,
                                                                    int64_t isizeH, int64_t isizeW,
                                                                    int64_t osizeH, int64_t osizeW);

/** @module VolumetricUpSamplingTrilinear
 * On each spatial axis, of length `n`, `output[o] = (1 - f) * input[i] + f * input[i + 1]`, where
 * `i` and `f` are the whole and fractional parts of `o * (n - 1) / max(osize - 1, 1)`.
 * @param input, gradInput `(N, C, T, H, W)`
 * @param output, gradOutput `(N, C, osizeT, osizeH, osizeW)`
 */
THNN_API thnn_status thnn_VolumetricUpSamplingTrilinear_updateOutput(thnn_in input, thnn_out output,
                                                                     int64_t osizeT, int64_t osizeH,
                                                                     int64_t osizeW);
THNN_API thnn_status thnn_VolumetricUpSamplingTrilinear_updateGradInput(
    thnn_in gradOutput, thnn_out gradInput, int64_t isizeB, int64_t isizeC, int64_t isizeT,
    int64_t isizeH, int64_t isizeW, int64_t osizeT, int64_t osizeH, int64_t osizeW);

/** @module SpatialGridSamplerBilinear
 * Interpolates each channel linearly between the 4 pixels around each point of `grid`. On an axis
 * of length `n`, coordinate `g` lies at pixel `(g + 1) / 2 * (n - 1)`. An infinite coordinate is
 * outside, and a NaN gives NaN. Exactly on a pixel, `gradGrid` is the slope towards the next.
 * @param input, gradInput `(N, C, H, W)`, with `H * W` at most `2**30`
 * @param grid, gradGrid `(N, oH, oW, 2)`, with coordinates in the order `W`, `H`
 * @param output, gradOutput `(N, C, oH, oW)`
 */
THNN_API thnn_status thnn_SpatialGridSamplerBilinear_updateOutput(thnn_in input, thnn_in grid,
                                                                  thnn_out output,
                                                                  int64_t padding_mode);
THNN_API thnn_status thnn_SpatialGridSamplerBilinear_updateGradInput(
    thnn_in input, thnn_out gradInput, thnn_in grid, thnn_out gradGrid, thnn_in gradOutput,
    int64_t padding_mode);

/** @module VolumetricGridSamplerBilinear
 * Interpolates each channel linearly between the 8 pixels around each point of `grid`. On an axis
 * of length `n`, coordinate `g` lies at pixel `(g + 1) / 2 * (n - 1)`. An infinite coordinate is
 * outside, and a NaN gives NaN. Exactly on a pixel, `gradGrid` is the slope towards the next.
 * @param input, gradInput `(N, C, T, H, W)`, with `T * H * W` at most `2**30`
 * @param grid, gradGrid `(N, oT, oH, oW, 3)`, with coordinates in the order `W`, `H`, `T`
 * @param output, gradOutput `(N, C, oT, oH, oW)`
 */
THNN_API thnn_status thnn_VolumetricGridSamplerBilinear_updateOutput(thnn_in input, thnn_in grid,
                                                                     thnn_out output,
                                                                     int64_t padding_mode);
THNN_API thnn_status thnn_VolumetricGridSamplerBilinear_updateGradInput(
    thnn_in input, thnn_out gradInput, thnn_in grid, thnn_out gradGrid, thnn_in gradOutput,
    int64_t padding_mode);

#endif
