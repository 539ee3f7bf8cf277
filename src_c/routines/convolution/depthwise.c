/* Convolutions that keep their input planes apart. */
#include "thnn/convolution.h"

#include "routines/convolution/layer.h"

#define TEMPORAL_ROW_CONVOLUTION \
    CONV_SPEC(1, .kernel = W(k), .stride = W(d), .pad = W(pad), .form = WEIGHT_PER_ROW, \
              .channels_last = !featFirst)

thnn_status thnn_TemporalRowConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                     thnn_in bias, thnn_unused finput,
                                                     thnn_unused fgradInput, int64_t kW, int64_t dW,
                                                     int64_t padW, bool featFirst)
{
    CALL(c);
    return layer_forward(c, TEMPORAL_ROW_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_TemporalRowConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                        thnn_out gradInput, thnn_in weight,
                                                        thnn_unused finput, thnn_unused fgradInput,
                                                        int64_t kW, int64_t dW, int64_t padW,
                                                        bool featFirst)
{
    CALL(c);
    return layer_backward_data(c, TEMPORAL_ROW_CONVOLUTION, input, gradOutput, gradInput, weight);
}

thnn_status thnn_TemporalRowConvolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                          thnn_inout gradWeight,
                                                          thnn_inout gradBias, thnn_unused finput,
                                                          thnn_unused fgradInput, int64_t kW,
                                                          int64_t dW, int64_t padW, bool featFirst,
                                                          double scale)
{
    CALL(c);
    return layer_backward_weight(c, TEMPORAL_ROW_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define TEMPORAL_SUB_SAMPLING \
    CONV_SPEC(1, .kernel = W(k), .stride = W(d), .form = WEIGHT_PER_PLANE, .channels_last = true, \
              .needs_bias = true)

thnn_status thnn_TemporalSubSampling_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                  thnn_in bias, int64_t kW, int64_t dW,
                                                  int64_t inputFrameSize)
{
    CALL(c);
    conv_spec *spec = TEMPORAL_SUB_SAMPLING;
    spec->inputs = (setting)NAMED(inputFrameSize);
    return layer_forward(c, spec, input, output, weight, bias);
}

thnn_status thnn_TemporalSubSampling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_in weight, int64_t kW,
                                                     int64_t dW)
{
    CALL(c);
    return layer_backward_data(c, TEMPORAL_SUB_SAMPLING, input, gradOutput, gradInput, weight);
}

thnn_status thnn_TemporalSubSampling_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                       thnn_inout gradWeight, thnn_inout gradBias,
                                                       int64_t kW, int64_t dW, double scale)
{
    CALL(c);
    return layer_backward_weight(c, TEMPORAL_SUB_SAMPLING, input, gradOutput, gradWeight, gradBias,
                                 scale);
}

#define SPATIAL_DEPTH_WISE_CONVOLUTION \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .form = WEIGHT_DEPTHWISE)

thnn_status thnn_SpatialDepthWiseConvolution_updateOutput(thnn_in input, thnn_out output,
                                                          thnn_in weight, thnn_in bias,
                                                          thnn_unused finput,
                                                          thnn_unused fgradInput, int64_t kW,
                                                          int64_t kH, int64_t dW, int64_t dH,
                                                          int64_t padW, int64_t padH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_DEPTH_WISE_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_SpatialDepthWiseConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                             thnn_out gradInput, thnn_in weight,
                                                             thnn_unused finput,
                                                             thnn_unused fgradInput, int64_t kW,
                                                             int64_t kH, int64_t dW, int64_t dH,
                                                             int64_t padW, int64_t padH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_DEPTH_WISE_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_SpatialDepthWiseConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_DEPTH_WISE_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define SPATIAL_SUB_SAMPLING \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .form = WEIGHT_PER_PLANE, .needs_bias = true)

thnn_status thnn_SpatialSubSampling_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                 thnn_in bias, int64_t kW, int64_t kH, int64_t dW,
                                                 int64_t dH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_SUB_SAMPLING, input, output, weight, bias);
}

thnn_status thnn_SpatialSubSampling_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                    thnn_out gradInput, thnn_in weight, int64_t kW,
                                                    int64_t kH, int64_t dW, int64_t dH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_SUB_SAMPLING, input, gradOutput, gradInput, weight);
}

thnn_status thnn_SpatialSubSampling_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                      thnn_inout gradWeight, thnn_inout gradBias,
                                                      int64_t kW, int64_t kH, int64_t dW,
                                                      int64_t dH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_SUB_SAMPLING, input, gradOutput, gradWeight, gradBias,
                                 scale);
}
