/* Switches for the project's own planner, tests and benchmarks. They are not part of the API. */
#include "kernels/probe.h"

#include "core/call.h"
#include "kernels/convolution/cost.h"

THNN_API bool thnn_private_use_isa(const char *name);
THNN_API void thnn_private_allow_convolution(uint32_t methods);
THNN_API bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values);
THNN_API void thnn_private_witness_convolution(cost *chosen);
THNN_API void thnn_private_rehearse(bool on);
THNN_API int thnn_private_take_method(void);

void thnn_private_rehearse(bool on) { rehearsing = on; }

int thnn_private_take_method(void)
{
    const int method = latest_conv_method;
    latest_conv_method = CONV_METHODS;
    return method;
}

bool thnn_private_use_isa(const char *name) { return use_isa(name); }

void thnn_private_allow_convolution(uint32_t methods) { allowed_conv_methods = methods; }

void thnn_private_witness_convolution(cost *chosen) { conv_cost_witness = chosen; }

bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values)
{
    return DISPATCH(probe_math, dtype)(name, n, values);
}
