#include "kernels/convolution/inverted.h"

#include "kernels/convolution/packed.h"
#include "routines/convolution/activation.h"
#include "routines/convolution/layer.h"
#include "routines/steps.h"

enum { MOST_TAPS = 1024 };

static convolution pointwise(thnn_in images, int64_t inputs, int64_t outputs)
{
    const int64_t rows = images->size[2], columns = images->size[3];
    return (convolution){
        images->size[0], 1, inputs, outputs,
        .axis = {UNIT_AXIS, {rows, rows, 1, 1, 1, 0}, {columns, columns, 1, 1, 1, 0}}};
}

static thnn_status check_stage(call *c, convolution *conv, thnn_in packed, thnn_in bias,
                               thnn_in activation)
{
    CHECK_SHAPE(bias, SHAPE(conv->groups * conv->outputs));
    TRY(check_rank(c, packed, 1, 1));
    if (packed && !DISPATCH(packing_fits, c->dtype)(conv, PASS_OUTPUT, packed->size[0]))
        return FAIL(VALUE, "%s is no packing for these shapes", name_of(packed));
    return read_activation(c, &conv->ramp, activation);
}

static void attach_bias(convolution *conv, thnn_in bias)
{
    conv->bias.data = bias ? bias->data : NULL;
    conv->bias.group = conv->bias.channel = 1;
}

static bool has_even_pixels(thnn_in t)
{
    return t->size[2] == 1 || t->size[3] == 1 || t->stride[2] == t->size[3] * t->stride[3];
}

thnn_status thnn_private_InvertedResidual_updateOutput(
    thnn_in input, thnn_inout output, thnn_in residual, thnn_in expansion, thnn_in expansion_bias,
    thnn_in expansion_activation, thnn_in filters, thnn_in filter_bias, thnn_in filter_activation,
    thnn_in projection, thnn_in projection_bias, thnn_in projection_activation,
    thnn_per_axis stride, thnn_per_axis padding, thnn_per_axis dilation)
{
    CALL(c);
    conv_spec spec;
    READS(input, ANY_STRIDES);
    TRY(describe_spatial(c, &spec, 2, stride, padding, dilation));
    UPDATES(output, ANY_STRIDES);
    READS(residual, OPTIONAL);
    READS(expansion, DENSE | OPTIONAL);
    READS(filters, ANY_STRIDES);
    READS(projection, DENSE);
    READS(expansion_bias, DENSE | OPTIONAL);
    READS(filter_bias, DENSE | OPTIONAL);
    READS(projection_bias, DENSE | OPTIONAL);
    const thnn_in ranked[] = {input, output, filters};
    for (int i = 0; i < LENGTH(ranked); i++) {
        TRY(check_rank(c, ranked[i], 4, 4));
        TRY(check_filled(c, ranked[i], 0));
    }
    const int64_t wide = expansion ? filters->size[0] : input->size[1];
    CHECK_SHAPE(filters, SHAPE(wide, 1, filters->size[2], filters->size[3]));
    CHECK_SHAPE(output, SHAPE(input->size[0], output->size[1], output->size[2], output->size[3]));
    CHECK_SHAPE(residual, output);
    TRY(check_range(c, "the number of filters", wide, 2, THNN_MAX_SETTING));
    TRY(check_range(c, "the taps of a filter", count_axes(filters, 2, 4), 1, MOST_TAPS));
    conv_geometry g;
    spec.sized = output;
    TRY(plan_geometry(c, &g, &spec, input, filters));

    inverted_block b = {.expand = pointwise(input, input->size[1], wide),
                        .filter = {g.batch, wide, 1, 1, .axis = {g.axis[0], g.axis[1], g.axis[2]}},
                        .project = pointwise(output, wide, output->size[1])};
    TRY(check_stage(c, &b.expand, expansion, expansion_bias, expansion_activation));
    TRY(check_stage(c, &b.filter, NULL, filter_bias, filter_activation));
    TRY(check_stage(c, &b.project, projection, projection_bias, projection_activation));
    /* Dense operands have their channels last. The stencils need that of an input of theirs. */
    c->channel_axis = 1;
    const thnn_in outer[] = {input, output, residual};
    for (int i = 0; i < LENGTH(outer); i++)
        if (outer[i] &&
            (!has_even_pixels(outer[i]) || (outer[i] == input && input->stride[1] != 1)))
            call_needs_arranging(outer[i]);
    TRY(call_start(c));

    b.expand.x = images_of(&g, input);
    b.project.y = images_of(&g, output);
    if (residual)
        b.project.residual = images_of(&g, residual);
    b.filter.w.data = filters->data;
    b.filter.w.group = filters->stride[0];
    b.filter.w.axis[AXIS_H] = filters->stride[2];
    b.filter.w.axis[AXIS_W] = filters->stride[3];
    attach_bias(&b.expand, expansion_bias);
    attach_bias(&b.filter, filter_bias);
    attach_bias(&b.project, projection_bias);
    b.expansion = expansion ? expansion->data : NULL;
    b.expansion_elements = expansion ? expansion->size[0] : 0;
    b.projection = projection->data;
    b.projection_elements = projection->size[0];
    return call_finish(c, DISPATCH(convolve_inverted, c->dtype)(&b));
}
