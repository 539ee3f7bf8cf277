#include "thnn/normalization.h"

#include <math.h>

#include "core/check.h"
#include "kernels/normalization.h"
#include "routines/steps.h"

/* A tensor with a value for each channel of `input`. */
#define PER_CHANNEL(ROLE, tensor, flags) \
    do { \
        ROLE(tensor, DENSE | (flags)); \
        TRY(check_count(c, tensor, input->size[1])); \
    } while (0)

static thnn_status check_batch(call *c, thnn_in input, double eps)
{
    TRY(check_rank(c, input, 2, THNN_MAX_RANK));
    TRY(check_filled(c, input, 1));
    return eps >= 0 ? THNN_OK : FAIL(VALUE, "eps is %g, expected at least 0", eps);
}

static thnn_status forward(call *c, ramp ramp, thnn_in residual, thnn_in input, thnn_out output,
                           thnn_in weight, thnn_in bias, thnn_inout running_mean,
                           thnn_inout running_var, thnn_out save_mean, thnn_out save_std,
                           bool train, double momentum, double eps)
{
    READS(input, IMAGES | ELEMENTWISE);
    TRY(check_batch(c, input, eps));
    PER_CHANNEL(READS, weight, OPTIONAL);
    PER_CHANNEL(READS, bias, OPTIONAL);
    READS(residual, IMAGES | ELEMENTWISE | OPTIONAL);
    CHECK_SHAPE(residual, input);
    if (train) {
        if (count_of(input) == input->size[1])
            return FAIL(VALUE, "input has shape %s, expected over one value a channel to train",
                        SHAPE_TEXT(input));
        PER_CHANNEL(UPDATES, running_mean, OPTIONAL);
        PER_CHANNEL(UPDATES, running_var, OPTIONAL);
        WRITES(save_mean, SHAPE(input->size[1]), DENSE);
        WRITES(save_std, SHAPE(input->size[1]), DENSE);
    } else {
        PER_CHANNEL(READS, running_mean, 0);
        PER_CHANNEL(READS, running_var, 0);
    }
    WRITES(output, input, IMAGES | ELEMENTWISE);
    const bool channels_last = call_choose_order(c, 1) > 1;
    TRY(call_start(c));
    const batch_norm norm = {input,    weight, running_mean, running_var,   save_mean,
                             save_std, train,  eps,          channels_last, bias,
                             NULL,     ramp,   false};
    DISPATCH(batch_norm_forward, c->dtype)(&norm, residual, momentum, output);
    return call_finish(c, THNN_OK);
}

static thnn_status backward(call *c, ramp ramp, thnn_in former_weight, thnn_in bias, thnn_in input,
                            thnn_in gradOutput, thnn_out gradInput, thnn_inout gradWeight,
                            thnn_inout gradBias, thnn_in weight, thnn_in running_mean,
                            thnn_in running_var, thnn_in save_mean, thnn_in save_std, bool train,
                            double scale, double eps)
{
    READS(input, IMAGES | ELEMENTWISE);
    READS(gradOutput, IMAGES | ELEMENTWISE);
    TRY(check_batch(c, input, eps));
    CHECK_SHAPE(gradOutput, input);
    PER_CHANNEL(READS, former_weight, OPTIONAL);
    PER_CHANNEL(READS, bias, OPTIONAL);
    PER_CHANNEL(READS, weight, OPTIONAL);
    if (train) {
        PER_CHANNEL(READS, save_mean, 0);
        PER_CHANNEL(READS, save_std, 0);
    } else {
        PER_CHANNEL(READS, running_mean, 0);
        PER_CHANNEL(READS, running_var, 0);
    }
    PER_CHANNEL(UPDATES, gradWeight, OPTIONAL);
    PER_CHANNEL(UPDATES, gradBias, OPTIONAL);
    WRITES(gradInput, input, IMAGES | ELEMENTWISE | OPTIONAL);
    const bool channels_last = call_choose_order(c, 1) > 1;
    TRY(call_start(c));
    const batch_norm norm = {input,         weight, running_mean, running_var,   save_mean,
                             save_std,      train,  eps,          channels_last, bias,
                             former_weight, ramp,   false};
    DISPATCH(batch_norm_backward, c->dtype)(&norm, gradOutput, scale, gradInput, gradWeight,
                                            gradBias);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_BatchNormalization_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                 thnn_in bias, thnn_inout running_mean,
                                                 thnn_inout running_var, thnn_out save_mean,
                                                 thnn_out save_std, bool train, double momentum,
                                                 double eps)
{
    CALL(c);
    return forward(c, (ramp){0}, NULL, input, output, weight, bias, running_mean, running_var,
                   save_mean, save_std, train, momentum, eps);
}

thnn_status thnn_BatchNormalization_backward(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                             thnn_inout gradWeight, thnn_inout gradBias,
                                             thnn_in weight, thnn_in running_mean,
                                             thnn_in running_var, thnn_in save_mean,
                                             thnn_in save_std, bool train, double scale, double eps)
{
    CALL(c);
    return backward(c, (ramp){0}, NULL, NULL, input, gradOutput, gradInput, gradWeight, gradBias,
                    weight, running_mean, running_var, save_mean, save_std, train, scale, eps);
}

static ramp ramp_of(double negval, double min_val, double max_val)
{
    const bool present = negval != 1 || min_val > -INFINITY || max_val < INFINITY;
    return (ramp){present, negval, min_val, .highest = max_val};
}

thnn_status thnn_private_Standardize_updateOutput(thnn_in input, thnn_in residual, thnn_out output,
                                                  thnn_out mean, thnn_out inverse,
                                                  thnn_inout variance, thnn_in weight, thnn_in bias,
                                                  double eps, double negval, double min_val,
                                                  double max_val)
{
    CALL(c);
    return forward(c, ramp_of(negval, min_val, max_val), residual, input, output, weight, bias,
                   NULL, variance, mean, inverse, true, 1, eps);
}

thnn_status thnn_private_Standardize_repeat(thnn_in input, thnn_out output, thnn_in mean,
                                            thnn_in inverse, thnn_in weight, thnn_in bias,
                                            double negval, double min_val, double max_val)
{
    CALL(c);
    READS(input, IMAGES);
    TRY(check_batch(c, input, 0));
    TRY(check_filled(c, input, 0));
    PER_CHANNEL(READS, mean, 0);
    PER_CHANNEL(READS, inverse, 0);
    PER_CHANNEL(READS, weight, OPTIONAL);
    PER_CHANNEL(READS, bias, OPTIONAL);
    WRITES(output, input, IMAGES);
    const bool channels_last = call_choose_order(c, 1) > 1;
    TRY(call_start(c));
    const batch_norm norm = {input,         weight,  NULL, NULL,
                             mean,          inverse, true, 0,
                             channels_last, bias,    NULL, ramp_of(negval, min_val, max_val),
                             true};
    DISPATCH(batch_norm_forward, c->dtype)(&norm, NULL, 0, output);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_private_Standardize_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_in mean,
                                                     thnn_in inverse, thnn_inout gradWeight,
                                                     thnn_inout gradBias, thnn_in weight,
                                                     thnn_in formerWeight, thnn_in bias,
                                                     double negval, double min_val, double max_val)
{
    CALL(c);
    return backward(c, ramp_of(negval, min_val, max_val), formerWeight, bias, input, gradOutput,
                    gradInput, gradWeight, gradBias, weight, NULL, NULL, mean, inverse, true, 1, 0);
}

thnn_status thnn_private_ChannelSums_accGradParameters(thnn_in input, thnn_inout total)
{
    CALL(c);
    READS(input, IMAGES);
    TRY(check_rank(c, input, 2, THNN_MAX_RANK));
    PER_CHANNEL(UPDATES, total, 0);
    const bool channels_last = call_choose_order(c, 1) > 1;
    TRY(call_start(c));
    DISPATCH(add_channel_sums, c->dtype)(input, channels_last, total);
    return call_finish(c, THNN_OK);
}
