/* Convolution of any rank, with groups. */
#include "thnn/convolution.h"

#include "routines/convolution/layer.h"

static thnn_status spread(call *c, setting *axes, const char *name, thnn_per_axis given, int rank)
{
    if (given.count != 1 && given.count != rank)
        return FAIL(VALUE, "%s has %d values, expected 1 or one for each of the %d spatial axes",
                    name, given.count, rank);
    for (int i = 0; i < rank; i++)
        axes[SPATIAL_AXES - rank + i] = (setting){name, given.value[given.count == 1 ? 0 : i]};
    return THNN_OK;
}

thnn_status describe_spatial(call *c, conv_spec *spec, int rank, thnn_per_axis stride,
                             thnn_per_axis padding, thnn_per_axis dilation)
{
    *spec = (conv_spec){.rank = rank};
    TRY(spread(c, spec->stride, "stride", stride, rank));
    TRY(spread(c, spec->pad, "padding", padding, rank));
    return spread(c, spec->dilation, "dilation", dilation, rank);
}

/* The rank is that of the input, which is therefore looked at before the layer checks it. */
thnn_status describe_grouped(call *c, conv_spec *spec, thnn_in input, thnn_per_axis stride,
                             thnn_per_axis padding, thnn_per_axis dilation, int64_t groups)
{
    READS(input, ANY_STRIDES);
    TRY(check_rank(c, input, 3, 2 + SPATIAL_AXES));
    TRY(describe_spatial(c, spec, input->rank - 2, stride, padding, dilation));
    spec->groups = (setting)NAMED(groups);
    return THNN_OK;
}

thnn_status thnn_Convolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                          thnn_in bias, thnn_per_axis stride, thnn_per_axis padding,
                                          thnn_per_axis dilation, int64_t groups)
{
    CALL(c);
    conv_spec spec;
    TRY(describe_grouped(c, &spec, input, stride, padding, dilation, groups));
    return layer_forward(c, &spec, input, output, weight, bias);
}

thnn_status thnn_Convolution_updateGradInput(thnn_in input, thnn_in gradOutput, thnn_out gradInput,
                                             thnn_in weight, thnn_per_axis stride,
                                             thnn_per_axis padding, thnn_per_axis dilation,
                                             int64_t groups)
{
    CALL(c);
    conv_spec spec;
    TRY(describe_grouped(c, &spec, input, stride, padding, dilation, groups));
    return layer_backward_data(c, &spec, input, gradOutput, gradInput, weight);
}

thnn_status thnn_Convolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                               thnn_inout gradWeight, thnn_inout gradBias,
                                               thnn_per_axis stride, thnn_per_axis padding,
                                               thnn_per_axis dilation, int64_t groups, double scale)
{
    CALL(c);
    conv_spec spec;
    TRY(describe_grouped(c, &spec, input, stride, padding, dilation, groups));
    return layer_backward_weight(c, &spec, input, gradOutput, gradWeight, gradBias, scale);
}
