/* The convolution engine: three spatial axes, with stride, dilation, padding and groups, on any
 * strides. Lower ranks have unit axes in front, and a transposed convolution is the data gradient.
 */
#pragma once

#include "core/cpu.h"

enum { AXIS_T, AXIS_H, AXIS_W, SPATIAL_AXES };

/* Output i reads inputs i * stride + tap * dilation - pad. Those outside the input are 0. */
typedef struct {
    int64_t in, out, kernel, stride, dilation, pad;
} conv_axis;

#define UNIT_AXIS ((conv_axis){1, 1, 1, 1, 1, 0})

/* Steps are in elements. */
typedef struct {
    void *data;
    int64_t sample, channel, axis[SPATIAL_AXES];
} images;

typedef struct {
    void *data;
    int64_t group, output, input, axis[SPATIAL_AXES];
} filters;

typedef struct {
    int64_t batch, groups, inputs, outputs; /* channels are counted within a group, and are not 0 */
    conv_axis axis[SPATIAL_AXES];
    images x, y;
    filters w;
    struct {
        const void *data; /* may be NULL */
        int64_t group, channel;
    } bias;
    bool accumulate; /* adds to the result of the forward pass or the data gradient */
} convolution;

/* y = w * x + bias */
DECLARE_ENGINE(thnn_status, conv_forward, const convolution *conv);

/* x = the adjoint of that, applied to y, + bias */
DECLARE_ENGINE(thnn_status, conv_backward_data, const convolution *conv);

/* w += scale * the gradient for x and y */
DECLARE_ENGINE(thnn_status, conv_backward_weight, const convolution *conv, double scale);

static inline int64_t conv_taps(const convolution *conv)
{
    return conv->axis[AXIS_T].kernel * conv->axis[AXIS_H].kernel * conv->axis[AXIS_W].kernel;
}

static inline int64_t conv_pixels(const convolution *conv)
{
    return conv->batch * conv->axis[AXIS_T].out * conv->axis[AXIS_H].out * conv->axis[AXIS_W].out;
}

static inline double conv_multiplications(const convolution *conv)
{
    const int64_t weights = conv->groups * conv->outputs * conv->inputs * conv_taps(conv);
    return (double)weights * (double)conv_pixels(conv);
}
