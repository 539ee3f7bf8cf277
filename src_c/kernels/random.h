/* Fills dense tensors from Torch7's random stream, which is serial by nature. */
#pragma once

#include "core/cpu.h"
#include "thnn/random.h"

DECLARE_ENGINE(void, fill_uniform, thnn_generator *g, thnn_inout output, double a, double b);
DECLARE_ENGINE(void, fill_normal, thnn_generator *g, thnn_inout output, double mean, double std);
DECLARE_ENGINE(void, fill_bernoulli, thnn_generator *g, thnn_inout output, double p);

/* RReLU's slopes: a uniform draw where input <= 0, and else 1. */
DECLARE_ENGINE(void, fill_slopes, thnn_generator *g, thnn_inout slopes, thnn_in input, double lower,
               double upper);
