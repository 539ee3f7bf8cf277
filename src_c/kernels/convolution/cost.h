/* Estimates of a method's time, which only serve to compare it with another's. */
#pragma once

#include "kernels/convolution/convolution.h"

enum { COST_TERMS = 6 };

/* How often a method does each kind of work, and the cycles for doing it once. Those are fitted to
 * the ratio of two methods' times on random shapes, by benchmarks/fit_costs.py. */
typedef struct {
    struct {
        double count, cycles;
    } terms[COST_TERMS];
} cost;

static inline double cycles_of(cost c)
{
    double cycles = 0;
    for (int i = 0; i < COST_TERMS; i++)
        cycles += c.terms[i].count * c.terms[i].cycles;
    return cycles;
}

/* For the fit: those of a direct and of a Winograd forward pass, and of a data gradient by phases
 * and by spreading. */
DECLARE_ENGINE(void, conv_costs, const convolution *conv, cost costs[4]);
