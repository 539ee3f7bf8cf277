/* Convolution with packed weights. */
#include "thnn/inference.h"

#include "kernels/convolution/packed.h"
#include "routines/convolution/layer.h"

thnn_status thnn_PackedConvolution_pack(thnn_in input, thnn_out packed, thnn_in weight,
                                        thnn_per_axis stride, thnn_per_axis padding,
                                        thnn_per_axis dilation, int64_t groups)
{
    CALL(c);
    conv_spec spec;
    layer l;
    TRY(describe_grouped(c, &spec, input, stride, padding, dilation, groups));
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    TRY(plan_layer(c, &l, &spec, input, weight, NULL));
    convolution conv = convolution_of(&l, weight);
    conv_method method;
    const int64_t elements = DISPATCH(choose_packing, c->dtype)(&conv, &method);
    WRITES(packed, SHAPE(elements), DENSE);
    TRY(call_start(c));

    conv = convolution_of(&l, weight);
    return call_finish(c, elements ? DISPATCH(conv_pack, c->dtype)(&conv, method, packed->data)
                                   : THNN_OK);
}

thnn_status thnn_PackedConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                thnn_in packed, thnn_in bias, thnn_in residual,
                                                thnn_per_axis stride, thnn_per_axis padding,
                                                thnn_per_axis dilation, int64_t groups,
                                                double negval, double min_val, double max_val)
{
    CALL(c);
    conv_spec spec;
    layer l;
    TRY(describe_grouped(c, &spec, input, stride, padding, dilation, groups));
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(packed, DENSE);
    READS(bias, OPTIONAL);
    READS(residual, OPTIONAL);
    TRY(plan_layer(c, &l, &spec, input, weight, NULL));
    TRY(check_rank(c, packed, 1, 1));
    CHECK_SHAPE(bias, &l.bias);
    CHECK_SHAPE(residual, &l.output);
    convolution conv = convolution_of(&l, weight);
    if (!DISPATCH(packing_fits, c->dtype)(&conv, packed->size[0]))
        return FAIL(VALUE,
                    "packed has shape %s, which is no packing of a weight of shape %s for these "
                    "settings",
                    SHAPE_TEXT(packed), SHAPE_TEXT(weight));
    if (!(min_val <= max_val))
        return FAIL(VALUE, "min_val is %g, expected at most max_val, %g", min_val, max_val);
    WRITES(output, &l.output, ANY_STRIDES);
    TRY(call_start(c));

    set_bias(&conv, &l, bias);
    conv.x = images_of(&l.geometry, input);
    conv.y = images_of(&l.geometry, output);
    conv.ramp = (ramp){.present = true, .negval = negval, .lowest = min_val, .highest = max_val};
    if (residual)
        conv.residual = images_of(&l.geometry, residual);
    return call_finish(
        c, DISPATCH(conv_forward_packed, c->dtype)(&conv, packed->data, packed->size[0]));
}
