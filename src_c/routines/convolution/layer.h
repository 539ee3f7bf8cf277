/* The three passes of every convolution whose planes are connected in regular groups. */
#pragma once

#include "routines/convolution/geometry.h"

thnn_status layer_forward(call *c, const conv_spec *spec, thnn_in input, thnn_out output,
                          thnn_in weight, thnn_in bias);
thnn_status layer_backward_data(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                thnn_out gradInput, thnn_in weight);
thnn_status layer_backward_weight(call *c, const conv_spec *spec, thnn_in input, thnn_in gradOutput,
                                  thnn_inout gradWeight, thnn_inout gradBias, double scale);
