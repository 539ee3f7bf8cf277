/* Torch7's random stream: one seed gives the numbers that it gave there. */
#ifndef THNN_RANDOM_H
#define THNN_RANDOM_H

#include "core.h"

#define THNN_GENERATOR_WORDS 624

/* MT19937. Seed it before use, and use it from one thread at a time. */
typedef struct {
    uint32_t words[THNN_GENERATOR_WORDS];
    uint32_t used;
    bool has_spare_normal;
    double spare_normal;
} thnn_generator;

THNN_API void thnn_seed(thnn_generator *generator, uint32_t seed);
THNN_API uint32_t thnn_random(thnn_generator *generator);

/* These fill a floating tensor in C order. Both dtypes consume the same draws. */
THNN_API thnn_status thnn_uniform(thnn_generator *generator, thnn_inout output, double a, double b);
THNN_API thnn_status thnn_normal(thnn_generator *generator, thnn_inout output, double mean,
                                 double std);
THNN_API thnn_status thnn_bernoulli(thnn_generator *generator, thnn_inout output, double p);

/* Fills an int64 tensor of n elements with a permutation of 0 to n - 1. */
THNN_API thnn_status thnn_randperm(thnn_generator *generator, thnn_inout output);

#endif
