#include "core/twister.h"

#include <math.h>

enum { WORDS = THNN_GENERATOR_WORDS, LAG = 397 };

void thnn_seed(thnn_generator *generator, uint32_t seed)
{
    for (uint32_t i = 0; i < WORDS; i++) {
        generator->words[i] = seed;
        seed = 1812433253 * (seed ^ seed >> 30) + i + 1;
    }
    generator->used = WORDS;
    generator->has_spare_normal = false;
    generator->spare_normal = 0;
}

static inline uint32_t twist(uint32_t word, uint32_t next, uint32_t lagged)
{
    const uint32_t joined = (word & 0x80000000) | (next & 0x7fffffff);
    return lagged ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
}

/* Split where the indices wrap, so that the loops vectorise. */
void twister_refill(thnn_generator *g)
{
    uint32_t *w = g->words;
    for (int i = 0; i < WORDS - LAG; i++)
        w[i] = twist(w[i], w[i + 1], w[i + LAG]);
    for (int i = WORDS - LAG; i < WORDS - 1; i++)
        w[i] = twist(w[i], w[i + 1], w[i + LAG - WORDS]);
    w[WORDS - 1] = twist(w[WORDS - 1], w[0], w[LAG - 1]);
    g->used = 0;
}

uint32_t thnn_random(thnn_generator *generator) { return twister_next(generator); }

double twister_normal(thnn_generator *g)
{
    g->has_spare_normal = !g->has_spare_normal;
    if (!g->has_spare_normal)
        return g->spare_normal;
    const double angle = 2 * M_PI * twister_unit(twister_next(g));
    const double radius = sqrt(-2 * log(1 - twister_unit(twister_next(g))));
    g->spare_normal = radius * sin(angle);
    return radius * cos(angle);
}
