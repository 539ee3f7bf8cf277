/* What tools/th.py's tables name, beyond the bridge. */
#pragma once

#include "th/bridge.h"
#include "thnn.h"

#define EXPORTED __attribute__((visibility("default")))

/* A tensor of the shape of `like`, if it is dense and has as many elements. */
thnn_in shaped_like(thnn_tensor *view, const th_tensor *like);

/* A vector as a matrix of one row. */
thnn_in as_batch(thnn_tensor *view);

/* The axis of the classes, in Torch7's softmax. */
static inline int64_t class_axis(const th_tensor *t) { return t && t->rank % 2 == 0; }

/* The length of an axis, or 0 if there is none such. */
static inline int64_t length_of(const th_tensor *t, int axis)
{
    return t && axis < t->rank ? t->size[axis] : 0;
}

/* The filters that Torch7 keeps as `(m, in * kH * kW)`. */
thnn_in depthwise_filters(thnn_tensor *weight, int64_t kH, int64_t kW);

/* RReLU, drawing from the host's generator. */
thnn_status random_relu(bridge *b, thnn_in input, thnn_out output, thnn_out noise, double lower,
                        double upper, bool train, bool inplace, void *generator);

/* Torch7 keeps the row and then the column of each maximum within its window, from 1. */
thnn_status adaptive_maxima(bridge *b, thnn_in input, thnn_out output, thnn_out indices,
                            int64_t osizeW, int64_t osizeH);
thnn_in adaptive_places(bridge *b, thnn_in indices, const th_tensor *input);
