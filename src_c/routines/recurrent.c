#include "thnn/recurrent.h"

#include "core/check.h"
#include "kernels/recurrent.h"

enum { GRU_GATES = 3, GRU_STORAGE = 5, LSTM_GATES = 4 };

/* The shape of `count` states side by side. */
static shape side_by_side(thnn_in state, int count)
{
    shape s = shape_of(state);
    s.size[s.rank - 1] *= count;
    return s;
}

static thnn_status check_gates(call *c, thnn_in input, thnn_in hidden, thnn_in bias1, thnn_in bias2,
                               thnn_in state, int count)
{
    TRY(check_rank(c, state, 1, 2));
    const shape gates = side_by_side(state, count);
    if (!has_shape(input, &gates))
        return FAIL(VALUE, "input has shape %s, expected %s for %s of shape %s", SHAPE_TEXT(input),
                    SHAPE_TEXT(&gates), name_of(state), SHAPE_TEXT(state));
    CHECK_SHAPE(hidden, &gates);
    if (!bias1 != !bias2)
        return FAIL(TYPE, "%s is missing, expected both biases or neither",
                    bias1 ? "bias2" : "bias1");
    TRY(check_count(c, bias1, gates.size[gates.rank - 1]));
    return check_count(c, bias2, gates.size[gates.rank - 1]);
}

/* Rows may lie any distance apart, as one time step of a longer sequence does. */
static thnn_status start_with_dense_rows(call *c)
{
    for (const operand *o = c->operands; o < c->operands + c->count; o++) {
        const int last = o->view.rank - 1;
        if (!o->resized && last >= 0 && o->view.size[last] > 1 && o->view.stride[last] != 1)
            call_needs_dense(&o->view);
    }
    return call_start(c);
}

static int64_t sample_count(thnn_in state) { return state->rank == 2 ? state->size[0] : 1; }
static int64_t unit_count(thnn_in state) { return state->size[state->rank - 1]; }
static gate_rows rows_of(thnn_in t) { return (gate_rows){t->data, t->stride[0]}; }
static gate_rows shared_row(thnn_in bias) { return (gate_rows){bias ? bias->data : NULL, 0}; }

thnn_status thnn_GRUFused_updateOutput(thnn_in input, thnn_in hidden, thnn_in bias1, thnn_in bias2,
                                       thnn_in hx, thnn_out output, thnn_out storage)
{
    CALL(c);
    READS(input, ANY_STRIDES);
    READS(hidden, ANY_STRIDES);
    READS(bias1, OPTIONAL | DENSE);
    READS(bias2, OPTIONAL | DENSE);
    READS(hx, ELEMENTWISE);
    TRY(check_gates(c, input, hidden, bias1, bias2, hx, GRU_GATES));
    const shape kept = side_by_side(hx, GRU_STORAGE);
    WRITES(output, hx, ELEMENTWISE);
    WRITES(storage, &kept, ANY_STRIDES);
    TRY(start_with_dense_rows(c));
    const cell_step step = {
        .samples = sample_count(hx),
        .units = unit_count(hx),
        .input = rows_of(input),
        .hidden = rows_of(hidden),
        .input_bias = shared_row(bias1),
        .hidden_bias = shared_row(bias2),
        .storage = rows_of(storage),
        .state = rows_of(hx),
        .new_state = rows_of(output),
    };
    DISPATCH(gru_forward, c->dtype)(&step);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_GRUFused_updateGradInput(thnn_out gradInInput, thnn_out gradInHidden,
                                          thnn_in gradOutput, thnn_out gradInputHx, thnn_in storage)
{
    CALL(c);
    READS(gradOutput, ELEMENTWISE);
    READS(storage, ANY_STRIDES);
    TRY(check_rank(c, gradOutput, 1, 2));
    const shape gates = side_by_side(gradOutput, GRU_GATES);
    const shape kept = side_by_side(gradOutput, GRU_STORAGE);
    CHECK_SHAPE(storage, &kept);
    WRITES(gradInInput, &gates, ANY_STRIDES);
    WRITES(gradInHidden, &gates, ANY_STRIDES);
    WRITES(gradInputHx, gradOutput, ELEMENTWISE);
    TRY(start_with_dense_rows(c));
    const cell_step step = {
        .samples = sample_count(gradOutput),
        .units = unit_count(gradOutput),
        .storage = rows_of(storage),
        .grad_input = rows_of(gradInInput),
        .grad_hidden = rows_of(gradInHidden),
        .grad_state = rows_of(gradInputHx),
        .grad_new_state = rows_of(gradOutput),
    };
    DISPATCH(gru_backward, c->dtype)(&step);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_LSTMFused_updateOutput(thnn_inout input, thnn_in hidden, thnn_in bias1,
                                        thnn_in bias2, thnn_in cell, thnn_out output,
                                        thnn_out outputCell)
{
    CALL(c);
    UPDATES(input, ANY_STRIDES);
    READS(hidden, ANY_STRIDES);
    READS(bias1, OPTIONAL | DENSE);
    READS(bias2, OPTIONAL | DENSE);
    READS(cell, ELEMENTWISE);
    TRY(check_gates(c, input, hidden, bias1, bias2, cell, LSTM_GATES));
    WRITES(output, cell, ANY_STRIDES);
    WRITES(outputCell, cell, ELEMENTWISE);
    TRY(start_with_dense_rows(c));
    const cell_step step = {
        .samples = sample_count(cell),
        .units = unit_count(cell),
        .input = rows_of(input),
        .hidden = rows_of(hidden),
        .input_bias = shared_row(bias1),
        .hidden_bias = shared_row(bias2),
        .storage = rows_of(input),
        .state = rows_of(cell),
        .new_state = rows_of(outputCell),
        .output = rows_of(output),
    };
    DISPATCH(lstm_forward, c->dtype)(&step);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_LSTMFused_updateGradInput(thnn_in storage, thnn_out gradInGates, thnn_in cx,
                                           thnn_in cy, thnn_in gradOutput, thnn_in gradOutputCell,
                                           thnn_out gradInputCx)
{
    CALL(c);
    READS(storage, ANY_STRIDES);
    READS(cx, ANY_STRIDES);
    READS(cy, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(gradOutputCell, ELEMENTWISE);
    TRY(check_rank(c, cx, 1, 2));
    const shape gates = side_by_side(cx, LSTM_GATES);
    CHECK_SHAPE(storage, &gates);
    CHECK_SHAPE(cy, cx);
    CHECK_SHAPE(gradOutput, cx);
    CHECK_SHAPE(gradOutputCell, cx);
    WRITES(gradInGates, &gates, ANY_STRIDES);
    WRITES(gradInputCx, cx, ELEMENTWISE);
    TRY(start_with_dense_rows(c));
    const cell_step step = {
        .samples = sample_count(cx),
        .units = unit_count(cx),
        .storage = rows_of(storage),
        .state = rows_of(cx),
        .new_state = rows_of(cy),
        .grad_input = rows_of(gradInGates),
        .grad_state = rows_of(gradInputCx),
        .grad_new_state = rows_of(gradOutputCell),
        .grad_output = rows_of(gradOutput),
    };
    DISPATCH(lstm_backward, c->dtype)(&step);
    return call_finish(c, THNN_OK);
}
