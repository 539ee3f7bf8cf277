#include "thnn/softmax.h"

#include "core/check.h"
#include "kernels/softmax.h"

static thnn_status run(call *c, softmax_pass pass, thnn_in x, thnn_in dy, thnn_out result, int dim)
{
    const bool last = call_choose_order(c, dim) > 1;
    TRY(call_start(c));
    const int64_t inner = last ? 1 : count_axes(x, dim + 1, x->rank);
    DISPATCH(softmax, c->dtype)(pass, x, dy, result, x->size[dim], inner);
    return call_finish(c, THNN_OK);
}

static thnn_status forward(call *c, softmax_pass pass, thnn_in input, thnn_out output, int64_t dim)
{
    READS(input, IMAGES | ELEMENTWISE);
    TRY(check_axis(c, "dim", &dim, input));
    WRITES(output, input, IMAGES | ELEMENTWISE);
    return run(c, pass, input, NULL, output, (int)dim);
}

static thnn_status backward(call *c, softmax_pass pass, thnn_in gradOutput, thnn_out gradInput,
                            thnn_in output, int64_t dim)
{
    READS(output, IMAGES | ELEMENTWISE);
    READS(gradOutput, IMAGES | ELEMENTWISE);
    CHECK_SHAPE(gradOutput, output);
    TRY(check_axis(c, "dim", &dim, output));
    WRITES(gradInput, output, IMAGES | ELEMENTWISE);
    return run(c, pass, output, gradOutput, gradInput, (int)dim);
}

thnn_status thnn_SoftMax_updateOutput(thnn_in input, thnn_out output, int64_t dim)
{
    CALL(c);
    return forward(c, SOFTMAX, input, output, dim);
}

thnn_status thnn_SoftMax_updateGradInput(thnn_unused input, thnn_in gradOutput, thnn_out gradInput,
                                         thnn_in output, int64_t dim)
{
    CALL(c);
    return backward(c, SOFTMAX_GRAD, gradOutput, gradInput, output, dim);
}

thnn_status thnn_LogSoftMax_updateOutput(thnn_in input, thnn_out output, int64_t dim)
{
    CALL(c);
    return forward(c, LOG_SOFTMAX, input, output, dim);
}

thnn_status thnn_LogSoftMax_updateGradInput(thnn_unused input, thnn_in gradOutput,
                                            thnn_out gradInput, thnn_in output, int64_t dim)
{
    CALL(c);
    return backward(c, LOG_SOFTMAX_GRAD, gradOutput, gradInput, output, dim);
}
