/* The convolution engine: three spatial axes, with stride, dilation, padding and groups, on any
 * strides. Lower ranks have unit axes in front, and a transposed convolution is the data gradient.
 */
#pragma once

#include "core/partition.h"
#include "kernels/gemm/gemm.h"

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
    bool packed; /* w is a packing without a transform, and `output` leads from panel to panel */
    /* y = ramp(y + residual), where the residual's data may be NULL. packed.h says when. */
    images residual;
    ramp ramp;
} convolution;

typedef enum {
    BY_PATCHES,  /* direct.h */
    BY_STENCILS, /* depthwise/depthwise.h */
    BY_PRODUCT,  /* product.h */
    BY_SCATTER,  /* scatter.h */
    BY_TILES,    /* winograd/winograd.h, without a transform. Each that follows has one. */
    CONV_METHODS = BY_TILES + 13,
} conv_method;

/* A bit for each method. The cheapest of these is chosen, or BY_PATCHES if none is able. */
extern _Atomic uint32_t allowed_conv_methods;
enum { ALL_CONV_METHODS = (1 << CONV_METHODS) - 1, EXACT_CONV_METHODS = (2 << BY_TILES) - 1 };

/* That of this thread's latest convolution, for profiles. */
extern _Thread_local conv_method latest_conv_method;

typedef enum {
    PASS_OUTPUT,      /* y = w * x + bias */
    PASS_GRAD_INPUT,  /* x = the adjoint of that, applied to y, + bias */
    PASS_GRAD_WEIGHT, /* w += scale * the gradient for x and y */
} conv_pass;

DECLARE_ENGINE(thnn_status, convolve, const convolution *conv, conv_pass pass, double scale);

static inline bool is_pointwise(const conv_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

static inline int64_t source_of(const conv_axis *axis, int64_t output, int64_t tap)
{
    return output * axis->stride + tap * axis->dilation - axis->pad;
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

/* Where a tap lies in w, by its number in a dense filter. */
static inline int64_t tap_offset(const convolution *conv, int64_t tap)
{
    int64_t offset = 0;
    for (int i = AXIS_W; i >= 0; i--)
        offset += next_digit(&tap, conv->axis[i].kernel) * conv->w.axis[i];
    return offset;
}

/* From each tap to the next if they are evenly spaced, and else 0. */
static inline int64_t even_tap_step(const convolution *conv)
{
    int64_t step = 0, taps = 1;
    for (int i = AXIS_W; i >= 0; taps *= conv->axis[i--].kernel) {
        if (taps == 1)
            step = conv->w.axis[i];
        else if (conv->axis[i].kernel > 1 && conv->w.axis[i] != taps * step)
            return 0;
    }
    return step;
}

/* With x and y in each other's places, as a data gradient has them. The settings stay. */
static inline convolution reversed(const convolution *conv)
{
    convolution back = *conv;
    back.inputs = conv->outputs;
    back.outputs = conv->inputs;
    back.x = conv->y;
    back.y = conv->x;
    back.w.input = conv->w.output;
    back.w.output = conv->w.input;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        back.axis[i].in = conv->axis[i].out;
        back.axis[i].out = conv->axis[i].in;
    }
    return back;
}
