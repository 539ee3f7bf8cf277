/* Estimates of a method's time, which serve to compare it with another's. */
#pragma once

#include <math.h>

#include "kernels/convolution/convolution.h"

enum { COST_TERMS = 14 };

/* How often a method does each kind of work, and the cycles for doing it once. Those are fitted to
 * times on random shapes, by benchmarks/fit_costs.py. */
typedef struct {
    double count, cycles;
} cost_term;

typedef struct {
    cost_term terms[COST_TERMS];
} cost;

#define UNABLE ((cost){{{INFINITY, 1}}})

static inline double cycles_of(cost c)
{
    double cycles = 0;
    for (int i = 0; i < COST_TERMS; i++)
        cycles += c.terms[i].count * c.terms[i].cycles;
    return cycles;
}

/* For the fit. If set, it receives the cost of each method that this thread chooses. */
extern _Thread_local cost *conv_cost_witness;
