/** @family Sparse layers
 * The input lists entries, each of which picks one slice of a table. The cost follows the number of
 * entries and not the size of the table, whatever its strides. Entries may repeat, and take effect
 * in their order.
 *
 * @param bias, gradBias `(out,)`
 * @param output, gradOutput `(N, out)`
 * @param scale a factor on the gradients
 * @param learningRate the length of the step
 */
#ifndef THNN_SPARSE_H
#define THNN_SPARSE_H

#include "core.h"

/** @module LookupTable
 * An embedding, `output = weight[input]`. That is plain indexing, and has no routine.
 * @param weight, gradWeight `(rows, width)`
 */
/** `gradWeight[input[i]] += scale * gradOutput[i]`, for each index in turn.
 * @param input int64, 1-d or 2-d: rows of the table
 * @param gradOutput a row of `width` elements for each index
 * @param scaleGradByFreq divide by the number of times that the row occurs in `input`
 * @param paddingValue a row that gets no gradient, or -1 for none
 */
THNN_API thnn_status thnn_LookupTable_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                        thnn_inout gradWeight, thnn_unused count,
                                                        thnn_unused sorted, thnn_unused indices,
                                                        bool scaleGradByFreq, int64_t paddingValue,
                                                        double scale);
/** Scales each listed row whose norm is over `maxNorm` by `maxNorm / (norm + 1e-7)`, once.
 * @param idx int64, 1-d: rows of the table
 * @param maxNorm the largest norm that is left alone
 * @param normType the `p` of the norm, finite and above 0
 */
THNN_API thnn_status thnn_LookupTable_renorm(thnn_in idx, thnn_inout weight, double maxNorm,
                                             double normType);

/** @module SparseLinear
 * `output = x @ weight.T + bias`, where `x` is an `(N, in)` matrix given by its entries, in any
 * order. Their indices are whole numbers held as floats, so float32 reaches every index only up to
 * `2**24`. An entry of value 0 is padding, and its indices are not read. Tables in Fortran order
 * are the fastest, since an entry then picks contiguous memory.
 * @param input, lastInput `(entries, 3)`: row, column and value
 * @param weight, gradWeight `(out, in)`
 * @param weightDecay adds `weightDecay * weight`, without `scale`, to all of `gradWeight`; unless
 * it is 0, this visits the whole table
 */
/** @param output `(N, out)`; it gives `N`, so even a resizable one must come with that many rows */
THNN_API thnn_status thnn_SparseLinear_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                    thnn_in bias);
THNN_API thnn_status thnn_SparseLinear_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                         thnn_inout gradWeight, thnn_inout gradBias,
                                                         thnn_in weight, thnn_unused bias,
                                                         double weightDecay, double scale);
/** Subtracts `learningRate` times the gradient from `bias`, and from the columns of `weight` that
 * `lastInput` uses. */
THNN_API thnn_status thnn_SparseLinear_updateParameters(thnn_inout weight, thnn_inout bias,
                                                        thnn_in gradWeight, thnn_in gradBias,
                                                        thnn_in lastInput, double learningRate);
/** Zeroes `gradBias`, and the columns of `gradWeight` that `lastInput` uses. */
THNN_API thnn_status thnn_SparseLinear_zeroGradParameters(thnn_inout gradWeight,
                                                          thnn_inout gradBias, thnn_in lastInput);
/** The forward pass of SparseLinear, with equally many entries for each sample.
 * @param input `(N, entries, 2)`: column and value
 */
THNN_API thnn_status thnn_SparseLinear_legacyUpdateOutput(thnn_in input, thnn_out output,
                                                          thnn_in weight, thnn_in bias);
/** Adds `scale` times the gradients of SparseLinear's parameters to those given, with equally many
 * entries for each sample.
 * @param input `(N, entries, 2)`: column and value
 */
THNN_API thnn_status thnn_SparseLinear_legacyAccGradParameters(thnn_in input, thnn_in gradOutput,
                                                               thnn_inout gradWeight,
                                                               thnn_inout gradBias, thnn_in weight,
                                                               thnn_unused bias, double weightDecay,
                                                               double scale);
/** Subtracts `learningRate` times the gradient from `bias`, and from the columns of `weight` that
 * `lastInput` uses.
 * @param lastInput `(N, entries, 2)`: column and value
 */
THNN_API thnn_status thnn_SparseLinear_legacyUpdateParameters(thnn_inout weight, thnn_inout bias,
                                                              thnn_in gradWeight, thnn_in gradBias,
                                                              thnn_in lastInput,
                                                              double learningRate);
/** Zeroes `gradBias`, and the columns of `gradWeight` that `lastInput` uses.
 * @param lastInput `(N, entries, 2)`: column and value
 */
THNN_API thnn_status thnn_SparseLinear_legacyZeroGradParameters(thnn_inout gradWeight,
                                                                thnn_inout gradBias,
                                                                thnn_in lastInput);

/** @module IndexLinear
 * `output[n] = bias + sum(values[e] * w[keys[e] + keysOffset])` over the entries `e` of sample `n`.
 *
 * A `weight` with four more columns normalises the values. Its rows are
 * `[max, 1 / max, k, shift, w...]`, and a value `v` becomes `shift + sign(v)` if `abs(v) > max`,
 * and else `shift + v / max`. `k` is a factor on the row's updates.
 * @param keys, runningKeys int64 `(entries,)`
 * @param keysOffset added to each key, to give a row of `weight`
 * @param values `(entries,)`
 * @param sizes int64 `(N,)`: how many consecutive entries each sample has
 * @param cumSumSizes int64 `(N,)`: the running sums of `sizes`
 * @param weight `(rows, out)`, or `(rows, 4 + out)` to normalise
 * @param gradWeight `(entries, out)`, or `(entries, 2 * out)` when normalising
 * @param weightDecay the share of `w` that a row loses at each of its entries
 */
/** @param normalizedValues `(entries,)`; touched only when normalising
 * @param train if not 0, and when normalising, each entry first raises its row's `max` to `abs(v)`
 *     and sets `k` to 1. Otherwise `weight` is only read
 */
THNN_API thnn_status thnn_IndexLinear_updateOutput(thnn_in keys, int64_t keysOffset, thnn_in values,
                                                   thnn_in sizes, thnn_in cumSumSizes,
                                                   thnn_out output, thnn_inout weight, thnn_in bias,
                                                   thnn_out normalizedValues, int64_t train);
/** Adds `scale` times the gradient of the bias to `gradBias`, and overwrites `gradWeight` with a
 * row for each entry.
 *
 * With `g = scale * gradOutput[n]`, the row is `values[e] * g`, or `[g, values[e] * g]` when
 * normalising.
 * @param weightDecay ignored: decay belongs to the update
 */
THNN_API thnn_status thnn_IndexLinear_accGradParameters(
    thnn_in keys, int64_t keysOffset, thnn_in values, thnn_in sizes, thnn_unused cumSumSizes,
    thnn_in gradOutput, thnn_out gradWeight, thnn_inout gradBias, thnn_in weight, thnn_in bias,
    thnn_unused valuesBuffer, double weightDecay, double scale);
/** `bias -= learningRate * gradBias`, and for each entry in turn
 * `w -= weightDecay * w + learningRate * gradWeight[e]`.
 *
 * When normalising, `gradWeight[e]` is `[a, b]`. First `shift -= k * learningRate * dot(a, w)`, and
 * then `w -= k * (weightDecay * w + learningRate * b)`.
 */
THNN_API thnn_status thnn_IndexLinear_updateParameters(thnn_in gradWeight, thnn_in gradBias,
                                                       thnn_inout weight, thnn_inout bias,
                                                       thnn_in runningKeys, thnn_unused cumSumSizes,
                                                       int64_t keysOffset, double weightDecay,
                                                       double learningRate);
/** `accGradParameters` and then `updateParameters` at a rate of 1, without storing the gradients.
 *
 * When normalising with `out == 1`, it ends by zeroing `k` in the rows that it used.
 */
THNN_API thnn_status thnn_IndexLinear_accUpdateGradParameters(
    thnn_in keys, int64_t keysOffset, thnn_in values, thnn_in sizes, thnn_unused cumSumSizes,
    thnn_in gradOutput, thnn_inout weight, thnn_inout bias, double weightDecay, double scale);

#endif
