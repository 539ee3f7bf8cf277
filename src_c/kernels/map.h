/* The elementwise engine: a formula applied to tensors of any strides, and sums of its values.
 * Tensors need equal element counts, not equal shapes. Elements pair in C order. */
#pragma once

#include "core/cpu.h"

enum { MAP_MAX_INPUTS = 4, MAP_MAX_SETTINGS = 4, MAP_REPEAT = 4 };

/* Rows of `length` dense elements, of the inputs and then of the output. */
typedef struct {
    int64_t rows, length;
    void *data[MAP_MAX_INPUTS + 1];
    int64_t row_step[MAP_MAX_INPUTS + 1];
    /* An input's row is MAP_REPEAT equal vectors, used all along. */
    bool repeats[MAP_MAX_INPUTS + 1];
    bool beyond_cache; /* the output would be evicted before anyone reads it */
} map_block;

/* Made by FORMULA, in formula.h. */
typedef struct {
    void (*apply)(const map_block *block, const double *settings);
    int inputs;
    int cycles; /* for each vector, roughly */
} formula;

#define DECLARE_FORMULA(name) DECLARE_KERNEL(const formula, name##_formula)

typedef struct {
    const formula *const *builds;
    thnn_in inputs[MAP_MAX_INPUTS];
    double settings[MAP_MAX_SETTINGS];
} expression;

/* EXPRESSION(name, {tensors}, {settings}), where the settings may be left out. */
#define EXPRESSION(name, ...) (&(expression){.builds = name##_formula_builds, __VA_ARGS__})

DECLARE_FORMULA(constant); /* of no tensor: its one setting */
DECLARE_FORMULA(identity);
DECLARE_FORMULA(affine); /* x * settings[0] + settings[1] */
DECLARE_FORMULA(addition);
DECLARE_FORMULA(difference);
DECLARE_FORMULA(product);
DECLARE_FORMULA(quotient);
DECLARE_FORMULA(larger);
DECLARE_FORMULA(smaller);

/* output = e. The output may be the very elements of an input. */
DECLARE_ENGINE(void, map, thnn_inout output, const expression *e);

/* The sum of e, with partial sums in float64. */
DECLARE_ENGINE(double, map_sum, const expression *e);

/* sums[i] += scale * the sum of e at index i of `axis`. Here the inputs must have one shape. */
DECLARE_ENGINE(void, map_sum_channels, thnn_inout sums, const expression *e, int axis,
               double scale);
