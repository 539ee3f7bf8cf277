/* The functions of simd/vmath.h, for the tests of their accuracy. */
#pragma once

#include "core/cpu.h"

/* Applies the one that is named to n values in place, and tells whether there is one. */
DECLARE_ENGINE(bool, probe_math, const char *name, int64_t n, void *values);
