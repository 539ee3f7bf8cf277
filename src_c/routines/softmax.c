#include "thnn/softmax.h"

#include "core/check.h"
#include "kernels/softmax.h"

static thnn_status forward(call *c, softmax_pass pass, thnn_in input, thnn_out output, int64_t dim)
{
    READS(input, DENSE | ELEMENTWISE);
    TRY(check_axis(c, "dim", &dim, input));
    WRITES(output, input, DENSE | ELEMENTWISE);
    TRY(call_start(c));
    DISPATCH(softmax, c->dtype)(pass, input, NULL, output, (int)dim);
    return call_finish(c, THNN_OK);
}

static thnn_status backward(call *c, softmax_pass pass, thnn_in gradOutput, thnn_out gradInput,
                            thnn_in output, int64_t dim)
{
    READS(output, DENSE | ELEMENTWISE);
    READS(gradOutput, DENSE | ELEMENTWISE);
    CHECK_SHAPE(gradOutput, output);
    TRY(check_axis(c, "dim", &dim, output));
    WRITES(gradInput, output, DENSE | ELEMENTWISE);
    TRY(call_start(c));
    DISPATCH(softmax, c->dtype)(pass, output, gradOutput, gradInput, (int)dim);
    return call_finish(c, THNN_OK);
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
