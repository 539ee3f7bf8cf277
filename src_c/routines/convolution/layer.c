#include "routines/convolution/layer.h"

#include "core/scratch.h"
#include "kernels/map.h"

static int64_t tap_count(const conv_geometry *g)
{
    return capped_product(capped_product(g->axis[AXIS_T].kernel, g->axis[AXIS_H].kernel),
                          g->axis[AXIS_W].kernel);
}

static thnn_status check_weight_rank(call *c, const conv_spec *spec, thnn_in weight)
{
    const bool flat =
        spec->form == WEIGHT_TIME_MAJOR || (spec->form == WEIGHT_MAY_BE_FLAT && weight->rank == 2);
    const int rank = flat ? 2 : spec->form == WEIGHT_PER_PLANE ? 1 : spec->rank + 2;
    TRY(check_rank(c, weight, rank, rank));
    return check_filled(c, weight, 0);
}

/* Takes the number of outputs from the weight, and checks the rest of its shape. */
static thnn_status plan_weight(call *c, layer *l, thnn_in weight)
{
    const conv_geometry *g = &l->geometry;
    const conv_spec *spec = g->spec;
    const int64_t inputs = g->channels, leading = weight->size[0];
    shape expected = {2, {leading, inputs / l->groups}};
    l->outputs = leading;
    if (spec->transposed) {
        expected = *SHAPE(inputs, weight->size[1]);
        l->outputs = capped_product(weight->size[1], l->groups);
    } else if (spec->form == WEIGHT_DEPTHWISE) {
        expected.size[1] = inputs;
        l->outputs = capped_product(leading, inputs);
    } else if (spec->form == WEIGHT_PER_ROW || spec->form == WEIGHT_PER_PLANE) {
        expected.size[0] = inputs;
    }
    if (weight->rank > 2)
        for (int i = SPATIAL_AXES - spec->rank; i < SPATIAL_AXES; i++)
            shape_append(&expected, g->axis[i].kernel);
    else
        expected.size[1] = capped_product(inputs, tap_count(g));
    if (!has_sizes(weight, weight->rank, expected.size))
        return FAIL(VALUE,
                    "%s has shape %s, expected %s for this kernel and %" PRId64 " input planes",
                    name_of(weight), SHAPE_TEXT(weight),
                    format_shape(weight->rank, expected.size).text, inputs);
    return THNN_OK;
}

static thnn_status check_divides(call *c, int64_t groups, int64_t channels, const char *side)
{
    if (channels % groups == 0)
        return THNN_OK;
    return FAIL(VALUE, "groups is %" PRId64 ", expected a divisor of the %" PRId64 " %s planes",
                groups, channels, side);
}

thnn_status plan_layer(call *c, layer *l, const conv_spec *spec, thnn_in input, thnn_in weight,
                       thnn_in gradOutput)
{
    conv_geometry *g = &l->geometry;
    if (weight)
        TRY(check_weight_rank(c, spec, weight));
    TRY(plan_geometry(c, g, spec, input, weight));
    TRY(check_rank(c, gradOutput, input->rank, input->rank));

    l->groups = spec->form >= WEIGHT_PER_ROW ? g->channels : 1;
    if (spec->groups.name) {
        l->groups = spec->groups.value;
        TRY(check_range(c, spec->groups.name, l->groups, 1, g->channels));
        TRY(check_divides(c, l->groups, g->channels, "input"));
    }
    if (weight)
        TRY(plan_weight(c, l, weight));
    else
        l->outputs = gradOutput->size[channel_axis_of(g)];
    TRY(check_divides(c, l->groups, l->outputs, "output"));
    TRY(check_stated(c, spec->outputs, l->outputs));

    l->output = output_shape(g, l->outputs);
    TRY(check_limits(c, "output", l->output.rank, l->output.size));
    l->bias = spec->form == WEIGHT_DEPTHWISE ? *SHAPE(l->outputs / l->groups, l->groups)
                                             : *SHAPE(l->outputs);
    CHECK_SHAPE(gradOutput, &l->output);
    return THNN_OK;
}

convolution convolution_of(const layer *l, thnn_in weight)
{
    const conv_geometry *g = &l->geometry;
    const conv_spec *spec = g->spec;
    const int64_t inputs = g->channels / l->groups, outputs = l->outputs / l->groups;
    const int64_t *stride = weight->stride;
    convolution conv = {
        .batch = g->batch,
        .groups = l->groups,
        .inputs = spec->transposed ? outputs : inputs,
        .outputs = spec->transposed ? inputs : outputs,
    };
    memcpy(conv.axis, g->axis, sizeof conv.axis);
    filters *w = &conv.w;
    w->data = weight->data;
    w->output = stride[0];
    w->group = spec->form == WEIGHT_DEPTHWISE ? stride[1] : conv.outputs * stride[0];
    if (weight->rank > 2) {
        w->input = stride[1];
        for (int i = SPATIAL_AXES - spec->rank; i < SPATIAL_AXES; i++)
            w->axis[i] = stride[weight->rank - SPATIAL_AXES + i];
    } else if (spec->form == WEIGHT_TIME_MAJOR) {
        w->input = stride[1];
        w->axis[AXIS_W] = inputs * stride[1];
    } else if (spec->form == WEIGHT_MAY_BE_FLAT) {
        w->input = stride[1];
        for (int i = AXIS_W; i >= 0; w->input *= g->axis[i--].kernel)
            w->axis[i] = w->input;
    }
    return conv;
}

void set_bias(convolution *conv, const layer *l, thnn_in bias)
{
    if (!bias)
        return;
    conv->bias.data = bias->data;
    conv->bias.channel = bias->stride[0];
    conv->bias.group = bias->rank == 2 ? bias->stride[1] : l->outputs / l->groups * bias->stride[0];
}

/* The bias with its elements in the order of the output planes. */
static thnn_tensor in_plane_order(thnn_in bias)
{
    thnn_tensor ordered = *bias;
    view_swap_axes(&ordered, 0, bias->rank - 1);
    return ordered;
}

thnn_status layer_forward(call *c, const conv_spec *spec, thnn_in input, thnn_out output,
                          thnn_in weight, thnn_in bias)
{
    layer l;
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(bias, spec->needs_bias ? 0 : OPTIONAL);
    TRY(plan_layer(c, &l, spec, input, weight, NULL));
    CHECK_SHAPE(bias, &l.bias);
    WRITES(output, &l.output, ANY_STRIDES);
    TRY(call_start(c));

    convolution conv = convolution_of(&l, weight);
    set_bias(&conv, &l, bias);
    const conv_geometry *g = &l.geometry;
    return call_finish(
        c, run_pass(c, PASS_OUTPUT, g, conv, images_of(g, input), images_of(g, output), 1));
}

thnn_status layer_backward_data(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                thnn_out gradInput, thnn_in weight)
{
    layer l;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    TRY(plan_layer(c, &l, spec, input, weight, gradOutput));
    WRITES(gradInput, input, ANY_STRIDES);
    TRY(call_start(c));
    const conv_geometry *g = &l.geometry;
    return call_finish(c, run_pass(c, PASS_GRAD_INPUT, g, convolution_of(&l, weight),
                                   images_of(g, gradInput), images_of(g, gradOutput), 1));
}

/* One weight for all taps gets the sum of the gradients that separate weights would get. */
static thnn_status accumulate_per_plane(call *c, const layer *l, images input, images gradOutput,
                                        thnn_inout gradWeight, double scale)
{
    const conv_geometry *g = &l->geometry;
    const int64_t size[] = {g->channels, 1, g->axis[AXIS_H].kernel, g->axis[AXIS_W].kernel};
    SCRATCH_SCOPE;
    char *memory;
    const int64_t bytes = g->channels * tap_count(g) * element_bytes(c->dtype);
    TAKE_SCRATCH(memory, bytes);
    memset(memory, 0, (size_t)bytes);
    const thnn_tensor taps = thnn_dense(memory, c->dtype, LENGTH(size), size);
    TRY(run_pass(c, PASS_GRAD_WEIGHT, g, convolution_of(l, &taps), input, gradOutput, 1));
    DISPATCH(map_sum_channels, c->dtype)(gradWeight, EXPRESSION(identity, {&taps}), 0, scale);
    return THNN_OK;
}

thnn_status layer_backward_weight(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                  thnn_inout gradWeight, thnn_inout gradBias, double scale)
{
    layer l;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    UPDATES(gradWeight, spec->bias_alone ? OPTIONAL : 0);
    UPDATES(gradBias, spec->needs_bias ? 0 : OPTIONAL);
    TRY(plan_layer(c, &l, spec, input, gradWeight, gradOutput));
    CHECK_SHAPE(gradBias, &l.bias);
    TRY(call_start(c));

    const conv_geometry *g = &l.geometry;
    const images x = images_of(g, input), dy = images_of(g, gradOutput);
    thnn_status status = THNN_OK;
    if (gradWeight && g->batch > 0)
        status =
            spec->form == WEIGHT_PER_PLANE
                ? accumulate_per_plane(c, &l, x, dy, gradWeight, scale)
                : run_pass(c, PASS_GRAD_WEIGHT, g, convolution_of(&l, gradWeight), x, dy, scale);
    if (gradBias && status == THNN_OK) {
        const thnn_tensor sums = in_plane_order(gradBias);
        DISPATCH(map_sum_channels, c->dtype)(&sums, EXPRESSION(identity, {gradOutput}),
                                             channel_axis_of(g), scale);
    }
    return call_finish(c, status);
}
