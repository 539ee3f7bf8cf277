#include "thnn/normalization.h"

#include "core/check.h"
#include "kernels/normalization.h"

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

thnn_status thnn_BatchNormalization_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                 thnn_in bias, thnn_inout running_mean,
                                                 thnn_inout running_var, thnn_out save_mean,
                                                 thnn_out save_std, bool train, double momentum,
                                                 double eps)
{
    CALL(c);
    READS(input, IMAGES | ELEMENTWISE);
    TRY(check_batch(c, input, eps));
    PER_CHANNEL(READS, weight, OPTIONAL);
    PER_CHANNEL(READS, bias, OPTIONAL);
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
    const batch_norm norm = {input,    weight, running_mean, running_var,  save_mean,
                             save_std, train,  eps,          channels_last};
    DISPATCH(batch_norm_forward, c->dtype)(&norm, bias, momentum, output);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_BatchNormalization_backward(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                             thnn_inout gradWeight, thnn_inout gradBias,
                                             thnn_in weight, thnn_in running_mean,
                                             thnn_in running_var, thnn_in save_mean,
                                             thnn_in save_std, bool train, double scale, double eps)
{
    CALL(c);
    READS(input, IMAGES | ELEMENTWISE);
    READS(gradOutput, IMAGES | ELEMENTWISE);
    TRY(check_batch(c, input, eps));
    CHECK_SHAPE(gradOutput, input);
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
    const batch_norm norm = {input,    weight, running_mean, running_var,  save_mean,
                             save_std, train,  eps,          channels_last};
    DISPATCH(batch_norm_backward, c->dtype)(&norm, gradOutput, scale, gradInput, gradWeight,
                                            gradBias);
    return call_finish(c, THNN_OK);
}
