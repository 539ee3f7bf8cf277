/* MT19937, and the way Torch7 turns its words into numbers. */
#pragma once

#include "core/base.h"
#include "thnn/random.h"

void twister_refill(thnn_generator *g);

static inline uint32_t twister_temper(uint32_t word)
{
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
}

static inline uint32_t twister_next(thnn_generator *g)
{
    if (g->used >= THNN_GENERATOR_WORDS)
        twister_refill(g);
    return twister_temper(g->words[g->used++]);
}

/* A word as a number in [0, 1). */
static inline double twister_unit(uint32_t word) { return word * 0x1p-32; }

/* Mean 0, variance 1. */
double twister_normal(thnn_generator *g);
