/* The machine's limits. Each is the best of a few trials, since interference only ever slows. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

/* Enough independent sums to fill every FMA pipe, and few enough to stay in registers. */
#ifdef __aarch64__
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif
enum { STEPS = 1 << 20, FMA_TRIALS = 15, COPY_TRIALS = 3, COPIED_PER_TRIAL = 64 << 20 };

/* Defines a function that runs the chains on vectors of one width, and returns its FLOPs. */
#define DEFINE_CHAINS(name, bytes) \
    static double name(void) \
    { \
        typedef float vec __attribute__((vector_size(bytes))); \
        volatile vec opaque = (vec){0} + 1e-9f; \
        const vec rate = opaque; \
        vec sums[CHAINS]; \
        for (int chain = 0; chain < CHAINS; chain++) \
            sums[chain] = opaque; \
        for (int step = 0; step < STEPS; step++) \
            for (int chain = 0; chain < CHAINS; chain++) \
                sums[chain] += sums[chain] * rate; \
        for (int chain = 0; chain < CHAINS; chain++) \
            opaque = sums[chain]; \
        return 2.0 * STEPS * CHAINS * (bytes / sizeof(float)); \
    }

DEFINE_CHAINS(chains_128, 16)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_CHAINS(chains_256, 32) __attribute__((target("avx512f")))
DEFINE_CHAINS(chains_512, 64)
#endif

    static double run_chains(const char *isa __attribute__((unused)))
{
#ifdef __x86_64__
    if (!strcmp(isa, "avx512"))
        return chains_512();
    if (!strcmp(isa, "avx2"))
        return chains_256();
#endif
    return chains_128();
}

static double fma_peak(const char *isa, int threads)
{
    double best = 0;
    for (int trial = 0; trial < FMA_TRIALS; trial++) {
        double flops = 0;
        const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads) reduction(+ : flops)
        flops += run_chains(isa);
        best = fmax(best, flops / (omp_get_wtime() - start));
    }
    return best;
}

/* Each thread copies its own share again and again, so that a small one stays in its cache. */
static double copy_bandwidth(char *memory, size_t footprint, int threads)
{
    const size_t share = footprint / 2 / threads / 64 * 64;
    const size_t repeats = (COPIED_PER_TRIAL + footprint - 1) / footprint;
    double best = 0;
    for (int trial = 0; trial < COPY_TRIALS; trial++) {
        const double start = omp_get_wtime();
#pragma omp parallel for num_threads(threads) schedule(static)
        for (int thread = 0; thread < threads; thread++) {
            char *source = memory + 2 * share * thread;
            for (size_t repeat = 0; repeat < repeats; repeat++) {
                memcpy(source + share, source, share);
                __asm__ volatile("" ::: "memory"); /* keeps the repeats from being merged */
            }
        }
        best = fmax(best, 2.0 * share * threads * repeats / (omp_get_wtime() - start));
    }
    return best;
}

limits measure_limits(const char *isa, int threads)
{
    limits machine = {.flops = fma_peak(isa, threads)};
    const size_t largest = (size_t)SMALLEST_FOOTPRINT << (FOOTPRINTS - 1);
    char *memory = memset(allocate(largest), 1, largest);
    for (int i = 0; i < FOOTPRINTS; i++)
        machine.bandwidth[i] = copy_bandwidth(memory, (size_t)SMALLEST_FOOTPRINT << i, threads);
    free(memory);
    return machine;
}

double bandwidth_at(const limits *machine, double footprint)
{
    const double place = fmin(fmax(log2(footprint / SMALLEST_FOOTPRINT), 0), FOOTPRINTS - 1);
    const double below = machine->bandwidth[(int)floor(place)];
    const double above = machine->bandwidth[(int)ceil(place)];
    return below + (place - floor(place)) * (above - below);
}
