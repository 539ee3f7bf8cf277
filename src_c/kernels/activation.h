/* The activations, as formulas. activation.c shows their arguments. */
#pragma once

#include "kernels/map.h"

#define DECLARE_WITH_GRADIENT(name) \
    DECLARE_FORMULA(name); \
    DECLARE_FORMULA(name##_grad)

DECLARE_WITH_GRADIENT(absolute);
DECLARE_WITH_GRADIENT(square);
DECLARE_WITH_GRADIENT(square_root);
DECLARE_WITH_GRADIENT(sigmoid);
DECLARE_WITH_GRADIENT(log_sigmoid);
DECLARE_WITH_GRADIENT(hyperbolic_tangent);
DECLARE_WITH_GRADIENT(hard_tanh);
DECLARE_WITH_GRADIENT(soft_plus);
DECLARE_WITH_GRADIENT(threshold);
DECLARE_WITH_GRADIENT(elu);
DECLARE_WITH_GRADIENT(leaky_relu);
DECLARE_WITH_GRADIENT(parametric_relu);
DECLARE_WITH_GRADIENT(gated);
DECLARE_FORMULA(parametric_relu_slope_grad);
DECLARE_FORMULA(soft_shrink);
DECLARE_FORMULA(hard_shrink);
DECLARE_FORMULA(shrink_grad);
