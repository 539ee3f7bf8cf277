/* Transposed convolutions, which THNN calls full. */
#include "thnn/convolution.h"

#include "routines/convolution/layer.h"

#define SPATIAL_FULL_CONVOLUTION \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .adj = HW(adj), \
              .transposed = true, .bias_alone = true)

thnn_status thnn_SpatialFullConvolution_updateOutput(thnn_in input, thnn_out output, thnn_in weight,
                                                     thnn_in bias, thnn_unused columns,
                                                     thnn_unused ones, int64_t kW, int64_t kH,
                                                     int64_t dW, int64_t dH, int64_t padW,
                                                     int64_t padH, int64_t adjW, int64_t adjH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_FULL_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_SpatialFullConvolution_updateGradInput(thnn_in input, thnn_in gradOutput,
                                                        thnn_out gradInput, thnn_in weight,
                                                        thnn_unused columns, int64_t kW, int64_t kH,
                                                        int64_t dW, int64_t dH, int64_t padW,
                                                        int64_t padH, int64_t adjW, int64_t adjH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_FULL_CONVOLUTION, input, gradOutput, gradInput, weight);
}

thnn_status thnn_SpatialFullConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused columns, thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, int64_t adjW, int64_t adjH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_FULL_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define SPATIAL_FULL_DILATED_CONVOLUTION \
    CONV_SPEC(2, .kernel = HW(k), .stride = HW(d), .pad = HW(pad), .dilation = HW(dilation), \
              .adj = HW(adj), .transposed = true, .bias_alone = true)

thnn_status thnn_SpatialFullDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_unused columns,
    thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH,
    int64_t dilationW, int64_t dilationH, int64_t adjW, int64_t adjH)
{
    CALL(c);
    return layer_forward(c, SPATIAL_FULL_DILATED_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_SpatialFullDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused columns,
    int64_t kW, int64_t kH, int64_t dW, int64_t dH, int64_t padW, int64_t padH, int64_t dilationW,
    int64_t dilationH, int64_t adjW, int64_t adjH)
{
    CALL(c);
    return layer_backward_data(c, SPATIAL_FULL_DILATED_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_SpatialFullDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused columns, thnn_unused ones, int64_t kW, int64_t kH, int64_t dW, int64_t dH,
    int64_t padW, int64_t padH, int64_t dilationW, int64_t dilationH, int64_t adjW, int64_t adjH,
    double scale)
{
    CALL(c);
    return layer_backward_weight(c, SPATIAL_FULL_DILATED_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define VOLUMETRIC_FULL_CONVOLUTION \
    CONV_SPEC(3, .kernel = THW(k), .stride = THW(d), .pad = THW(p), .adj = THW(a), \
              .transposed = true, .bias_alone = true)

thnn_status thnn_VolumetricFullConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t aT, int64_t aW, int64_t aH)
{
    CALL(c);
    return layer_forward(c, VOLUMETRIC_FULL_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_VolumetricFullConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t aT, int64_t aW, int64_t aH)
{
    CALL(c);
    return layer_backward_data(c, VOLUMETRIC_FULL_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_VolumetricFullConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT,
    int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH, int64_t aT, int64_t aW, int64_t aH,
    double scale)
{
    CALL(c);
    return layer_backward_weight(c, VOLUMETRIC_FULL_CONVOLUTION, input, gradOutput, gradWeight,
                                 gradBias, scale);
}

#define VOLUMETRIC_FULL_DILATED_CONVOLUTION \
    CONV_SPEC(3, .kernel = THW(k), .stride = THW(d), .pad = THW(p), .dilation = THW(dilation), \
              .adj = THW(a), .transposed = true, .bias_alone = true)

thnn_status thnn_VolumetricFullDilatedConvolution_updateOutput(
    thnn_in input, thnn_out output, thnn_in weight, thnn_in bias, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t dilationT, int64_t dilationW, int64_t dilationH,
    int64_t aT, int64_t aW, int64_t aH)
{
    CALL(c);
    return layer_forward(c, VOLUMETRIC_FULL_DILATED_CONVOLUTION, input, output, weight, bias);
}

thnn_status thnn_VolumetricFullDilatedConvolution_updateGradInput(
    thnn_in input, thnn_in gradOutput, thnn_out gradInput, thnn_in weight, thnn_unused finput,
    thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT, int64_t dW, int64_t dH,
    int64_t pT, int64_t pW, int64_t pH, int64_t dilationT, int64_t dilationW, int64_t dilationH,
    int64_t aT, int64_t aW, int64_t aH)
{
    CALL(c);
    return layer_backward_data(c, VOLUMETRIC_FULL_DILATED_CONVOLUTION, input, gradOutput, gradInput,
                               weight);
}

thnn_status thnn_VolumetricFullDilatedConvolution_accGradParameters(
    thnn_in input, thnn_in gradOutput, thnn_inout gradWeight, thnn_inout gradBias,
    thnn_unused finput, thnn_unused fgradInput, int64_t kT, int64_t kW, int64_t kH, int64_t dT,
    int64_t dW, int64_t dH, int64_t pT, int64_t pW, int64_t pH, int64_t dilationT,
    int64_t dilationW, int64_t dilationH, int64_t aT, int64_t aW, int64_t aH, double scale)
{
    CALL(c);
    return layer_backward_weight(c, VOLUMETRIC_FULL_DILATED_CONVOLUTION, input, gradOutput,
                                 gradWeight, gradBias, scale);
}
