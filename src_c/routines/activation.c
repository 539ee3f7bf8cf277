/* The activations that check or derive their settings, or take further tensors. The others name an
 * @formula in their header, and tools/activations.py writes them. */
#include "thnn/activation.h"

#include "kernels/activation.h"
#include "kernels/random.h"
#include "routines/activation.h"

thnn_status thnn_Sqrt_updateOutput(thnn_in input, thnn_out output, double eps)
{
    CALL(c);
    return forward(c, input, output, false, WITH(square_root, eps));
}

thnn_status thnn_Sqrt_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                      thnn_in output)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    READS(output, ELEMENTWISE);
    TRY(check_count(c, output, count_of(input)));
    return backward(c, input, gradOutput, gradInput, false, EXPRESSION(square_root_grad, {output}));
}

static thnn_status check_bounds(call *c, const char *low_name, double low, const char *high_name,
                                double high)
{
    return low <= high ? THNN_OK
                       : FAIL(VALUE, "%s is %g, expected at most %s, which is %g", low_name, low,
                              high_name, high);
}

thnn_status thnn_HardTanh_updateOutput(thnn_inplace input, thnn_out output, double min_val,
                                       double max_val, bool inplace)
{
    CALL(c);
    TRY(check_bounds(c, "min_val", min_val, "max_val", max_val));
    return forward(c, input, output, inplace, WITH(hard_tanh, min_val, max_val));
}

thnn_status thnn_HardTanh_updateGradInput(thnn_in input, thnn_inplace gradOutput,
                                          thnn_out gradInput, double min_val, double max_val,
                                          bool inplace)
{
    CALL(c);
    TRY(check_bounds(c, "min_val", min_val, "max_val", max_val));
    return backward_from_input(c, input, gradOutput, gradInput, inplace,
                               WITH(hard_tanh_grad, min_val, max_val));
}

thnn_status thnn_SoftPlus_updateOutput(thnn_in input, thnn_out output, double beta,
                                       double threshold)
{
    CALL(c);
    return forward(c, input, output, false, WITH(soft_plus, beta, threshold, 1 / beta));
}

thnn_status thnn_SoftPlus_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                          thnn_in output, double beta, double threshold)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    READS(output, ELEMENTWISE);
    TRY(check_count(c, output, count_of(input)));
    return backward(c, input, gradOutput, gradInput, false, WITH(soft_plus_grad, beta, threshold));
}

thnn_status thnn_ELU_updateOutput(thnn_inplace input, thnn_out output, double alpha, double scale,
                                  bool inplace)
{
    CALL(c);
    return forward(c, input, output, inplace, WITH(elu, alpha * scale, scale));
}

thnn_status thnn_ELU_updateGradInput(thnn_in gradOutput, thnn_out gradInput, thnn_in output,
                                     double alpha, double scale)
{
    CALL(c);
    return backward_from_output(c, output, gradOutput, gradInput, false,
                                WITH(elu_grad, alpha * scale, scale));
}

thnn_status thnn_GELU_updateOutput(thnn_in input, thnn_out output, bool approximate)
{
    CALL(c);
    return forward(c, input, output, false, approximate ? WITH(tanh_gelu, 0) : WITH(gelu, 0));
}

thnn_status thnn_GELU_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                      bool approximate)
{
    CALL(c);
    return backward_from_input(c, input, gradOutput, gradInput, false,
                               approximate ? WITH(tanh_gelu_grad, 0) : WITH(gelu_grad, 0));
}

static int channel_axis(thnn_in input) { return input->rank > 1; }

static thnn_status check_slopes(call *c, thnn_in input, thnn_in weight)
{
    const int64_t channels = input->rank ? input->size[channel_axis(input)] : 1;
    return count_of(weight) == 1 ? THNN_OK : check_count(c, weight, channels);
}

/* Dense slopes, seen in the shape of the input. */
static thnn_tensor spread_slopes(thnn_in input, thnn_in weight)
{
    thnn_tensor slopes = *input;
    slopes.data = weight->data;
    for (int axis = 0; axis < slopes.rank; axis++)
        slopes.stride[axis] = axis == channel_axis(input) && count_of(weight) > 1;
    return slopes;
}

thnn_status thnn_PReLU_updateOutput(thnn_in input, thnn_out output, thnn_in weight)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    READS(weight, DENSE);
    TRY(check_slopes(c, input, weight));
    WRITES(output, input, ELEMENTWISE);
    TRY(call_start(c));
    const thnn_tensor slopes = spread_slopes(input, weight);
    return evaluate(c, output, NULL, EXPRESSION(parametric_relu, {input, &slopes}));
}

thnn_status thnn_PReLU_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                       thnn_in weight)
{
    CALL(c);
    READS(input, ELEMENTWISE);
    READS(gradOutput, ELEMENTWISE);
    READS(weight, DENSE);
    TRY(check_count(c, gradOutput, count_of(input)));
    TRY(check_slopes(c, input, weight));
    WRITES(gradInput, input, ELEMENTWISE);
    TRY(call_start(c));
    const thnn_tensor slopes = spread_slopes(input, weight);
    return evaluate(c, gradInput, NULL,
                    EXPRESSION(parametric_relu_grad, {input, gradOutput, &slopes}));
}

thnn_status thnn_PReLU_accGradParameters(thnn_in input, thnn_in gradOutput, thnn_unused gradInput,
                                         thnn_in weight, thnn_inout gradWeight, double scale)
{
    CALL(c);
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    UPDATES(gradWeight, ANY_STRIDES);
    TRY(check_count(c, gradOutput, count_of(input)));
    TRY(check_slopes(c, input, weight));
    TRY(check_count(c, gradWeight, count_of(weight)));
    const bool reshaped = !same_shape(input, gradOutput);
    if (reshaped)
        TRY(call_pack(c, gradOutput));
    TRY(call_start(c));

    const thnn_tensor dy =
        reshaped ? thnn_dense(gradOutput->data, c->dtype, input->rank, input->size) : *gradOutput;
    const expression *terms = EXPRESSION(parametric_relu_slope_grad, {input, &dy});
    if (count_of(weight) != 1) {
        DISPATCH(map_sum_channels, c->dtype)(gradWeight, terms, channel_axis(input), scale);
    } else if (count_of(input) > 0) {
        const double step = scale * DISPATCH(map_sum, c->dtype)(terms);
        DISPATCH(map, c->dtype)(gradWeight, EXPRESSION(affine, {gradWeight}, {1, step}));
    }
    return call_finish(c, THNN_OK);
}

thnn_status thnn_RReLU_updateOutput(thnn_inplace input, thnn_out output, thnn_out noise,
                                    double lower, double upper, bool train, bool inplace,
                                    thnn_generator *generator)
{
    CALL(c);
    TRY(check_bounds(c, "lower", lower, "upper", upper));
    if (!train)
        return forward(c, input, output, inplace, WITH(leaky_relu, (lower + upper) / 2));
    if (!generator)
        return FAIL(TYPE, "generator is missing, but training draws from it");
    READS_OR_UPDATES(input, inplace, ELEMENTWISE | DENSE);
    WRITES(output, input, ELEMENTWISE);
    WRITES(noise, input, DENSE);
    TRY(call_start(c));
    DISPATCH(fill_slopes, c->dtype)(generator, noise, input, lower, upper);
    return evaluate(c, output, inplace ? input : NULL, EXPRESSION(product, {input, noise}));
}

thnn_status thnn_RReLU_updateGradInput(thnn_in input, thnn_inplace gradOutput, thnn_out gradInput,
                                       thnn_in noise, double lower, double upper, bool train,
                                       bool inplace)
{
    CALL(c);
    TRY(check_bounds(c, "lower", lower, "upper", upper));
    READS(input, ELEMENTWISE);
    if (!train)
        return backward(c, input, gradOutput, gradInput, inplace,
                        WITH(leaky_relu_grad, (lower + upper) / 2));
    READS(noise, ELEMENTWISE);
    TRY(check_count(c, noise, count_of(input)));
    return backward(c, input, gradOutput, gradInput, inplace, EXPRESSION(product, {noise}));
}
