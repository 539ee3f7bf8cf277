/* Convolutions whose planes are connected by a table. Each link is a convolution of one plane. */
#include "thnn/convolution.h"

#include <math.h>

#include "kernels/map.h"
#include "routines/convolution/geometry.h"

typedef struct {
    conv_geometry geometry;
    shape output;
    thnn_in table;
} connections;

/* End 0 of a link is its input plane, and end 1 its output plane. */
static double link_end(thnn_in table, int64_t link, int end)
{
    const int64_t at = link * table->stride[0] + end * table->stride[1];
    return table->dtype == THNN_FLOAT32 ? ((const float *)table->data)[at]
                                        : ((const double *)table->data)[at];
}

static thnn_status plan_connections(call *c, connections *m, const conv_spec *spec, thnn_in input,
                                    thnn_in weight, thnn_in connTable)
{
    READS(connTable, ANY_STRIDES);
    TRY(check_rank(c, weight, 3, 3));
    TRY(check_filled(c, weight, 1));
    CHECK_SHAPE(connTable, SHAPE(weight->size[0], 2));
    TRY(plan_geometry(c, &m->geometry, spec, input, weight));
    TRY(check_range(c, spec->outputs.name, spec->outputs.value, 1, THNN_MAX_SETTING));
    m->output = output_shape(&m->geometry, spec->outputs.value);
    m->table = connTable;

    const int64_t planes[] = {spec->inputs.value, spec->outputs.value};
    for (int64_t link = 0; link < weight->size[0]; link++)
        for (int end = 0; end < 2; end++) {
            const double plane = link_end(connTable, link, end);
            if (!(plane >= 0 && plane < (double)planes[end] && plane == floor(plane)))
                return FAIL(INDEX,
                            "connTable[%" PRId64 ", %d] is %g, expected a plane from 0 to %" PRId64,
                            link, end, plane, planes[end] - 1);
        }
    return THNN_OK;
}

static void *advanced(void *data, int64_t elements, thnn_dtype dtype)
{
    return (char *)data + elements * element_bytes(dtype);
}

/* Adds every link's share to the result of the pass. */
static thnn_status run_links(call *c, conv_pass pass, const connections *m, thnn_in input,
                             thnn_in output, thnn_in weight, double scale)
{
    const conv_geometry *g = &m->geometry;
    convolution conv = {.groups = 1, .inputs = 1, .outputs = 1, .accumulate = true};
    conv.w.axis[AXIS_H] = weight->stride[1];
    conv.w.axis[AXIS_W] = weight->stride[2];
    for (int64_t link = 0; g->batch > 0 && link < weight->size[0]; link++) {
        images ends[] = {images_of(g, input), images_of(g, output)};
        for (int end = 0; end < 2; end++) {
            const int64_t plane = (int64_t)link_end(m->table, link, end);
            ends[end].data = advanced(ends[end].data, plane * ends[end].channel, c->dtype);
        }
        conv.w.data = advanced(weight->data, link * weight->stride[0], c->dtype);
        TRY(run_pass(c, pass, g, conv, ends[0], ends[1], scale));
    }
    return THNN_OK;
}

static thnn_status forward(call *c, const conv_spec *spec, thnn_in input, thnn_out output,
                           thnn_in weight, thnn_in bias, thnn_in connTable)
{
    connections m;
    READS(input, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    READS(bias, ANY_STRIDES);
    TRY(plan_connections(c, &m, spec, input, weight, connTable));
    CHECK_SHAPE(bias, SHAPE(spec->outputs.value));
    WRITES(output, &m.output, ANY_STRIDES);
    TRY(call_start(c));

    thnn_tensor spread = *output;
    spread.data = bias->data;
    for (int axis = 0; axis < spread.rank; axis++)
        spread.stride[axis] = axis == channel_axis_of(&m.geometry) ? bias->stride[0] : 0;
    DISPATCH(map, c->dtype)(output, EXPRESSION(identity, {&spread}));
    return call_finish(c, run_links(c, PASS_OUTPUT, &m, input, output, weight, 1));
}

static thnn_status backward_data(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                 thnn_out gradInput, thnn_in weight, thnn_in connTable)
{
    connections m;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    READS(weight, ANY_STRIDES);
    TRY(plan_connections(c, &m, spec, input, weight, connTable));
    CHECK_SHAPE(gradOutput, &m.output);
    WRITES(gradInput, input, ANY_STRIDES);
    TRY(call_start(c));
    DISPATCH(map, c->dtype)(gradInput, EXPRESSION(constant, .settings = {0}));
    return call_finish(c, run_links(c, PASS_GRAD_INPUT, &m, gradInput, gradOutput, weight, 1));
}

static thnn_status backward_weight(call *c, const conv_spec *spec, thnn_in input,
                                   thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
                                   thnn_in connTable, double scale)
{
    connections m;
    READS(input, ANY_STRIDES);
    READS(gradOutput, ANY_STRIDES);
    UPDATES(gradWeight, ANY_STRIDES);
    UPDATES(gradBias, ANY_STRIDES);
    TRY(plan_connections(c, &m, spec, input, gradWeight, connTable));
    CHECK_SHAPE(gradOutput, &m.output);
    CHECK_SHAPE(gradBias, SHAPE(spec->outputs.value));
    TRY(call_start(c));
    const thnn_status status =
        run_links(c, PASS_GRAD_WEIGHT, &m, input, gradOutput, gradWeight, scale);
    if (status == THNN_OK)
        DISPATCH(map_sum_channels, c->dtype)(gradBias, EXPRESSION(identity, {gradOutput}),
                                             channel_axis_of(&m.geometry), scale);
    return call_finish(c, status);
}

#define MAP_SPEC(full) \
    CONV_SPEC(2, .stride = HW(d), .inputs = NAMED(nInputPlane), .outputs = NAMED(nOutputPlane), \
              .transposed = full)

thnn_status thnn_SpatialConvolutionMap_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                    thnn_in bias, thnn_in connTable,
                                                    int64_t nInputPlane, int64_t nOutputPlane,
                                                    int64_t dW, int64_t dH)
{
    CALL(c);
    return forward(c, MAP_SPEC(false), input, output, weight, bias, connTable);
}

thnn_status thnn_SpatialConvolutionMap_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                       thnn_out gradInput, thnn_in weight,
                                                       thnn_unused bias, thnn_in connTable,
                                                       int64_t nInputPlane, int64_t nOutputPlane,
                                                       int64_t dW, int64_t dH)
{
    CALL(c);
    return backward_data(c, MAP_SPEC(false), input, gradOutput, gradInput, weight, connTable);
}

thnn_status thnn_SpatialConvolutionMap_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                         thnn_inout gradWeight, thnn_inout gradBias,
                                                         thnn_in connTable, int64_t nInputPlane,
                                                         int64_t nOutputPlane, int64_t dW,
                                                         int64_t dH, double scale)
{
    CALL(c);
    return backward_weight(c, MAP_SPEC(false), input, gradOutput, gradWeight, gradBias, connTable,
                           scale);
}

thnn_status thnn_SpatialFullConvolutionMap_updateOutput(thnn_in input, thnn_out output,
                                                        thnn_in weight, thnn_in bias,
                                                        thnn_in connTable, int64_t nInputPlane,
                                                        int64_t nOutputPlane, int64_t dW,
                                                        int64_t dH)
{
    CALL(c);
    return forward(c, MAP_SPEC(true), input, output, weight, bias, connTable);
}

thnn_status thnn_SpatialFullConvolutionMap_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused bias,
    thnn_in connTable, int64_t nInputPlane, int64_t nOutputPlane, int64_t dW, int64_t dH)
{
    CALL(c);
    return backward_data(c, MAP_SPEC(true), input, gradOutput, gradInput, weight, connTable);
}

thnn_status thnn_SpatialFullConvolutionMap_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                             thnn_inout gradWeight,
                                                             thnn_inout gradBias, thnn_in connTable,
                                                             int64_t nInputPlane,
                                                             int64_t nOutputPlane, int64_t dW,
                                                             int64_t dH, double scale)
{
    CALL(c);
    return backward_weight(c, MAP_SPEC(true), input, gradOutput, gradWeight, gradBias, connTable,
                           scale);
}
