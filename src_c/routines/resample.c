/* Padding and upsampling, which differ only in the rule that they give to one engine. */
#include "kernels/resample/resample.h"

#include "core/check.h"
#include "routines/steps.h"
#include "thnn/padding.h"
#include "thnn/resampling.h"

typedef struct {
    resample_rule rule;
    int rank;
    int64_t settings[6]; /* in the routine's order */
} resample_spec;

#define SPEC(rule, rank, ...) (&(const resample_spec){rule, rank, {__VA_ARGS__}})

/* By the engine's axes. */
static const char *const PAD_NAMES[][2] = {
    {"pad_front", "pad_back"}, {"pad_top", "pad_bottom"}, {"pad_left", "pad_right"}};
static const char *const INPUT_SIZE_NAMES[] = {"isizeT", "isizeH", "isizeW"};
static const char *const OUTPUT_SIZE_NAMES[] = {"osizeT", "osizeH", "osizeW"};

static thnn_status plan_padding(call *c, const resample_spec *spec, int axis, resample_axis *a)
{
    const int64_t *pad = &spec->settings[2 * (2 - axis)];
    const int64_t most = spec->rule == RESAMPLE_REFLECT ? a->in - 1 : THNN_MAX_SETTING;
    for (int end = 0; end < 2; end++)
        TRY(check_range(c, PAD_NAMES[axis][end], pad[end], -THNN_MAX_SETTING, most));
    a->before = pad[0];
    a->out = pad[0] + a->in + pad[1];
    if (a->out < 1)
        return FAIL(VALUE,
                    "%s is %" PRId64 " and %s is %" PRId64
                    ", which leave nothing of an axis of length %" PRId64,
                    PAD_NAMES[axis][0], pad[0], PAD_NAMES[axis][1], pad[1], a->in);
    return THNN_OK;
}

/* Checks the settings of an axis whose input length is set, and fills in the rest of it. */
static thnn_status plan_axis(call *c, const resample_spec *spec, int axis, resample_axis *a)
{
    switch (spec->rule) {
    case RESAMPLE_NEAREST:
        TRY(check_range(c, "scale_factor", spec->settings[0], 1, THNN_MAX_SETTING));
        a->out = capped_product(a->in, spec->settings[0]);
        return THNN_OK;
    case RESAMPLE_LINEAR:
    case RESAMPLE_CENTRED:
        /* The engine multiplies the two lengths. */
        TRY(check_range(c, "the length of an axis of input", a->in, 1, THNN_MAX_SETTING));
        a->out = spec->settings[axis - (3 - spec->rank)];
        return check_range(c, OUTPUT_SIZE_NAMES[axis], a->out, 1, THNN_MAX_SETTING);
    default:
        return plan_padding(c, spec, axis, a);
    }
}

/* Turns the input's shape into the output's. */
static thnn_status plan(call *c, const resample_spec *spec, shape *sizes, resampling *map)
{
    map->rule = spec->rule;
    map->planes = 1;
    for (int axis = 0; axis < sizes->rank - spec->rank; axis++)
        map->planes = capped_product(map->planes, sizes->size[axis]);
    for (int axis = 0; axis < 3; axis++) {
        resample_axis *a = &map->axis[axis];
        *a = (resample_axis){.in = 1, .out = 1};
        if (axis >= 3 - spec->rank) {
            int64_t *length = &sizes->size[sizes->rank - 3 + axis];
            a->in = *length;
            TRY(plan_axis(c, spec, axis, a));
            *length = a->out;
        }
    }
    return THNN_OK;
}

static thnn_status check_input(call *c, const resample_spec *spec, thnn_in input)
{
    const int batched = spec->rank + 2;
    TRY(check_rank(c, input, batched - (spec->rule < RESAMPLE_LINEAR), batched));
    return check_filled(c, input, input->rank == batched);
}

static thnn_status run(call *c, const resample_spec *spec, resampling *map, thnn_in source,
                       thnn_out target)
{
    map->inner = call_choose_order(c, source->rank - spec->rank - 1);
    map->planes /= map->inner;
    TRY(call_start(c));
    return call_finish(c, DISPATCH(resample, c->dtype)(map, source->data, target->data));
}

static thnn_status forward(call *c, const resample_spec *spec, thnn_in input, thnn_out output)
{
    READS(input, IMAGES);
    TRY(check_input(c, spec, input));
    resampling map = {.transposed = false};
    shape sizes = shape_of(input);
    TRY(plan(c, spec, &sizes, &map));
    WRITES(output, &sizes, IMAGES);
    return run(c, spec, &map, input, output);
}

static thnn_status pull_back(call *c, const resample_spec *spec, const shape *input_sizes,
                             thnn_in gradOutput, thnn_out gradInput)
{
    READS(gradOutput, IMAGES);
    resampling map = {.transposed = true};
    shape sizes = *input_sizes;
    TRY(plan(c, spec, &sizes, &map));
    CHECK_SHAPE(gradOutput, &sizes);
    WRITES(gradInput, input_sizes, IMAGES);
    return run(c, spec, &map, gradOutput, gradInput);
}

static thnn_status backward(call *c, const resample_spec *spec, thnn_in input, thnn_in gradOutput,
                            thnn_out gradInput)
{
    READS(input, ANY_STRIDES);
    TRY(check_input(c, spec, input));
    const shape input_sizes = shape_of(input);
    return pull_back(c, spec, &input_sizes, gradOutput, gradInput);
}

/* These routines are told the input's shape by settings. */
static thnn_status linear_backward(call *c, const resample_spec *spec, const shape *stated,
                                   thnn_in gradOutput, thnn_out gradInput)
{
    TRY(check_range(c, "isizeB", stated->size[0], 0, THNN_MAX_ELEMENTS));
    TRY(check_range(c, "isizeC", stated->size[1], 1, THNN_MAX_ELEMENTS));
    for (int axis = 3 - spec->rank; axis < 3; axis++)
        TRY(check_range(c, INPUT_SIZE_NAMES[axis], stated->size[stated->rank - 3 + axis], 1,
                        THNN_MAX_SETTING));
    return pull_back(c, spec, stated, gradOutput, gradInput);
}

thnn_status thnn_TemporalReflectionPadding_updateOutput(thnn_in input, thnn_out output,
                                                        int64_t pad_left, int64_t pad_right)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_REFLECT, 1, pad_left, pad_right), input, output);
}

thnn_status thnn_TemporalReflectionPadding_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                           thnn_out gradInput, int64_t pad_left,
                                                           int64_t pad_right)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_REFLECT, 1, pad_left, pad_right), input, gradOutput,
                    gradInput);
}

thnn_status thnn_SpatialReflectionPadding_updateOutput(thnn_in input, thnn_out output,
                                                       int64_t pad_left, int64_t pad_right,
                                                       int64_t pad_top, int64_t pad_bottom)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_REFLECT, 2, pad_left, pad_right, pad_top, pad_bottom), input,
                   output);
}

thnn_status thnn_SpatialReflectionPadding_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                          thnn_out gradInput, int64_t pad_left,
                                                          int64_t pad_right, int64_t pad_top,
                                                          int64_t pad_bottom)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_REFLECT, 2, pad_left, pad_right, pad_top, pad_bottom), input,
                    gradOutput, gradInput);
}

thnn_status thnn_TemporalReplicationPadding_updateOutput(thnn_in input, thnn_out output,
                                                         int64_t pad_left, int64_t pad_right)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_REPLICATE, 1, pad_left, pad_right), input, output);
}

thnn_status thnn_TemporalReplicationPadding_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                            thnn_out gradInput, int64_t pad_left,
                                                            int64_t pad_right)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_REPLICATE, 1, pad_left, pad_right), input, gradOutput,
                    gradInput);
}

thnn_status thnn_SpatialReplicationPadding_updateOutput(thnn_in input, thnn_out output,
                                                        int64_t pad_left, int64_t pad_right,
                                                        int64_t pad_top, int64_t pad_bottom)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_REPLICATE, 2, pad_left, pad_right, pad_top, pad_bottom), input,
                   output);
}

thnn_status thnn_SpatialReplicationPadding_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                           thnn_out gradInput, int64_t pad_left,
                                                           int64_t pad_right, int64_t pad_top,
                                                           int64_t pad_bottom)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_REPLICATE, 2, pad_left, pad_right, pad_top, pad_bottom), input,
                    gradOutput, gradInput);
}

thnn_status thnn_VolumetricReplicationPadding_updateOutput(thnn_in input, thnn_out output,
                                                           int64_t pad_left, int64_t pad_right,
                                                           int64_t pad_top, int64_t pad_bottom,
                                                           int64_t pad_front, int64_t pad_back)
{
    CALL(c);
    return forward(
        c,
        SPEC(RESAMPLE_REPLICATE, 3, pad_left, pad_right, pad_top, pad_bottom, pad_front, pad_back),
        input, output);
}

thnn_status thnn_VolumetricReplicationPadding_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                              thnn_out gradInput, int64_t pad_left,
                                                              int64_t pad_right, int64_t pad_top,
                                                              int64_t pad_bottom, int64_t pad_front,
                                                              int64_t pad_back)
{
    CALL(c);
    return backward(
        c,
        SPEC(RESAMPLE_REPLICATE, 3, pad_left, pad_right, pad_top, pad_bottom, pad_front, pad_back),
        input, gradOutput, gradInput);
}

thnn_status thnn_TemporalUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                        int64_t scale_factor)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_NEAREST, 1, scale_factor), input, output);
}

thnn_status thnn_TemporalUpSamplingNearest_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                           thnn_out gradInput, int64_t scale_factor)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_NEAREST, 1, scale_factor), input, gradOutput, gradInput);
}

thnn_status thnn_SpatialUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                       int64_t scale_factor)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_NEAREST, 2, scale_factor), input, output);
}

thnn_status thnn_SpatialUpSamplingNearest_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                          thnn_out gradInput, int64_t scale_factor)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_NEAREST, 2, scale_factor), input, gradOutput, gradInput);
}

thnn_status thnn_VolumetricUpSamplingNearest_updateOutput(thnn_in input, thnn_out output,
                                                          int64_t scale_factor)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_NEAREST, 3, scale_factor), input, output);
}

thnn_status thnn_VolumetricUpSamplingNearest_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                             thnn_out gradInput,
                                                             int64_t scale_factor)
{
    CALL(c);
    return backward(c, SPEC(RESAMPLE_NEAREST, 3, scale_factor), input, gradOutput, gradInput);
}

thnn_status thnn_TemporalUpSamplingLinear_updateOutput(thnn_in input, thnn_out output,
                                                       int64_t osizeW)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_LINEAR, 1, osizeW), input, output);
}

thnn_status thnn_TemporalUpSamplingLinear_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                          int64_t isizeB, int64_t isizeC,
                                                          int64_t isizeW, int64_t osizeW)
{
    CALL(c);
    return linear_backward(c, SPEC(RESAMPLE_LINEAR, 1, osizeW), SHAPE(isizeB, isizeC, isizeW),
                           gradOutput, gradInput);
}

thnn_status thnn_SpatialUpSamplingBilinear_updateOutput(thnn_in input, thnn_out output,
                                                        int64_t osizeH, int64_t osizeW)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_LINEAR, 2, osizeH, osizeW), input, output);
}

thnn_status thnn_SpatialUpSamplingBilinear_updateGradInput(thnn_in gradOutput, thnn_out gradInput,
                                                           int64_t isizeB, int64_t isizeC,
                                                           int64_t isizeH, int64_t isizeW,
                                                           int64_t osizeH, int64_t osizeW)
{
    CALL(c);
    return linear_backward(c, SPEC(RESAMPLE_LINEAR, 2, osizeH, osizeW),
                           SHAPE(isizeB, isizeC, isizeH, isizeW), gradOutput, gradInput);
}

thnn_status thnn_VolumetricUpSamplingTrilinear_updateOutput(thnn_in input, thnn_out output,
                                                            int64_t osizeT, int64_t osizeH,
                                                            int64_t osizeW)
{
    CALL(c);
    return forward(c, SPEC(RESAMPLE_LINEAR, 3, osizeT, osizeH, osizeW), input, output);
}

thnn_status thnn_VolumetricUpSamplingTrilinear_updateGradInput(
    thnn_in gradOutput, thnn_out gradInput, int64_t isizeB, int64_t isizeC, int64_t isizeT,
    int64_t isizeH, int64_t isizeW, int64_t osizeT, int64_t osizeH, int64_t osizeW)
{
    CALL(c);
    return linear_backward(c, SPEC(RESAMPLE_LINEAR, 3, osizeT, osizeH, osizeW),
                           SHAPE(isizeB, isizeC, isizeT, isizeH, isizeW), gradOutput, gradInput);
}

static thnn_status describe_resize(call *c, resample_spec *spec, thnn_per_axis size)
{
    TRY(check_range(c, "the length of size", size.count, 1, 3));
    *spec = (resample_spec){RESAMPLE_CENTRED, size.count, {0}};
    memcpy(spec->settings, size.value, (size_t)size.count * sizeof *size.value);
    return THNN_OK;
}

thnn_status thnn_private_Resize_updateOutput(thnn_in input, thnn_out output, thnn_per_axis size)
{
    CALL(c);
    resample_spec spec;
    TRY(describe_resize(c, &spec, size));
    return forward(c, &spec, input, output);
}

thnn_status thnn_private_Resize_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                thnn_out gradInput, thnn_per_axis size)
{
    CALL(c);
    resample_spec spec;
    TRY(describe_resize(c, &spec, size));
    return backward(c, &spec, input, gradOutput, gradInput);
}
