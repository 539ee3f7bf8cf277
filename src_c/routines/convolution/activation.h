/* The `activation` argument of a frozen model's layers. */
#pragma once

#include "core/check.h"
#include "kernels/activation.h"
#include "kernels/gemm/gemm.h"

static thnn_status read_activation(call *c, ramp *r, thnn_in activation)
{
    /* In the order of FORMULAS in thnn/graph/_passes/_fusion.py. */
    const formula *const *const formulas[] = {
        NULL,
        sigmoid_formula_builds,
        hyperbolic_tangent_formula_builds,
        log_sigmoid_formula_builds,
        absolute_formula_builds,
        square_formula_builds,
        square_root_formula_builds,
        threshold_formula_builds,
        soft_shrink_formula_builds,
        hard_shrink_formula_builds,
        elu_formula_builds,
        soft_plus_formula_builds,
        silu_formula_builds,
        hard_swish_formula_builds,
        hard_sigmoid_formula_builds,
        gelu_formula_builds,
        tanh_gelu_formula_builds,
    };
    *r = (ramp){.present = false};
    READS(activation, OPTIONAL);
    double v[7];
    CHECK_SHAPE(activation, SHAPE(LENGTH(v)));
    if (!activation)
        return THNN_OK;
    for (int i = 0; i < LENGTH(v); i++)
        v[i] = c->dtype == THNN_FLOAT32 ? ((float *)activation->data)[i * activation->stride[0]]
                                        : ((double *)activation->data)[i * activation->stride[0]];
    if (!(v[3] >= 0 && v[3] < LENGTH(formulas)))
        return FAIL(VALUE, "activation names the formula %g, which does not exist", v[3]);
    *r = (ramp){true, v[0], v[1], v[2], formulas[(int)v[3]], {v[4], v[5], v[6]}};
    return THNN_OK;
}
