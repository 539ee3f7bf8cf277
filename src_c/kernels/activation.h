/* The formulas that handwritten entry points use. activation.c shows their arguments. */
#pragma once

#include "kernels/map.h"

#define DECLARE_WITH_GRADIENT(name) \
    DECLARE_FORMULA(name); \
    DECLARE_FORMULA(name##_grad)

DECLARE_WITH_GRADIENT(absolute);
DECLARE_WITH_GRADIENT(square_root);
DECLARE_WITH_GRADIENT(hard_tanh);
DECLARE_WITH_GRADIENT(soft_plus);
DECLARE_WITH_GRADIENT(elu);
DECLARE_WITH_GRADIENT(leaky_relu);
DECLARE_WITH_GRADIENT(parametric_relu);
DECLARE_WITH_GRADIENT(gated);
DECLARE_WITH_GRADIENT(gelu);
DECLARE_WITH_GRADIENT(tanh_gelu);
DECLARE_FORMULA(parametric_relu_slope_grad);
DECLARE_FORMULA(sigmoid);
DECLARE_FORMULA(hyperbolic_tangent);
DECLARE_FORMULA(log_sigmoid);
DECLARE_FORMULA(square);
DECLARE_FORMULA(threshold);
DECLARE_FORMULA(soft_shrink);
DECLARE_FORMULA(hard_shrink);
DECLARE_FORMULA(silu);
DECLARE_FORMULA(hard_sigmoid);
DECLARE_FORMULA(hard_swish);
