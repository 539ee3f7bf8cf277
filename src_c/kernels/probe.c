#include "kernels/probe.h"

#include "simd/vmath.h"

bool KERNEL(probe_math)(const char *name, int64_t n, void *values)
{
    static const struct {
        const char *name;
        vec (*apply)(vec);
    } functions[] = {
        {"exp", vexp},   {"expm1", vexpm1}, {"log", vlog}, {"log1p", vlog1p},
        {"tanh", vtanh}, {"erf", verf},     {"sin", vsin}, {"cos", vcos},
    };
    for (int f = 0; f < LENGTH(functions); f++)
        if (strcmp(name, functions[f].name) == 0) {
            for (real *x = values; n > 0; n -= LANES, x += LANES)
                vstore_upto(x, functions[f].apply(vload_upto(x, n)), n);
            return true;
        }
    return false;
}
