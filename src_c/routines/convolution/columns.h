/* An image's windows as columns. Each tap is one strided copy or addition on the map engine. */
#pragma once

#include "routines/convolution/geometry.h"

/* `image` is (N, C, H, W), and `columns` is (N, C, kH, kW, oH, oW). Both take any strides. */
void unfold_image(const conv_geometry *g, thnn_in image, thnn_inout columns);
void add_columns_to_image(const conv_geometry *g, thnn_inout image, thnn_in columns);

/* A view with a batch axis, whether or not the routine's tensors have one. */
thnn_tensor with_batch_axis(const conv_geometry *g, thnn_in t);

/* Splits (N, C * kH * kW, oH * oW) into the six axes of `columns`. */
thnn_tensor split_columns(const conv_geometry *g, thnn_tensor matrices);
