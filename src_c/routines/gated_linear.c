#include "core/check.h"
#include "kernels/activation.h"
#include "thnn/activation.h"

static thnn_status check_halves(call *c, thnn_in input, int64_t *dim)
{
    TRY(check_axis(c, "dim", dim, input));
    if (input->size[*dim] % 2)
        return FAIL(VALUE, "input has shape %s, expected an even length on axis %" PRId64,
                    SHAPE_TEXT(input), *dim);
    return THNN_OK;
}

static thnn_tensor half_of(thnn_in whole, int64_t axis, int which)
{
    thnn_tensor half = *whole;
    const int64_t length = whole->size[axis] / 2;
    view_slice(&half, (int)axis, which * length, length, 1);
    return half;
}

thnn_status thnn_GatedLinear_updateOutput(thnn_in input, thnn_out output, int64_t dim)
{
    CALL(c);
    READS(input, ANY_STRIDES);
    TRY(check_halves(c, input, &dim));
    shape out = shape_of(input);
    out.size[dim] /= 2;
    WRITES(output, &out, ANY_STRIDES);
    TRY(call_start(c));
    const thnn_tensor x = half_of(input, dim, 0), gate = half_of(input, dim, 1);
    DISPATCH(map, c->dtype)(output, EXPRESSION(gated, {&x, &gate}));
    return call_finish(c, THNN_OK);
}

thnn_status thnn_GatedLinear_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                             int64_t dim)
{
    CALL(c);
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    TRY(check_halves(c, input, &dim));
    TRY(check_count(c, gradOutput, count_of(input) / 2));
    WRITES(gradInput, input, ANY_STRIDES);
    TRY(call_start(c));
    const thnn_tensor x = half_of(input, dim, 0), gate = half_of(input, dim, 1);
    const thnn_tensor grad_x = half_of(gradInput, dim, 0), grad_gate = half_of(gradInput, dim, 1);
    DISPATCH(map, c->dtype)(&grad_x, EXPRESSION(gated, {gradOutput, &gate}));
    DISPATCH(map, c->dtype)(&grad_gate, EXPRESSION(gated_grad, {&x, &gate, gradOutput}));
    return call_finish(c, THNN_OK);
}
