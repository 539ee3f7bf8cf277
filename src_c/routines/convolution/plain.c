/* Convolutions that connect every input plane to every output plane. */
#include "thnn/convolution.h"

#include "routines/convolution/layer.h"

#define TEMPORAL_CONVOLUTION \
    CONV_SPEC(1, .kernel = W(k), .stride = W(d), .form = WEIGHT_TIME_MAJOR, .channels_last = true, \
              .needs_bias = true)

thnn_status thnn_TemporalConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                  thnn_in bias, int64_t kW, int64_t dW,
                                                  int64_t inputFrameSize, int64_t outputFrameSize)
{
    CALL(c);
    conv_spec *spec = TEMPORAL_CONVOLUTION;
    spec->inputs = (setting)NAMED(inputFrameSize);
    spec->outputs = (setting)NAMED(outputFrameSize);
    return layer_forward(c, spec, input, output, weight, bias);
}

thnn_status thnn_TemporalConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                     thnn_out gradInput, thnn_in weight, int64_t kW,
                                                     int64_t dW)
{
    CALL(c);
    return layer_backward_data(c, TEMPORAL_CONVOLUTION, input, gradOutput, gradInput, weight);
}

thnn_status thnn_TemporalConvolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                       thnn_inout gradWeight, thnn_inout gradBias,
                                                       int64_t kW, int64_t dW, double scale)
{
    CALL(c);
    return layer_backward_weight(c, TEMPORAL_CONVOLUTION, input, gradOutput, gradWeight, gradBias,
                                 scale);
}

#define SPATIAL_CONVOLUTION_MM \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .form = WEIGHT_MAY_BE_FLAT, \
              .bias_alone = true)

thnn_status thnn_SpatialConvolutionMM_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                   thnn_in bias, thnn_unused finput,
                                                   thnn_unused fgradInput, int64_t kW, int64_t kH,
                                                   int64_t dW, int64_t dH, int64_t padW,
                                                   int64_t padH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_CONVOLUTION_MM, input, output, weight, bias);
}

thnn_status thnn_SpatialConvolutionMM_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                      thnn_out gradInput, thnn_in weight,
                                                      thnn_unused finput, thnn_unused fgradInput,
                                                      int64_t kW, int64_t kH, int64_t dW,
                                                      int64_t dH, int64_t padW, int64_t padH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_CONVOLUTION_MM, input, gradOutput, gradInput, weight);
}

thnn_status thnn_SpatialConvolutionMM_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                        thnn_inout gradWeight, thnn_inout gradBias,
                                                        thnn_unused finput, thnn_unused fgradInput,
                                                        int64_t kW, int64_t kH, int64_t dW,
                                                        int64_t dH, int64_t padW, int64_t padH,
                                                        double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_CONVOLUTION_MM, input, gradOutput, gradWeight, gradBias,
                                 scale);
}

#define SPATIAL_DILATED_CONVOLUTION \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .dilation = HW(dilation), \
              .bias_alone = true)

thnn_status thnn_SpatialDilatedConvolution_updateOutput(thnn_in input, thnn_out output,
                                                        thnn_in weight, thnn_in bias,
                                                        thnn_unused columns, thnn_unused ones,
                                                        int64_t kW, int64_t kH, int64_t dW,
                                                        int64_t dH, int64_t padW, int64_t padH,
                                                        int64_t dilationW, int64_t dilationH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_DILATED_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_SpatialDilatedConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                           thnn_out gradInput, thnn_in weight,
                                                           thnn_unused columns, int64_t kW,
                                                           int64_t kH, int64_t dW, int64_t dH,
                                                           int64_t padW, int64_t padH,
                                                           int64_t dilationW, int64_t dilationH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_DILATED_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_SpatialDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused columns, thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, int64_t dilationW, int64_t dilationH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_DILATED_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define VOLUMETRIC_CONVOLUTION CONV_SPEC(3, .stride = THW(d), .pad = THW(p))

thnn_status thnn_VolumetricConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                    thnn_in bias, thnn_unused finput,
                                                    thnn_unused fgradInput, int64_t dT, int64_t dW,
                                                    int64_t dH, int64_t pT, int64_t pW, int64_t pH)
{
    CALL(c);
    return layer_forward(c, VOLUMETRIC_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_VolumetricConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                       thnn_out gradInput, thnn_in weight,
                                                       thnn_unused finput, int64_t dT, int64_t dW,
                                                       int64_t dH, int64_t pT, int64_t pW,
                                                       int64_t pH)
{
    CALL(c);
    return layer_backward_data(c, VOLUMETRIC_CONVOLUTION, input, gradOutput, gradInput, weight);
}

thnn_status thnn_VolumetricConvolution_accGradParameters(thnn_in input, thnn_in gradOutput,
                                                         thnn_inout gradWeight, thnn_inout gradBias,
                                                         thnn_unused finput, thnn_unused fgradInput,
                                                         int64_t dT, int64_t dW, int64_t dH,
                                                         int64_t pT, int64_t pW, int64_t pH,
                                                         double scale)
{
    CALL(c);
    return layer_backward_weight(c, VOLUMETRIC_CONVOLUTION, input, gradOutput, gradWeight, gradBias,
                                 scale);
}

#define VOLUMETRIC_CONVOLUTION_MM \
    CONV_SPEC(3, .kernel = THW(k), .stride = THW(d), .pad = THW(p), .form = WEIGHT_MAY_BE_FLAT, \
              .bias_alone = true)

thnn_status thnn_VolumetricConvolutionMM_updateOutput(thnn_in input, thnn_out output,
                                                      thnn_in weight, thnn_in bias,
                                                      thnn_unused finput, thnn_unused fgradInput,
                                                      int64_t kT, int64_t kW, int64_t kH,
                                                      int64_t dT, int64_t dW, int64_t dH,
                                                      int64_t pT, int64_t pW, int64_t pH)
{
    CALL(c);
    return layer_forward(c, VOLUMETRIC_CONVOLUTION_MM, input, output, weight, bias);
}

thnn_status thnn_VolumetricConvolutionMM_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                         thnn_out gradInput, thnn_in weight,
                                                         thnn_unused finput, thnn_unused fgradInput,
                                                         int64_t kT, int64_t kW, int64_t kH,
                                                         int64_t dT, int64_t dW, int64_t dH,
                                                         int64_t pT, int64_t pW, int64_t pH)
{
    CALL(c);
    return layer_backward_data(c, VOLUMETRIC_CONVOLUTION_MM, input, gradOutput, gradInput, weight);
}

thnn_status thnn_VolumetricConvolutionMM_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT,
    int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, VOLUMETRIC_CONVOLUTION_MM, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define VOLUMETRIC_DILATED_CONVOLUTION \
    CONV_SPEC(3, .kernel = THW(k), .stride = THW(d), .pad = THW(pad), .dilation = THW(dilation), \
              .bias_alone = true)

thnn_status thnn_VolumetricDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t padT, int64_t padW, int64_t padH, int64_t dilationT, int64_t dilationW,
    int64_t dilationH)
{
    CALL(c);
    return layer_forward(c, VOLUMETRIC_DILATED_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_VolumetricDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused columns,
    int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH, int64_t padT,
    int64_t padW, int64_t padH, int64_t dilationT, int64_t dilationW, int64_t dilationH)
{
    CALL(c);
    return layer_backward_data(c, VOLUMETRIC_DILATED_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_VolumetricDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused columns, thnn_unused ones, int64_t kT, int64_t kW, int64_t kH, int64_t dT,
    int64_t dW, int64_t dH, int64_t padT, int64_t padW, int64_t padH, int64_t dilationT,
    int64_t dilationW, int64_t dilationH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, VOLUMETRIC_DILATED_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}
