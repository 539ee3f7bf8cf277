/* The steps of plans, but for convolutions. */
#include "routines/steps.h"

#include "core/check.h"
#include "core/iterator.h"
#include "core/overlap.h"
#include "kernels/attention.h"
#include "kernels/local_response.h"
#include "kernels/map.h"
#include "kernels/row_norm.h"
#include "kernels/running_sum.h"
#include "kernels/sequence.h"

thnn_status thnn_private_Copy_updateOutput(thnn_in input, thnn_out output)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    WRITES(output, input, ELEMENTWISE);
    TRY(call_start(c));
    if (count_of(output) && !same_elements(input, output) &&
        !DISPATCH(copy_transposed, c->dtype)(output, input))
        DISPATCH(map, c->dtype)(output, EXPRESSION(identity, {input}));
    return call_finish(c, THNN_OK);
}

thnn_status thnn_private_Arithmetic_updateOutput(thnn_in a, thnn_in b, thnn_out output,
                                                 int64_t operation)
{
    const formula *const *const operations[] = {addition_formula_builds, difference_formula_builds,
                                                product_formula_builds,  quotient_formula_builds,
                                                larger_formula_builds,   smaller_formula_builds};
    CALL(c);
    READS(a, ELEMENTWISE);
    READS(b, ELEMENTWISE);
    CHECK_SHAPE(b, a);
    TRY(check_range(c, "operation", operation, 0, LENGTH(operations) - 1));
    WRITES(output, a, ELEMENTWISE);
    TRY(call_start(c));
    DISPATCH(map, c->dtype)(output, &(expression){operations[operation], {a, b}, {0}});
    return call_finish(c, THNN_OK);
}

static void *data_of(thnn_in t) { return t ? t->data : NULL; }

/* `gates` and `cell` may be NULL. */
static thnn_status plan_sequence(call *c, sequence *s, thnn_in weight, thnn_in gates, thnn_in cell)
{
    TRY(check_rank(c, weight, 2, 2));
    TRY(check_filled(c, weight, 0));
    *s = (sequence){.units = weight->size[0], .gates = weight->size[1] > weight->size[0] ? 4 : 1};
    CHECK_SHAPE(weight, SHAPE(s->units, s->gates * s->units));
    if (!gates)
        return THNN_OK;
    TRY(check_rank(c, gates, 3, 3));
    s->samples = gates->size[0];
    s->steps = gates->size[1];
    CHECK_SHAPE(gates, SHAPE(s->samples, s->steps, weight->size[1]));
    CHECK_SHAPE(cell, SHAPE(s->samples, s->units));
    return THNN_OK;
}

thnn_status thnn_private_Recurrence_pack(thnn_in weight, thnn_out packed)
{
    CALL(c);
    sequence s;
    READS(weight, DENSE);
    TRY(plan_sequence(c, &s, weight, NULL, NULL));
    const int64_t elements = DISPATCH(sequence_packed_elements, c->dtype)(&s);
    WRITES(packed, SHAPE(elements), DENSE);
    TRY(call_start(c));
    s.weight = weight->data;
    s.packed = packed->data;
    DISPATCH(sequence_pack, c->dtype)(&s);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_private_Recurrence_updateOutput(thnn_in gates, thnn_out output, thnn_in weight,
                                                 thnn_in packed, thnn_in hidden, thnn_in cell,
                                                 thnn_out activations, thnn_out cells)
{
    CALL(c);
    sequence s;
    READS(gates, DENSE);
    READS(weight, packed ? ANY_STRIDES : DENSE);
    READS(packed, DENSE | OPTIONAL);
    READS(hidden, DENSE | OPTIONAL);
    READS(cell, DENSE | OPTIONAL);
    TRY(plan_sequence(c, &s, weight, gates, cell));
    const int64_t elements = DISPATCH(sequence_packed_elements, c->dtype)(&s);
    CHECK_SHAPE(packed, SHAPE(elements));
    CHECK_SHAPE(hidden, SHAPE(s.samples, s.units));
    WRITES(output, SHAPE(s.samples, s.steps, s.units), DENSE);
    WRITES(activations, gates, DENSE | (cells ? 0 : OPTIONAL));
    WRITES(cells, SHAPE(s.samples, s.steps, s.units), DENSE | (activations ? 0 : OPTIONAL));
    TRY(call_start(c));
    s.weight = weight->data;
    s.packed = data_of(packed);
    s.cell = data_of(cell);
    s.activations = data_of(activations);
    s.cells = data_of(cells);
    if (!count_of(output))
        return call_finish(c, THNN_OK);
    return call_finish(
        c, DISPATCH(sequence_forward, c->dtype)(&s, gates->data, data_of(hidden), output->data));
}

thnn_status thnn_private_Recurrence_updateGradInput(thnn_in gradOutput, thnn_out gradGates,
                                                    thnn_out gradHidden, thnn_out gradCell,
                                                    thnn_in weight, thnn_in cell,
                                                    thnn_in activations, thnn_in cells)
{
    CALL(c);
    sequence s;
    READS(gradOutput, DENSE);
    READS(weight, DENSE);
    READS(cell, DENSE | OPTIONAL);
    READS(activations, DENSE);
    READS(cells, DENSE);
    TRY(plan_sequence(c, &s, weight, activations, cell));
    TRY(check_filled(c, activations, 1));
    CHECK_SHAPE(cells, SHAPE(s.samples, s.steps, s.units));
    CHECK_SHAPE(gradOutput, cells);
    WRITES(gradGates, activations, DENSE);
    WRITES(gradHidden, SHAPE(s.samples, s.units), DENSE);
    WRITES(gradCell, SHAPE(s.samples, s.units), DENSE);
    TRY(call_start(c));
    s.weight = weight->data;
    s.cell = data_of(cell);
    s.activations = activations->data;
    s.cells = cells->data;
    const sequence_gradients g = {gradOutput->data, gradGates->data, gradHidden->data,
                                  gradCell->data};
    return call_finish(c, s.samples ? DISPATCH(sequence_backward, c->dtype)(&s, &g) : THNN_OK);
}

/* Without a `gradOutput` it is the forward pass. */
static thnn_status respond(call *c, thnn_in input, thnn_in gradOutput, thnn_out output,
                           local_response r)
{
    READS(input, DENSE);
    TRY(check_rank(c, input, 2, THNN_MAX_RANK));
    TRY(check_filled(c, input, 1));
    TRY(check_range(c, "size", r.size, 1, THNN_MAX_SETTING));
    CHECK_SHAPE(gradOutput, input);
    WRITES(output, input, DENSE);
    TRY(call_start(c));
    r.x = input->data;
    r.dy = data_of(gradOutput);
    r.result = output->data;
    r.channels = input->size[input->rank - 1];
    r.pixels = count_of(input) / r.channels;
    return call_finish(c, DISPATCH(normalize_locally, c->dtype)(&r));
}

thnn_status thnn_private_LocalResponse_updateOutput(thnn_in input, thnn_out output, int64_t size,
                                                    double alpha, double beta, double k)
{
    CALL(c);
    return respond(c, input, NULL, output, (local_response){size, alpha, beta, .k = k});
}

thnn_status thnn_private_LocalResponse_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                       thnn_out gradInput, int64_t size,
                                                       double alpha, double beta, double k)
{
    CALL(c);
    READS(gradOutput, DENSE);
    return respond(c, input, gradOutput, gradInput, (local_response){size, alpha, beta, .k = k});
}

/* Without a `gradOutput` it is the forward pass. */
static thnn_status normalize(call *c, thnn_in input, thnn_in gradOutput, thnn_out output,
                             thnn_in weight, thnn_in bias, row_norm r)
{
    READS(input, DENSE | ELEMENTWISE);
    READS(weight, DENSE | OPTIONAL);
    READS(bias, DENSE | OPTIONAL);
    TRY(check_rank(c, input, 1, THNN_MAX_RANK));
    r.rows = count_axes(input, 0, input->rank - 1);
    r.length = input->size[input->rank - 1];
    CHECK_SHAPE(weight, SHAPE(r.length));
    CHECK_SHAPE(bias, SHAPE(r.length));
    CHECK_SHAPE(gradOutput, input);
    if (!(r.eps >= 0))
        return FAIL(VALUE, "eps is %g, expected at least 0", r.eps);
    WRITES(output, input, DENSE | ELEMENTWISE);
    TRY(call_start(c));
    r.x = input->data;
    r.weight = data_of(weight);
    r.bias = data_of(bias);
    r.dy = data_of(gradOutput);
    r.result = output->data;
    if (count_of(input))
        DISPATCH(normalize_rows, c->dtype)(&r);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_private_RowNorm_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                              thnn_in bias, double eps, bool centred)
{
    CALL(c);
    return normalize(c, input, NULL, output, weight, bias,
                     (row_norm){.centred = centred, .eps = eps});
}

thnn_status thnn_private_RowNorm_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                 thnn_out gradInput, thnn_in weight, double eps,
                                                 bool centred)
{
    CALL(c);
    READS(gradOutput, DENSE | ELEMENTWISE);
    return normalize(c, input, gradOutput, gradInput, weight, NULL,
                     (row_norm){.centred = centred, .eps = eps});
}

/* Puts other lengths on the last two axes. */
static const shape *with_matrices(shape *s, int64_t rows, int64_t columns)
{
    s->size[s->rank - 2] = rows;
    s->size[s->rank - 1] = columns;
    return s;
}

thnn_status thnn_private_Attention_updateOutput(thnn_in query, thnn_out output, thnn_in key,
                                                thnn_in value, thnn_in mask, double scale,
                                                bool causal)
{
    CALL(c);
    READS(query, ANY_STRIDES);
    READS(key, ANY_STRIDES);
    READS(value, ANY_STRIDES);
    READS(mask, OPTIONAL);
    TRY(check_rank(c, query, 2, THNN_MAX_RANK));
    TRY(check_rank(c, value, query->rank, query->rank));
    const int last = query->rank - 1;
    const int64_t queries = query->size[last - 1], keys = value->size[last - 1];
    shape s = shape_of(query);
    CHECK_SHAPE(key, with_matrices(&s, keys, query->size[last]));
    CHECK_SHAPE(value, with_matrices(&s, keys, value->size[last]));
    CHECK_SHAPE(mask, with_matrices(&s, queries, keys));
    WRITES(output, with_matrices(&s, queries, value->size[last]), ANY_STRIDES);
    TRY(call_start(c));
    const attention a = {query, key, value, mask, output, scale, causal};
    return call_finish(c, DISPATCH(attend, c->dtype)(&a));
}

thnn_status thnn_private_RunningSum_updateOutput(thnn_in input, thnn_out output, int64_t dim)
{
    CALL(c);
    READS(input, DENSE | ELEMENTWISE);
    TRY(check_axis(c, "dim", &dim, input));
    WRITES(output, input, DENSE | ELEMENTWISE);
    TRY(call_start(c));
    const running_sum s = {count_axes(input, 0, (int)dim), input->size[dim],
                           count_axes(input, (int)dim + 1, input->rank), input->data, output->data};
    if (count_of(input))
        DISPATCH(sum_along, c->dtype)(&s);
    return call_finish(c, THNN_OK);
}
