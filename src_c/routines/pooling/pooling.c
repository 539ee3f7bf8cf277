#include "thnn/pooling.h"

#include <math.h>

#include "routines/pooling/passes.h"
#include "thnn/inference.h"

/* These gather a routine's arguments with their names, which errors quote. `axis` is T, H or W,
 * and `p` is how the routine's paddings begin. */
#define WINDOW(axis, p) .kernel = NAMED(k##axis), .stride = NAMED(d##axis), .pad = NAMED(p##axis)
#define SLIDING(axis, p) {WINDOW(axis, p)}
#define DILATED(axis, p) {WINDOW(axis, p), .dilation = NAMED(dilation##axis)}
#define UNPOOLED(axis, p) {.size = NAMED(o##axis), .stride = NAMED(d##axis), .pad = NAMED(p##axis)}
#define SIZED(count) {.size = NAMED(count)}
#define SPREAD(count, taps) {.size = NAMED(count), .kernel = NAMED(taps)}

#define SETTINGS(axis_count, ...) (&(pool_settings){.rank = axis_count, __VA_ARGS__})
#define TEMPORAL \
    SETTINGS(1, .format = INDEX_ROW, .axes = {{.kernel = NAMED(kW), .stride = NAMED(dW)}})
#define SPATIAL(AXIS, p, ...) SETTINGS(2, .axes = {AXIS(H, p), AXIS(W, p)}, __VA_ARGS__)
#define VOLUMETRIC(AXIS, p, ...) \
    SETTINGS(3, .axes = {AXIS(T, p), AXIS(H, p), AXIS(W, p)}, __VA_ARGS__)
#define FRACTIONAL(rank, ...) SETTINGS(rank, .placement = WINDOWS_FRACTIONAL, .axes = {__VA_ARGS__})
#define ADAPTIVE(rank, ...) SETTINGS(rank, .placement = WINDOWS_ADAPTIVE, .axes = {__VA_ARGS__})
#define ADAPTIVE_LIKE_GRADIENT(rank) SETTINGS(rank, .placement = WINDOWS_ADAPTIVE)

thnn_status thnn_TemporalMaxPooling_updateOutput(thnn_in input, thnn_out output, thnn_out indices,
                                                 int64_t kW, int64_t dW)
{
    CALL(c);
    return max_forward(c, TEMPORAL, input, output, indices, NULL);
}

thnn_status thnn_TemporalMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                    thnn_out gradInput, thnn_in indices, int64_t kW,
                                                    int64_t dW)
{
    CALL(c);
    return max_backward(c, TEMPORAL, input, gradOutput, gradInput, indices);
}

thnn_status thnn_SpatialMaxPooling_updateOutput(thnn_in input, thnn_out output, thnn_out indices,
                                                int64_t kW, int64_t kH, int64_t dW, int64_t dH,
                                                int64_t padW, int64_t padH, bool ceil_mode)
{
    CALL(c);
    return max_forward(c, SPATIAL(SLIDING, pad, .ceil_mode = ceil_mode), input, output, indices,
                       NULL);
}

thnn_status thnn_SpatialMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                   thnn_out gradInput, thnn_in indices, int64_t kW,
                                                   int64_t kH, int64_t dW, int64_t dH, int64_t padW,
                                                   int64_t padH, bool ceil_mode)
{
    CALL(c);
    return max_backward(c, SPATIAL(SLIDING, pad, .ceil_mode = ceil_mode), input, gradOutput,
                        gradInput, indices);
}

thnn_status thnn_ChannelsLastMaxPooling_updateOutput(thnn_in input, thnn_out output, int64_t kW,
                                                     int64_t kH, int64_t dW, int64_t dH,
                                                     int64_t padW, int64_t padH, bool ceil_mode)
{
    CALL(c);
    return max_pixels_forward(c, SPATIAL(SLIDING, pad, .ceil_mode = ceil_mode, .pixel_axes = 1),
                              input, output);
}

thnn_status thnn_SpatialDilatedMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                       thnn_out indices, int64_t kW, int64_t kH,
                                                       int64_t dW, int64_t dH, int64_t padW,
                                                       int64_t padH, int64_t dilationW,
                                                       int64_t dilationH, bool ceil_mode)
{
    CALL(c);
    return max_forward(c, SPATIAL(DILATED, pad, .ceil_mode = ceil_mode), input, output, indices,
                       NULL);
}

thnn_status thnn_SpatialDilatedMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                          thnn_out gradInput, thnn_in indices,
                                                          int64_t kW, int64_t kH, int64_t dW,
                                                          int64_t dH, int64_t padW, int64_t padH,
                                                          int64_t dilationW, int64_t dilationH,
                                                          bool ceil_mode)
{
    CALL(c);
    return max_backward(c, SPATIAL(DILATED, pad, .ceil_mode = ceil_mode), input, gradOutput,
                        gradInput, indices);
}

thnn_status thnn_VolumetricMaxPooling_updateOutput(thnn_in input, thnn_out output, thnn_out indices,
                                                   int64_t kT, int64_t kW, int64_t kH, int64_t dT,
                                                   int64_t dW, int64_t dH, int64_t pT, int64_t pW,
                                                   int64_t pH, bool ceilMode)
{
    CALL(c);
    return max_forward(c, VOLUMETRIC(SLIDING, p, .ceil_mode = ceilMode, .format = INDEX_PACKED),
                       input, output, indices, NULL);
}

thnn_status thnn_VolumetricMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                      thnn_out gradInput, thnn_in indices,
                                                      int64_t kT, int64_t kW, int64_t kH,
                                                      int64_t dT, int64_t dW, int64_t dH,
                                                      int64_t pT, int64_t pW, int64_t pH,
                                                      bool ceilMode)
{
    CALL(c);
    return max_backward(c, VOLUMETRIC(SLIDING, p, .ceil_mode = ceilMode, .format = INDEX_PACKED),
                        input, gradOutput, gradInput, indices);
}

thnn_status thnn_VolumetricDilatedMaxPooling_updateOutput(
    thnn_in input, thnn_out output, thnn_out indices, int64_t kT, int64_t kW, int64_t kH,
    int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH, int64_t dilationT,
    int64_t dilationW, int64_t dilationH, bool ceilMode)
{
    CALL(c);
    return max_forward(c, VOLUMETRIC(DILATED, p, .ceil_mode = ceilMode, .format = INDEX_PACKED),
                       input, output, indices, NULL);
}

thnn_status thnn_VolumetricDilatedMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in indices, int64_t kT, int64_t kW,
    int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH,
    int64_t dilationT, int64_t dilationW, int64_t dilationH, bool ceilMode)
{
    CALL(c);
    return max_backward(c, VOLUMETRIC(DILATED, p, .ceil_mode = ceilMode, .format = INDEX_PACKED),
                        input, gradOutput, gradInput, indices);
}

thnn_status thnn_SpatialAveragePooling_updateOutput(thnn_in input, thnn_out output, int64_t kW,
                                                    int64_t kH, int64_t dW, int64_t dH,
                                                    int64_t padW, int64_t padH, bool ceil_mode,
                                                    bool count_include_pad)
{
    CALL(c);
    return average_forward(
        c, SPATIAL(SLIDING, pad, .ceil_mode = ceil_mode, .count_padding = count_include_pad), input,
        output);
}

thnn_status thnn_SpatialAveragePooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                       thnn_out gradInput, int64_t kW, int64_t kH,
                                                       int64_t dW, int64_t dH, int64_t padW,
                                                       int64_t padH, bool ceil_mode,
                                                       bool count_include_pad)
{
    CALL(c);
    return average_backward(
        c, SPATIAL(SLIDING, pad, .ceil_mode = ceil_mode, .count_padding = count_include_pad), input,
        gradOutput, gradInput);
}

thnn_status thnn_VolumetricAveragePooling_updateOutput(thnn_in input, thnn_out output, int64_t kT,
                                                       int64_t kW, int64_t kH, int64_t dT,
                                                       int64_t dW, int64_t dH, int64_t padT,
                                                       int64_t padW, int64_t padH, bool ceil_mode,
                                                       bool count_include_pad)
{
    CALL(c);
    return average_forward(
        c, VOLUMETRIC(SLIDING, pad, .ceil_mode = ceil_mode, .count_padding = count_include_pad),
        input, output);
}

thnn_status thnn_VolumetricAveragePooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                          thnn_out gradInput, int64_t kT,
                                                          int64_t kW, int64_t kH, int64_t dT,
                                                          int64_t dW, int64_t dH, int64_t padT,
                                                          int64_t padW, int64_t padH,
                                                          bool ceil_mode, bool count_include_pad)
{
    CALL(c);
    return average_backward(
        c, VOLUMETRIC(SLIDING, pad, .ceil_mode = ceil_mode, .count_padding = count_include_pad),
        input, gradOutput, gradInput);
}

thnn_status thnn_SpatialAdaptiveMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                        thnn_out indices, int64_t osizeW,
                                                        int64_t osizeH)
{
    CALL(c);
    return max_forward(c, ADAPTIVE(2, SIZED(osizeH), SIZED(osizeW)), input, output, indices, NULL);
}

thnn_status thnn_SpatialAdaptiveMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                           thnn_out gradInput, thnn_in indices)
{
    CALL(c);
    return max_backward(c, ADAPTIVE_LIKE_GRADIENT(2), input, gradOutput, gradInput, indices);
}

thnn_status thnn_VolumetricAdaptiveMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                           thnn_out indices, int64_t osizeT,
                                                           int64_t osizeW, int64_t osizeH)
{
    CALL(c);
    return max_forward(c, ADAPTIVE(3, SIZED(osizeT), SIZED(osizeH), SIZED(osizeW)), input, output,
                       indices, NULL);
}

thnn_status thnn_VolumetricAdaptiveMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                              thnn_out gradInput, thnn_in indices)
{
    CALL(c);
    return max_backward(c, ADAPTIVE_LIKE_GRADIENT(3), input, gradOutput, gradInput, indices);
}

thnn_status thnn_SpatialAdaptiveAveragePooling_updateOutput(thnn_in input, thnn_out output,
                                                            int64_t osizeW, int64_t osizeH)
{
    CALL(c);
    return average_forward(c, ADAPTIVE(2, SIZED(osizeH), SIZED(osizeW)), input, output);
}

thnn_status thnn_SpatialAdaptiveAveragePooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                               thnn_out gradInput)
{
    CALL(c);
    return average_backward(c, ADAPTIVE_LIKE_GRADIENT(2), input, gradOutput, gradInput);
}

thnn_status thnn_VolumetricAdaptiveAveragePooling_updateOutput(thnn_in input, thnn_out output,
                                                               int64_t osizeT, int64_t osizeW,
                                                               int64_t osizeH)
{
    CALL(c);
    return average_forward(c, ADAPTIVE(3, SIZED(osizeT), SIZED(osizeH), SIZED(osizeW)), input,
                           output);
}

thnn_status thnn_VolumetricAdaptiveAveragePooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                                  thnn_out gradInput)
{
    CALL(c);
    return average_backward(c, ADAPTIVE_LIKE_GRADIENT(3), input, gradOutput, gradInput);
}

thnn_status thnn_SpatialFractionalMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                          int64_t outputW, int64_t outputH,
                                                          int64_t kW, int64_t kH, thnn_out indices,
                                                          thnn_in randomSamples)
{
    CALL(c);
    return max_forward(c, FRACTIONAL(2, SPREAD(outputH, kH), SPREAD(outputW, kW)), input, output,
                       indices, randomSamples);
}

thnn_status thnn_SpatialFractionalMaxPooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                             thnn_out gradInput, int64_t outputW,
                                                             int64_t outputH, int64_t kW,
                                                             int64_t kH, thnn_in indices)
{
    CALL(c);
    return max_backward(c, FRACTIONAL(2, SPREAD(outputH, kH), SPREAD(outputW, kW)), input,
                        gradOutput, gradInput, indices);
}

thnn_status thnn_VolumetricFractionalMaxPooling_updateOutput(thnn_in input, thnn_out output,
                                                             int64_t outputT, int64_t outputW,
                                                             int64_t outputH, int64_t poolSizeT,
                                                             int64_t poolSizeW, int64_t poolSizeH,
                                                             thnn_out indices,
                                                             thnn_in randomSamples)
{
    CALL(c);
    return max_forward(c,
                       FRACTIONAL(3, SPREAD(outputH, poolSizeH), SPREAD(outputW, poolSizeW),
                                  SPREAD(outputT, poolSizeT)),
                       input, output, indices, randomSamples);
}

thnn_status thnn_VolumetricFractionalMaxPooling_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, int64_t outputT, int64_t outputW,
    int64_t outputH, int64_t poolSizeT, int64_t poolSizeW, int64_t poolSizeH, thnn_in indices)
{
    CALL(c);
    return max_backward(c,
                        FRACTIONAL(3, SPREAD(outputH, poolSizeH), SPREAD(outputW, poolSizeW),
                                   SPREAD(outputT, poolSizeT)),
                        input, gradOutput, gradInput, indices);
}

thnn_status thnn_SpatialMaxUnpooling_updateOutput(thnn_in input, thnn_out output, thnn_in indices,
                                                  int64_t owidth, int64_t oheight)
{
    CALL(c);
    return unpool_forward(c, SETTINGS(2, .axes = {SIZED(oheight), SIZED(owidth)}), input, output,
                          indices);
}

thnn_status thnn_SpatialMaxUnpooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_in indices,
                                                     int64_t owidth, int64_t oheight)
{
    CALL(c);
    return unpool_backward(c, SETTINGS(2, .axes = {SIZED(oheight), SIZED(owidth)}), input,
                           gradOutput, gradInput, indices);
}

thnn_status thnn_VolumetricMaxUnpooling_updateOutput(thnn_in input, thnn_out output,
                                                     thnn_in indices, int64_t oT, int64_t oW,
                                                     int64_t oH, int64_t dT, int64_t dW, int64_t dH,
                                                     int64_t pT, int64_t pW, int64_t pH)
{
    CALL(c);
    return unpool_forward(c, VOLUMETRIC(UNPOOLED, p, .format = INDEX_PACKED), input, output,
                          indices);
}

thnn_status thnn_VolumetricMaxUnpooling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                        thnn_out gradInput, thnn_in indices,
                                                        int64_t oT, int64_t oW, int64_t oH,
                                                        int64_t dT, int64_t dW, int64_t dH,
                                                        int64_t pT, int64_t pW, int64_t pH)
{
    CALL(c);
    return unpool_backward(c, VOLUMETRIC(UNPOOLED, p, .format = INDEX_PACKED), input, gradOutput,
                           gradInput, indices);
}

static thnn_status plan_norms(call *c, thnn_in input, double power, int64_t width, int64_t stride,
                              bool batchMode, pool_plan *plan, shape *pooled)
{
    TRY(check_rank(c, input, 1 + batchMode, 3 + batchMode));
    if (!isfinite(power) || power == 0)
        return FAIL(VALUE, "power is %g, expected a finite number other than 0", power);
    const pool_axis_settings features = {.kernel = NAMED(width), .stride = NAMED(stride)};
    return plan_row_pooling(c, &features, input, batchMode, plan, pooled);
}

thnn_status thnn_FeatureLPPooling_updateOutput(thnn_in input, thnn_out output, double power,
                                               int64_t width, int64_t stride, bool batchMode)
{
    CALL(c);
    pool_plan plan;
    shape pooled;
    READS(input, DENSE);
    TRY(plan_norms(c, input, power, width, stride, batchMode, &plan, &pooled));
    WRITES(output, &pooled, DENSE);
    TRY(call_start(c));
    DISPATCH(pool_norm, c->dtype)(&plan, power, input->data, output->data);
    return call_finish(c, THNN_OK);
}

thnn_status thnn_FeatureLPPooling_updateGradInput(thnn_in gradOutput, thnn_in input, thnn_in output,
                                                  thnn_out gradInput, double power, int64_t width,
                                                  int64_t stride, bool batchMode)
{
    CALL(c);
    pool_plan plan;
    shape pooled;
    READS(input, DENSE);
    READS(output, DENSE);
    READS(gradOutput, DENSE);
    TRY(plan_norms(c, input, power, width, stride, batchMode, &plan, &pooled));
    CHECK_SHAPE(output, &pooled);
    CHECK_SHAPE(gradOutput, &pooled);
    WRITES(gradInput, input, DENSE);
    TRY(call_start(c));
    DISPATCH(pool_norm_backward, c->dtype)(&plan, power, input->data, output->data,
                                           gradOutput->data, gradInput->data);
    return call_finish(c, THNN_OK);
}
