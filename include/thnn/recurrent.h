/** @family Recurrent cells
 * The elementwise part of one time step of `H` units. The caller makes the two matrix products, of
 * the step's input and of the previous hidden state, and passes them as `input` and `hidden`. Gates
 * lie side by side on the last axis.
 *
 * @param output, gradOutput `([N,] H)`, for the new hidden state
 */
#ifndef THNN_RECURRENT_H
#define THNN_RECURRENT_H

#include "core.h"

/** @module GRUFused
 * With `a = input + bias1` and `b = hidden + bias2`, each cut into the gates `[r, z, n]`:
 * `r = sigmoid(a_r + b_r)`, `z = sigmoid(a_z + b_z)`, `n = tanh(a_n + r * b_n)` and
 * `output = n + z * (hx - n)`.
 * @param input, hidden, gradInInput, gradInHidden `([N,] 3 * H)`
 * @param bias1, bias2 `3 * H` elements; give both or neither
 * @param hx `([N,] H)`, the previous hidden state
 * @param gradInputHx `([N,] H)`, the gradient that reaches `hx` directly, not through `hidden`
 * @param storage `([N,] 5 * H)`: `[r, z, n, hx, b_n]`, kept for the backward pass
 */
THNN_API thnn_status thnn_GRUFused_updateOutput(thnn_in input, thnn_in hidden,
                                                THNN_OPTIONAL thnn_in bias1,
                                                THNN_OPTIONAL thnn_in bias2, thnn_in hx,
                                                thnn_out output, thnn_out storage);
/** The gradients of GRUFused with respect to `input`, `hidden` and `hx`. */
THNN_API thnn_status thnn_GRUFused_updateGradInput(thnn_out gradInInput, thnn_out gradInHidden,
                                                   thnn_in gradOutput, thnn_out gradInputHx,
                                                   thnn_in storage);

/** @module LSTMFused
 * `input + hidden + bias1 + bias2` is cut into the gates `[i, f, g, o]`. `g` passes through tanh
 * and the others through the sigmoid. Then `outputCell = f * cell + i * g` and
 * `output = o * tanh(outputCell)`.
 * @param input `([N,] 4 * H)`; it is replaced by the activated gates
 * @param hidden `([N,] 4 * H)`
 * @param bias1, bias2 `4 * H` elements; give both or neither
 * @param cell, cx, gradInputCx `([N,] H)`, for the previous cell state
 * @param outputCell, cy, gradOutputCell `([N,] H)`, for the new cell state
 * @param storage `([N,] 4 * H)`, the activated gates that the forward pass left in `input`
 * @param gradInGates `([N,] 4 * H)`, the gradient of `input` and of `hidden` alike
 */
THNN_API thnn_status thnn_LSTMFused_updateOutput(thnn_inout input, thnn_in hidden,
                                                 THNN_OPTIONAL thnn_in bias1,
                                                 THNN_OPTIONAL thnn_in bias2, thnn_in cell,
                                                 thnn_out output, thnn_out outputCell);
/** The gradients of LSTMFused with respect to its gates and the previous cell state. */
THNN_API thnn_status thnn_LSTMFused_updateGradInput(thnn_in storage, thnn_out gradInGates,
                                                    thnn_in cx, thnn_in cy, thnn_in gradOutput,
                                                    thnn_in gradOutputCell, thnn_out gradInputCx);

#endif
