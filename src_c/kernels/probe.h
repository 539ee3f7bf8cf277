/* The functions of simd/vmath.h as formulas, for the tests of their accuracy. */
#pragma once

#include "kernels/map.h"

DECLARE_FORMULA(vexp);
DECLARE_FORMULA(vexpm1);
DECLARE_FORMULA(vlog);
DECLARE_FORMULA(vlog1p);
DECLARE_FORMULA(vtanh);
