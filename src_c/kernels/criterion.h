/* The elementwise losses, as formulas. criterion.c shows their arguments. */
#pragma once

#include "kernels/map.h"

/* A gradient's last argument is dy. */
#define DECLARE_LOSS(name) \
    DECLARE_FORMULA(name); \
    DECLARE_FORMULA(name##_grad)

DECLARE_LOSS(absolute_error);
DECLARE_LOSS(squared_error);
DECLARE_LOSS(smooth_error);
DECLARE_LOSS(divergence);
DECLARE_LOSS(soft_hinge);
DECLARE_LOSS(entropy);
DECLARE_LOSS(weighted_entropy);
DECLARE_FORMULA(hinge);
DECLARE_FORMULA(hinge_grad);
DECLARE_FORMULA(signum);
DECLARE_FORMULA(improbable); /* 0 for a value from 0 to 1, and else 1 */
