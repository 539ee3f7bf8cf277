/* The three passes of every convolution whose planes are connected in regular groups. */
#pragma once

#include "routines/convolution/geometry.h"

typedef struct {
    conv_geometry geometry;
    int64_t groups, outputs; /* outputs of all groups */
    shape output, bias;
} layer;

/* The spec of thnn_Convolution and its kin. */
thnn_status describe_spatial(call *c, conv_spec *spec, int rank, thnn_per_axis stride,
                             thnn_per_axis padding, thnn_per_axis dilation);
thnn_status describe_grouped(call *c, conv_spec *spec, thnn_in input, thnn_per_axis stride,
                             thnn_per_axis padding, thnn_per_axis dilation, int64_t groups);

/* Without a weight, the number of outputs is that of gradOutput. Either may be NULL. */
thnn_status plan_layer(call *c, layer *l, const conv_spec *spec, thnn_in input, thnn_in weight,
                       thnn_in gradOutput);

/* All but the images and the bias. */
convolution convolution_of(const layer *l, thnn_in weight);
void set_bias(convolution *conv, const layer *l, thnn_in bias);

thnn_status layer_forward(call *c, const conv_spec *spec, thnn_in input, thnn_out output,
                          thnn_in weight, thnn_in bias);
thnn_status layer_backward_data(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                thnn_out gradInput, thnn_in weight);
thnn_status layer_backward_weight(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                  thnn_inout gradWeight, thnn_inout gradBias, double scale);
