/* The two passes of an activation, for the entry points in activation.c and the generated ones. */
#pragma once

#include "core/check.h"
#include "core/overlap.h"
#include "kernels/map.h"

/* An argument that `inplace` turns from an input into a result. */
#define READS_OR_UPDATES(tensor, inplace, flags) \
    TRY((inplace ? call_updates : call_reads)(c, #tensor, &tensor, flags))

/* result = e. In place, e goes to `overwritten` first. */
static inline thnn_status evaluate(call *c, thnn_inout result, thnn_inout overwritten,
                                   const expression *e)
{
    DISPATCH(map, c->dtype)(overwritten ? overwritten : result, e);
    if (overwritten && !same_elements(result, overwritten))
        DISPATCH(map, c->dtype)(result, EXPRESSION(identity, {overwritten}));
    return call_finish(c, THNN_OK);
}

/* output = e(input) */
static inline thnn_status forward(call *c, thnn_inplace input, thnn_out output, bool inplace,
                                  expression *e)
{
    READS_OR_UPDATES(input, inplace, ELEMENTWISE);
    WRITES(output, input, ELEMENTWISE);
    TRY(call_start(c));
    e->inputs[0] = input;
    return evaluate(c, output, inplace ? input : NULL, e);
}

/* gradInput = e(known, gradOutput), where `known` is the forward pass's input or output. It has
 * been named to the call already. */
static inline thnn_status backward(call *c, thnn_in known, thnn_inplace gradOutput,
                                   thnn_out gradInput, bool inplace, expression *e)
{
    READS_OR_UPDATES(gradOutput, inplace, ELEMENTWISE);
    TRY(check_count(c, gradOutput, count_of(known)));
    WRITES(gradInput, known, ELEMENTWISE);
    TRY(call_start(c));
    e->inputs[0] = e->inputs[0] ? e->inputs[0] : known;
    e->inputs[1] = gradOutput;
    return evaluate(c, gradInput, inplace ? gradOutput : NULL, e);
}

static inline thnn_status backward_from_input(call *c, thnn_in input, thnn_inplace gradOutput,
                                              thnn_out gradInput, bool inplace, expression *e)
{
    READS(input, ELEMENTWISE);
    return backward(c, input, gradOutput, gradInput, inplace, e);
}

static inline thnn_status backward_from_output(call *c, thnn_in output, thnn_inplace gradOutput,
                                               thnn_out gradInput, bool inplace, expression *e)
{
    READS(output, ELEMENTWISE);
    return backward(c, output, gradOutput, gradInput, inplace, e);
}

/* An expression whose tensors the functions above fill in. */
#define WITH(name, ...) EXPRESSION(name, .settings = {__VA_ARGS__})
