/* How a convolution's settings turn the shape of its input into that of its output. */
#pragma once

#include "core/check.h"
#include "kernels/convolution/convolution.h"

/* clang-format off */
/* THW(pad) stands for the arguments padT, padH and padW. */
#define W(prefix) {[AXIS_W] = NAMED(prefix##W)}
#define HW(prefix) {[AXIS_H] = NAMED(prefix##H), NAMED(prefix##W)}
#define THW(prefix) {NAMED(prefix##T), NAMED(prefix##H), NAMED(prefix##W)}
/* clang-format on */

typedef enum {
    WEIGHT_PLAIN,       /* (out, in / groups, *kernel), or (in, out, *kernel) if transposed */
    WEIGHT_MAY_BE_FLAT, /* that, or (out, everything else) */
    WEIGHT_TIME_MAJOR,  /* (out, kW * in) */
    WEIGHT_PER_ROW,     /* (in, 1, kW) */
    WEIGHT_DEPTHWISE,   /* (out / in, in, *kernel) */
    WEIGHT_PER_PLANE,   /* (in,): one value for all taps */
} weight_form;

typedef struct {
    int rank;
    /* Absent strides and dilations are 1, and pads 0. An absent kernel is that of the weight. */
    setting kernel[SPATIAL_AXES], stride[SPATIAL_AXES], pad[SPATIAL_AXES];
    setting dilation[SPATIAL_AXES], adj[SPATIAL_AXES];
    setting groups;
    /* Channel counts and lengths that the caller states, though the tensors imply them. */
    setting inputs, outputs, in[SPATIAL_AXES], out[SPATIAL_AXES];
    thnn_in sized; /* if given, an output whose lengths count, and not those that settings give */
    weight_form form;
    bool transposed, channels_last;
    bool needs_bias;
    bool bias_alone; /* whether gradWeight may be left out */
} conv_spec;

#define CONV_SPEC(rank_, ...) (&(conv_spec){.rank = rank_, __VA_ARGS__})

typedef struct {
    const conv_spec *spec;
    bool batched;
    int64_t batch, channels;
    /* As the engine sees them: if transposed, `out` is the length of the routine's input. */
    conv_axis axis[SPATIAL_AXES];
} conv_geometry;

/* `weight` supplies an absent kernel from its last axes, and may otherwise be NULL. */
thnn_status plan_geometry(call *c, conv_geometry *g, const conv_spec *spec, thnn_in input,
                          thnn_in weight) MUST_USE;

thnn_status check_stated(call *c, setting stated, int64_t actual) MUST_USE;

shape output_shape(const conv_geometry *g, int64_t channels);
int channel_axis_of(const conv_geometry *g);

/* An input, an output, or the gradient of one, as the engine takes it. */
images images_of(const conv_geometry *g, thnn_in t);

/* Runs a pass of `conv`, of which the caller has set the channels, the filters and the bias, as
 * they are for the plain convolution. This fills in the rest, and takes the adjoint if need be. */
thnn_status run_pass(const call *c, conv_pass pass, const conv_geometry *g, convolution conv,
                     images input, images output, double scale) MUST_USE;
