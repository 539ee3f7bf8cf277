#include "kernels/random.h"

#include "core/twister.h"
#include "core/view.h"
#include "simd/simd.h"

static inline real uniform(uint32_t word, double a, double b)
{
    return (real)(twister_unit(word) * (b - a) + a);
}

static inline real bernoulli(uint32_t word, double p, UNUSED double unused)
{
    return twister_unit(word) <= p ? 1 : 0;
}

/* Takes the generator's words a stretch at a time, in a loop that the compiler vectorises. */
INLINE void fill(thnn_generator *g, thnn_inout output, real convert(uint32_t, double, double),
                 double first, double second)
{
    real *restrict to = output->data;
    for (int64_t left = count_of(output), n; left > 0; left -= n, to += n) {
        if (g->used >= THNN_GENERATOR_WORDS)
            twister_refill(g);
        n = min64(left, THNN_GENERATOR_WORDS - g->used);
        const uint32_t *words = g->words + g->used;
        for (int64_t i = 0; i < n; i++)
            to[i] = convert(twister_temper(words[i]), first, second);
        g->used += (uint32_t)n;
    }
}

void KERNEL(fill_uniform)(thnn_generator *g, thnn_inout output, double a, double b)
{
    fill(g, output, uniform, a, b);
}

void KERNEL(fill_bernoulli)(thnn_generator *g, thnn_inout output, double p)
{
    fill(g, output, bernoulli, p, 0);
}

void KERNEL(fill_normal)(thnn_generator *g, thnn_inout output, double mean, double std)
{
    real *to = output->data;
    for (int64_t i = 0, n = count_of(output); i < n; i++)
        to[i] = (real)(twister_normal(g) * std + mean);
}

void KERNEL(fill_slopes)(thnn_generator *g, thnn_inout slopes, thnn_in input, double lower,
                         double upper)
{
    const real *x = input->data;
    real *to = slopes->data;
    /* Signs are unpredictable, so look at the next word either way and only count it if used. */
    for (int64_t i = 0, n = count_of(slopes); i < n; i++) {
        if (g->used >= THNN_GENERATOR_WORDS)
            twister_refill(g);
        const real choices[] = {1, uniform(twister_temper(g->words[g->used]), lower, upper)};
        const bool drawn = x[i] <= 0;
        to[i] = choices[drawn];
        g->used += drawn;
    }
}
