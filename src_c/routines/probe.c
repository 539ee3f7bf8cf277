/* Switches for the project's own tests and benchmarks. They are not part of the API. */
#include "kernels/probe.h"

#include "kernels/convolution/cost.h"

THNN_API bool thnn_private_use_isa(const char *name);
THNN_API void thnn_private_force_convolution(int method);
THNN_API bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values);
THNN_API void thnn_private_convolution_costs(const int64_t sizes[7], cost costs[4]);

bool thnn_private_use_isa(const char *name) { return use_isa(name); }

void thnn_private_force_convolution(int method) { chosen_conv_method = (conv_method)method; }

bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values)
{
    return DISPATCH(probe_math, dtype)(name, n, values);
}

/* Of dense float32 images and square filters, given batch, inputs, outputs, side, kernel, stride
 * and padding. */
void thnn_private_convolution_costs(const int64_t sizes[7], cost costs[4])
{
    const int64_t in = sizes[3], kernel = sizes[4], stride = sizes[5], pad = sizes[6];
    const int64_t out = window_count(in, kernel, stride, pad, false);
    const conv_axis axis = {in, out, kernel, stride, 1, pad};
    const convolution conv = {
        .batch = sizes[0],
        .groups = 1,
        .inputs = sizes[1],
        .outputs = sizes[2],
        .axis = {UNIT_AXIS, axis, axis},
        .x.axis = {0, in, 1},
        .y.axis = {0, out, 1},
        .w.axis = {0, kernel, 1},
    };
    DISPATCH(conv_costs, THNN_FLOAT32)(&conv, costs);
}
