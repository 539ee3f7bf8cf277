#include "routines/convolution/geometry.h"

static thnn_status read_setting(call *c, setting given, int64_t lowest, int64_t *value)
{
    *value = given.name ? given.value : lowest;
    return given.name ? check_range(c, given.name, given.value, lowest, THNN_MAX_SETTING) : THNN_OK;
}

thnn_status check_stated(call *c, setting stated, int64_t actual)
{
    return stated.name ? check_range(c, stated.name, stated.value, actual, actual) : THNN_OK;
}

int channel_axis_of(const conv_geometry *g)
{
    return g->batched + (g->spec->channels_last ? g->spec->rank : 0);
}

/* The axis of a tensor that is spatial axis `axis` of the engine. */
static int tensor_axis(const conv_geometry *g, int axis)
{
    return g->batched + !g->spec->channels_last + axis - (SPATIAL_AXES - g->spec->rank);
}

static thnn_status plan_axis(call *c, conv_geometry *g, int i, thnn_in input, thnn_in weight)
{
    const conv_spec *spec = g->spec;
    conv_axis *axis = &g->axis[i];
    TRY(read_setting(c, spec->kernel[i], 1, &axis->kernel));
    TRY(read_setting(c, spec->stride[i], 1, &axis->stride));
    TRY(read_setting(c, spec->pad[i], 0, &axis->pad));
    TRY(read_setting(c, spec->dilation[i], 1, &axis->dilation));
    if (!spec->kernel[i].name)
        axis->kernel = weight->size[weight->rank - SPATIAL_AXES + i];

    const int64_t length = input->size[tensor_axis(g, i)];
    const int64_t reach = capped_product(axis->kernel - 1, axis->dilation) + 1;
    if (spec->sized) {
        const int64_t result = spec->sized->size[tensor_axis(g, i)];
        axis->in = spec->transposed ? result : length;
        axis->out = spec->transposed ? length : result;
        TRY(check_range(c, "the span of the kernel", reach, 1, THNN_MAX_SETTING));
        return check_range(c, "a length of output", result, 1, THNN_MAX_SETTING);
    }
    if (!spec->transposed) {
        axis->in = length;
        axis->out = window_count(length, reach, axis->stride, axis->pad, false);
        if (axis->out < 1)
            return FAIL(VALUE,
                        "%s has shape %s, but on axis %d the kernel spans %" PRId64
                        " with padding %" PRId64,
                        name_of(input), SHAPE_TEXT(input), tensor_axis(g, i), reach, axis->pad);
        return THNN_OK;
    }

    const setting adj = spec->adj[i];
    if (adj.name)
        TRY(check_range(c, adj.name, adj.value, 0, max64(axis->stride, axis->dilation) - 1));
    axis->out = length;
    axis->in = capped_product(length - 1, axis->stride) + reach + adj.value - 2 * axis->pad;
    if (axis->in < 1)
        return FAIL(VALUE, "%s is %" PRId64 ", which leaves no output for %s of shape %s",
                    spec->pad[i].name, axis->pad, name_of(input), SHAPE_TEXT(input));
    return THNN_OK;
}

thnn_status plan_geometry(call *c, conv_geometry *g, const conv_spec *spec, thnn_in input,
                          thnn_in weight)
{
    TRY(check_rank(c, input, spec->rank + 1, spec->rank + 2));
    g->spec = spec;
    g->batched = input->rank == spec->rank + 2;
    TRY(check_filled(c, input, g->batched));
    g->batch = g->batched ? input->size[0] : 1;
    g->channels = input->size[channel_axis_of(g)];
    TRY(check_stated(c, spec->inputs, g->channels));
    for (int i = 0; i < SPATIAL_AXES; i++) {
        g->axis[i] = UNIT_AXIS;
        if (i >= SPATIAL_AXES - spec->rank)
            TRY(plan_axis(c, g, i, input, weight));
        TRY(check_stated(c, spec->in[i], g->axis[i].in));
        TRY(check_stated(c, spec->out[i], g->axis[i].out));
    }
    return THNN_OK;
}

shape output_shape(const conv_geometry *g, int64_t channels)
{
    shape out;
    out.rank = g->batched + 1 + g->spec->rank;
    out.size[0] = g->batch;
    out.size[channel_axis_of(g)] = channels;
    for (int i = SPATIAL_AXES - g->spec->rank; i < SPATIAL_AXES; i++)
        out.size[tensor_axis(g, i)] = g->spec->transposed ? g->axis[i].in : g->axis[i].out;
    return out;
}

images images_of(const conv_geometry *g, thnn_in t)
{
    images view = {t->data, g->batched ? t->stride[0] : 0, t->stride[channel_axis_of(g)], {0}};
    for (int i = SPATIAL_AXES - g->spec->rank; i < SPATIAL_AXES; i++)
        view.axis[i] = t->stride[tensor_axis(g, i)];
    return view;
}

thnn_status run_pass(const call *c, conv_pass pass, const conv_geometry *g, convolution conv,
                     images input, images output, double scale)
{
    const bool transposed = g->spec->transposed;
    conv.batch = g->batch;
    memcpy(conv.axis, g->axis, sizeof conv.axis);
    conv.x = transposed ? output : input;
    conv.y = transposed ? input : output;
    if (transposed && pass != PASS_GRAD_WEIGHT)
        pass = pass == PASS_OUTPUT ? PASS_GRAD_INPUT : PASS_OUTPUT;
    return DISPATCH(convolve, c->dtype)(&conv, pass, scale);
}
