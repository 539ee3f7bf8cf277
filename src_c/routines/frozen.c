/* The steps of frozen models, but for convolutions. */
#include "routines/frozen.h"

#include "core/check.h"
#include "core/iterator.h"
#include "core/overlap.h"
#include "kernels/local_response.h"
#include "kernels/map.h"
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
                                                product_formula_builds, quotient_formula_builds};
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

static thnn_status plan_sequence(call *c, sequence *s, thnn_in weight)
{
    TRY(check_rank(c, weight, 2, 2));
    TRY(check_filled(c, weight, 0));
    *s = (sequence){.units = weight->size[0], .gates = weight->size[1] > weight->size[0] ? 4 : 1};
    CHECK_SHAPE(weight, SHAPE(s->units, s->gates * s->units));
    return THNN_OK;
}

thnn_status thnn_private_Recurrence_pack(thnn_in weight, thnn_out packed)
{
    CALL(c);
    sequence s;
    READS(weight, DENSE);
    TRY(plan_sequence(c, &s, weight));
    const int64_t elements = DISPATCH(sequence_packed_elements, c->dtype)(&s);
    WRITES(packed, SHAPE(elements), DENSE);
    TRY(call_start(c));
    DISPATCH(sequence_pack, c->dtype)(&s, weight->data, packed->data);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_private_Recurrence_updateOutput(thnn_in gates, thnn_out output, thnn_in weight,
                                                 thnn_in packed, thnn_in hidden, thnn_in cell)
{
    CALL(c);
    sequence s;
    READS(gates, DENSE);
    READS(weight, ANY_STRIDES);
    READS(packed, DENSE);
    READS(hidden, DENSE | OPTIONAL);
    READS(cell, DENSE | OPTIONAL);
    TRY(plan_sequence(c, &s, weight));
    TRY(check_rank(c, gates, 3, 3));
    s.samples = gates->size[0];
    s.steps = gates->size[1];
    const int64_t elements = DISPATCH(sequence_packed_elements, c->dtype)(&s);
    CHECK_SHAPE(gates, SHAPE(s.samples, s.steps, weight->size[1]));
    CHECK_SHAPE(packed, SHAPE(elements));
    CHECK_SHAPE(hidden, SHAPE(s.samples, s.units));
    CHECK_SHAPE(cell, SHAPE(s.samples, s.units));
    WRITES(output, SHAPE(s.samples, s.steps, s.units), DENSE);
    TRY(call_start(c));
    s.input = gates->data;
    s.packed = packed->data;
    s.hidden = hidden ? hidden->data : NULL;
    s.cell = cell ? cell->data : NULL;
    s.output = output->data;
    return call_finish(c, count_of(output) ? DISPATCH(sequence_forward, c->dtype)(&s) : THNN_OK);
}

thnn_status thnn_private_LocalResponse_updateOutput(thnn_in input, thnn_out output, int64_t size,
                                                    double alpha, double beta, double k)
{
    CALL(c);
    READS(input, DENSE);
    TRY(check_rank(c, input, 2, THNN_MAX_RANK));
    TRY(check_filled(c, input, 1));
    TRY(check_range(c, "size", size, 1, THNN_MAX_SETTING));
    WRITES(output, input, DENSE);
    TRY(call_start(c));
    const int64_t channels = input->size[input->rank - 1];
    const local_response r = {
        input->data, output->data, count_of(input) / channels, channels, size, alpha, beta, k};
    return call_finish(c, DISPATCH(normalize_locally, c->dtype)(&r));
}
