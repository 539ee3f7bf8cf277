#include "thnn/linear.h"

#include "core/check.h"
#include "kernels/gemm/gemm.h"
#include "kernels/map.h"

static int64_t batch_size(thnn_in t) { return t->rank == 2 ? t->size[0] : 1; }

/* Checks the input against the weight, and gives the output's shape. */
static thnn_status plan_linear(call *c, thnn_in input, thnn_in weight, shape *out)
{
    TRY(check_rank(c, input, 1, 2));
    TRY(check_rank(c, weight, 2, 2));
    *out = shape_of(input);
    out->size[out->rank - 1] = weight->size[0];
    if (input->size[input->rank - 1] != weight->size[1])
        return FAIL(VALUE, "input has shape %s, expected rows of %" PRId64 " for %s of shape %s",
                    SHAPE_TEXT(input), weight->size[1], name_of(weight), SHAPE_TEXT(weight));
    return THNN_OK;
}

thnn_status thnn_Linear_updateOutput(thnn_in input, thnn_out output, thnn_in weight, thnn_in bias,
                                     thnn_unused addBuffer)
{
    CALL(c);
    shape out;
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(bias, OPTIONAL);
    TRY(plan_linear(c, input, weight, &out));
    TRY(check_sizes(c, bias, 1, weight->size));
    WRITES(output, &out, DENSE);
    TRY(call_start(c));
    const gemm_problem product = {
        .batches = 1,
        .rows = batch_size(input),
        .columns = weight->size[0],
        .depth = weight->size[1],
        .a = matrices_of(input),
        .b = transposed(matrices_of(weight)),
        .c = matrices_of(output),
        .bias = bias ? matrices_of(bias) : (matrices){0},
        .alpha = 1,
    };
    return call_finish(c, DISPATCH(gemm, c->dtype)(&product));
}

thnn_status thnn_Linear_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                        thnn_in weight)
{
    CALL(c);
    shape out;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    TRY(plan_linear(c, input, weight, &out));
    CHECK_SHAPE(gradOutput, &out);
    if (!gradInput)
        return THNN_OK;
    WRITES(gradInput, input, DENSE);
    TRY(call_start(c));
    const gemm_problem product = {
        .batches = 1,
        .rows = batch_size(input),
        .columns = weight->size[1],
        .depth = weight->size[0],
        .a = matrices_of(gradOutput),
        .b = matrices_of(weight),
        .c = matrices_of(gradInput),
        .alpha = 1,
    };
    return call_finish(c, DISPATCH(gemm, c->dtype)(&product));
}

thnn_status thnn_Linear_accGradParameters(thnn_in input, thnn_in gradOutput, thnn_unused gradInput,
                                          thnn_unused weight, thnn_in bias, thnn_inout gradWeight,
                                          thnn_inout gradBias, thnn_unused addBuffer, double scale)
{
    CALL(c);
    shape out;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(bias, OPTIONAL);
    UPDATES(gradWeight, DENSE);
    TRY(plan_linear(c, input, gradWeight, &out));
    CHECK_SHAPE(gradOutput, &out);
    if (bias) {
        UPDATES(gradBias, ANY_STRIDES);
        TRY(check_sizes(c, bias, 1, gradWeight->size));
        CHECK_SHAPE(gradBias, bias);
    }
    TRY(call_start(c));
    const gemm_problem product = {
        .batches = batch_size(input) > 0,
        .rows = gradWeight->size[0],
        .columns = gradWeight->size[1],
        .depth = batch_size(input),
        .a = transposed(matrices_of(gradOutput)),
        .b = matrices_of(input),
        .c = matrices_of(gradWeight),
        .alpha = scale,
        .beta = 1,
    };
    const thnn_status status = DISPATCH(gemm, c->dtype)(&product);
    if (bias && status == THNN_OK)
        DISPATCH(map_sum_channels, c->dtype)(gradBias, EXPRESSION(identity, {gradOutput}),
                                             gradOutput->rank - 1, scale);
    return call_finish(c, status);
}

thnn_status thnn_gemm(thnn_in a, thnn_in b, thnn_inout output, double alpha, double beta)
{
    CALL(c);
    READS(a, ANY_STRIDES);
    READS(b, ANY_STRIDES);
    UPDATES(output, ANY_STRIDES);
    TRY(check_rank(c, a, 2, 3));
    TRY(check_rank(c, b, 2, 3));
    const int rank = a->rank > b->rank ? a->rank : b->rank;
    const int64_t batches = rank == 2 ? 1 : (a->rank == 3 ? a : b)->size[0];
    const int64_t rows = a->size[a->rank - 2], depth = a->size[a->rank - 1];
    const int64_t columns = b->size[b->rank - 1];
    TRY(check_sizes(c, b, b->rank, (int64_t[]){batches, depth, columns} + 3 - b->rank));
    TRY(check_sizes(c, output, rank, (int64_t[]){batches, rows, columns} + 3 - rank));

    if (output->stride[rank - 1] != 1 && output->stride[rank - 2] != 1)
        call_needs_dense(output);
    TRY(call_start(c));
    const gemm_problem product = {
        .batches = batches,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .a = matrices_of(a),
        .b = matrices_of(b),
        .c = matrices_of(output),
        .alpha = alpha,
        .beta = beta,
    };
    return call_finish(c, DISPATCH(gemm, c->dtype)(&product));
}
