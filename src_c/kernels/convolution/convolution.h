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

/* y = clip(y > 0 ? y : negval * y, lowest, highest), once the residual is added. */
typedef struct {
    bool present;
    images residual; /* its data may be NULL */
    double negval, lowest, highest;
} conv_epilogue;

typedef struct {
    int64_t batch, groups, inputs, outputs; /* channels are counted within a group, and are not 0 */
    conv_axis axis[SPATIAL_AXES];
    images x, y;
    filters w;
    struct {
        const void *data; /* may be NULL */
        int64_t group, channel;
    } bias;
    bool accumulate;        /* adds to the result of the forward pass or the data gradient */
    bool in_panels;         /* w is packed as in panels.h, and of its steps only `group` counts */
    conv_epilogue epilogue; /* only with packed weights */
} convolution;

/* Users choose between the first two. The rest are for tests, and the last two are direct too. */
typedef enum {
    CONV_FASTEST,
    CONV_DIRECT,
    CONV_WINOGRAD_IF_ABLE,
    CONV_SPREAD_IF_ABLE,
    CONV_PHASED,
} conv_method;
extern _Atomic conv_method chosen_conv_method;

/* y = w * x + bias */
DECLARE_ENGINE(thnn_status, conv_forward, const convolution *conv);

/* x = the adjoint of that, applied to y, + bias */
DECLARE_ENGINE(thnn_status, conv_backward_data, const convolution *conv);

/* w += scale * the gradient for x and y */
DECLARE_ENGINE(thnn_status, conv_backward_weight, const convolution *conv, double scale);

static inline bool is_pointwise(const conv_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

/* The first tap that, for some output in or out of bounds, reads input `at`; or else the kernel. */
static inline int64_t first_tap(const conv_axis *axis, int64_t at)
{
    int64_t tap = 0;
    while (tap < axis->kernel && (at + axis->pad - tap * axis->dilation) % axis->stride)
        tap++;
    return tap;
}

static inline int64_t conv_taps(const convolution *conv)
{
    return conv->axis[AXIS_T].kernel * conv->axis[AXIS_H].kernel * conv->axis[AXIS_W].kernel;
}

/* A frame is one output time step of one sample. */
static inline int64_t conv_frames(const convolution *conv)
{
    return conv->batch * conv->axis[AXIS_T].out;
}

static inline int64_t conv_pixels(const convolution *conv)
{
    return conv_frames(conv) * conv->axis[AXIS_H].out * conv->axis[AXIS_W].out;
}

static inline double conv_multiplications(const convolution *conv)
{
    const int64_t weights = conv->groups * conv->outputs * conv->inputs * conv_taps(conv);
    return (double)weights * (double)conv_pixels(conv);
}
