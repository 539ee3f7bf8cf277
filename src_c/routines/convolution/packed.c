/* Convolution with packed weights and an epilogue. */
#include "thnn/inference.h"

#include <math.h>

#include "kernels/activation.h"
#include "kernels/convolution/packed.h"
#include "routines/convolution/activation.h"
#include "routines/convolution/layer.h"
#include "routines/steps.h"

/* A layer whose weights no longer change, and the tensors of one call. */
typedef struct {
    conv_spec spec;
    layer layer;
    thnn_in input, output, weight, packed, bias, residual;
    ramp ramp;
} fixed_layer;

static conv_pass pass_of(const fixed_layer *f)
{
    return f->spec.transposed ? PASS_GRAD_INPUT : PASS_OUTPUT;
}

/* `sized` is an output whose sizes stand for those that the settings would give, or NULL. */
static thnn_status plan_fixed(call *c, fixed_layer *f, thnn_in input, thnn_in weight, thnn_in sized)
{
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    TRY(check_rank(c, sized, input->rank, input->rank));
    f->spec.sized = sized;
    f->input = input;
    f->weight = weight;
    TRY(plan_layer(c, &f->layer, &f->spec, input, weight, NULL));
    CHECK_SHAPE(sized, &f->layer.output);
    return THNN_OK;
}

static thnn_status pack(call *c, const fixed_layer *f, thnn_out packed)
{
    convolution conv = convolution_of(&f->layer, f->weight);
    conv.x.data = conv.y.data = f->input->data; /* the estimates add offsets, and read nothing */
    conv_method method;
    const int64_t elements = DISPATCH(choose_packing, c->dtype)(&conv, pass_of(f), &method);
    WRITES(packed, SHAPE(elements), DENSE);
    TRY(call_start(c));

    conv = convolution_of(&f->layer, f->weight);
    return call_finish(
        c, elements ? DISPATCH(conv_pack, c->dtype)(&conv, pass_of(f), method, packed->data)
                    : THNN_OK);
}

static thnn_status check_terms(call *c, fixed_layer *f, thnn_in packed, thnn_in bias,
                               thnn_in residual)
{
    READS(packed, DENSE | (f->spec.sized ? OPTIONAL : 0));
    READS(bias, OPTIONAL);
    READS(residual, OPTIONAL);
    TRY(check_rank(c, packed, 1, 1));
    CHECK_SHAPE(bias, &f->layer.bias);
    CHECK_SHAPE(residual, &f->layer.output);
    f->packed = packed;
    f->bias = bias;
    f->residual = residual;
    const convolution conv = convolution_of(&f->layer, f->weight);
    if (packed && !DISPATCH(packing_fits, c->dtype)(&conv, pass_of(f), packed->size[0]))
        return FAIL(VALUE,
                    "packed has shape %s, which is no packing of a weight of shape %s for these "
                    "settings",
                    SHAPE_TEXT(packed), SHAPE_TEXT(f->weight));
    return THNN_OK;
}

/* For the methods that have no epilogue. */
static void finish_apart(call *c, thnn_inout y, thnn_in residual, const ramp *r)
{
    map_signature *map = DISPATCH(map, c->dtype);
    if (residual)
        map(y, EXPRESSION(addition, {y, residual}));
    if (r->present && r->negval != 1)
        map(y, EXPRESSION(leaky_relu, {y}, {r->negval}));
    if (r->present && (r->lowest > -INFINITY || r->highest < INFINITY))
        map(y, EXPRESSION(hard_tanh, {y}, {r->lowest, r->highest}));
    if (r->then)
        map(y, &(expression){r->then, {y}, {r->settings[0], r->settings[1], r->settings[2]}});
}

static thnn_status forward(call *c, const fixed_layer *f)
{
    const conv_geometry *g = &f->layer.geometry;
    const bool adjoint = f->spec.transposed;
    convolution conv = convolution_of(&f->layer, f->weight);
    set_bias(&conv, &f->layer, f->bias);
    conv.x = images_of(g, adjoint ? f->output : f->input);
    conv.y = images_of(g, adjoint ? f->input : f->output);
    if (f->packed) {
        conv.ramp = f->ramp;
        if (f->residual)
            conv.residual = images_of(g, f->residual);
        return DISPATCH(convolve_packed, c->dtype)(&conv, pass_of(f), f->packed->data,
                                                   f->packed->size[0]);
    }
    ramp rest = f->ramp;
    if (!adjoint && !f->residual && DISPATCH(ramps_unpacked, c->dtype)(&conv)) {
        conv.ramp = rest;
        rest.present = false;
    }
    TRY(DISPATCH(convolve, c->dtype)(&conv, pass_of(f), 1));
    finish_apart(c, f->output, f->residual, &rest);
    return THNN_OK;
}

thnn_status thnn_PackedConvolution_pack(thnn_in input, thnn_out packed, thnn_in weight,
                                        thnn_per_axis stride, thnn_per_axis padding,
                                        thnn_per_axis dilation, int64_t groups)
{
    CALL(c);
    fixed_layer f;
    TRY(describe_grouped(c, &f.spec, input, stride, padding, dilation, groups));
    TRY(plan_fixed(c, &f, input, weight, NULL));
    return pack(c, &f, packed);
}

thnn_status thnn_PackedConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                thnn_in packed, thnn_in bias, thnn_in residual,
                                                thnn_per_axis stride, thnn_per_axis padding,
                                                thnn_per_axis dilation, int64_t groups,
                                                double negval, double min_val, double max_val)
{
    CALL(c);
    fixed_layer f;
    TRY(describe_grouped(c, &f.spec, input, stride, padding, dilation, groups));
    TRY(plan_fixed(c, &f, input, weight, NULL));
    TRY(check_terms(c, &f, packed, bias, residual));
    if (!(min_val <= max_val))
        return FAIL(VALUE, "min_val is %g, expected at most max_val, %g", min_val, max_val);
    f.ramp = (ramp){.present = true, .negval = negval, .lowest = min_val, .highest = max_val};
    WRITES(output, &f.layer.output, ANY_STRIDES);
    f.output = output;
    TRY(call_start(c));
    return call_finish(c, forward(c, &f));
}

thnn_status thnn_private_Layer_pack(thnn_in input, thnn_in output, thnn_out packed, thnn_in weight,
                                    thnn_per_axis stride, thnn_per_axis padding,
                                    thnn_per_axis dilation, int64_t groups, bool transposed)
{
    CALL(c);
    fixed_layer f;
    TRY(describe_grouped(c, &f.spec, input, stride, padding, dilation, groups));
    f.spec.transposed = transposed;
    READS(output, ANY_STRIDES);
    TRY(plan_fixed(c, &f, input, weight, output));
    return pack(c, &f, packed);
}

thnn_status thnn_private_Layer_updateOutput(thnn_in input, thnn_inout output, thnn_in weight,
                                            thnn_in packed, thnn_in bias, thnn_in residual,
                                            thnn_in activation, thnn_per_axis stride,
                                            thnn_per_axis padding, thnn_per_axis dilation,
                                            int64_t groups, bool transposed)
{
    CALL(c);
    fixed_layer f;
    TRY(describe_grouped(c, &f.spec, input, stride, padding, dilation, groups));
    f.spec.transposed = transposed;
    UPDATES(output, ANY_STRIDES);
    f.output = output;
    TRY(plan_fixed(c, &f, input, weight, output));
    TRY(check_terms(c, &f, packed, bias, residual));
    TRY(read_activation(c, &f.ramp, activation));
    TRY(call_start(c));
    return call_finish(c, forward(c, &f));
}
