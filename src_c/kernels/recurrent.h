/* The fused GRU and LSTM cells. */
#pragma once

#include "core/cpu.h"

/* A dense row for each sample, which holds one or more gates side by side. */
typedef struct {
    void *data;
    int64_t stride;
} gate_rows;

/* The operands of one time step. Each pass sets those that it has. */
typedef struct {
    int64_t samples, units;
    gate_rows input, hidden, input_bias, hidden_bias, storage;
    gate_rows state, new_state, output; /* a GRU's new state is its output */
    gate_rows grad_input, grad_hidden, grad_state, grad_new_state, grad_output;
} cell_step;

/* new_state may be the very elements of state, and likewise for their gradients. */
DECLARE_ENGINE(void, gru_forward, const cell_step *step);
DECLARE_ENGINE(void, gru_backward, const cell_step *step);
DECLARE_ENGINE(void, lstm_forward, const cell_step *step);
DECLARE_ENGINE(void, lstm_backward, const cell_step *step);
