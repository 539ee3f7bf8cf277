#include "kernels/probe.h"

#include "kernels/formula.h"

FORMULA(vexp, 1, 0, COSTLY);
FORMULA(vexpm1, 1, 0, COSTLY);
FORMULA(vlog, 1, 0, COSTLY);
FORMULA(vlog1p, 1, 0, COSTLY);
FORMULA(vtanh, 1, 0, COSTLY);
