/* Switches for the project's own tests and benchmarks. They are not part of the API. */
#include "kernels/probe.h"

#include "core/view.h"
#include "kernels/convolution/convolution.h"

THNN_API bool thnn_private_use_isa(const char *name);
THNN_API void thnn_private_force_convolution(int method);
THNN_API bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values);

bool thnn_private_use_isa(const char *name) { return use_isa(name); }

void thnn_private_force_convolution(int method) { chosen_conv_method = (conv_method)method; }

bool thnn_private_math(const char *name, thnn_dtype dtype, int64_t n, void *values)
{
    const thnn_tensor x = thnn_dense(values, dtype, 1, &n);
    const struct {
        const char *name;
        const expression *value;
    } functions[] = {
        {"exp", EXPRESSION(vexp, {&x})},   {"expm1", EXPRESSION(vexpm1, {&x})},
        {"log", EXPRESSION(vlog, {&x})},   {"log1p", EXPRESSION(vlog1p, {&x})},
        {"tanh", EXPRESSION(vtanh, {&x})},
    };
    for (int i = 0; i < LENGTH(functions); i++)
        if (strcmp(name, functions[i].name) == 0) {
            DISPATCH(map, dtype)(&x, functions[i].value);
            return true;
        }
    return false;
}
