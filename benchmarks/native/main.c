/* Times kernels of the C library against the machine's FMA peak and copy bandwidth. */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

enum { ROUNDS = 9, NAME_BYTES = 160 };
static const double ROUND_SECONDS = 0.01;
static const char USAGE[] = "usage: bench-native [--threads N] [--limits] [PATTERN]\n"
                            "  PATTERN      a regular expression, sought in the kernels' names\n"
                            "  --threads N  instead of the library's default\n"
                            "  --limits     print the limits as JSON and stop\n"
                            "THNN_ISA chooses the ISA, for the kernels and for the FMA peak.";

static _Noreturn void fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(2);
}

void *allocate(size_t bytes)
{
    void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!memory)
        fail("out of memory");
    return memory;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double seconds_per_call(job *work, long calls)
{
    const double start = omp_get_wtime();
    for (long call = 0; call < calls; call++)
        work->kernel->run(work);
    return (omp_get_wtime() - start) / calls;
}

static double median_seconds(job *work)
{
    const long calls = (long)ceil(ROUND_SECONDS / fmax(seconds_per_call(work, 2), 1e-8));
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        rounds[round] = seconds_per_call(work, calls);
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    return rounds[ROUNDS / 2];
}

/* As in "GEMM 64x64 to 64". */
static void spell_name(char name[NAME_BYTES], const kernel *row)
{
    name += sprintf(name, "%.40s", row->name);
    for (size_t axis = 0; axis < COUNT(row->shape) && row->shape[axis]; axis++)
        name += sprintf(name, "%c%" PRId64, axis ? 'x' : ' ', row->shape[axis]);
    if (row->planes)
        sprintf(name, " to %" PRId64, row->planes);
}

/* Prints a kernel's row, against whichever limit is tighter. Returns whether the kernel ran. */
static bool report(const char *name, const kernel *row, const limits *machine)
{
    job work = {.kernel = row};
    row->prepare(&work);
    const bool ran = row->run(&work) == THNN_OK;
    if (ran) {
        const double seconds = median_seconds(&work);
        const double computing = work.flops / machine->flops;
        const double copying = work.bytes / bandwidth_at(machine, work.bytes);
        const bool computes = computing > copying;
        printf("%-46s %10.2f %8.1f %-7s %5.0f%%\n", name, seconds * 1e6,
               (computes ? work.flops : work.bytes) / seconds / 1e9, computes ? "GFLOP/s" : "GB/s",
               100 * fmax(computing, copying) / seconds);
    } else {
        printf("%-46s FAILED %s\n", name, thnn_last_error());
    }
    for (int i = 0; i < work.block_count; i++)
        free(work.blocks[i]);
    return ran;
}

static void print_limits_as_json(const limits *machine, int threads)
{
    printf("{\"threads\": %d, \"flops\": %g, \"footprints\": [", threads, machine->flops);
    for (int i = 0; i < FOOTPRINTS; i++)
        printf("%s%d", i ? ", " : "", SMALLEST_FOOTPRINT << i);
    printf("], \"bandwidths\": [");
    for (int i = 0; i < FOOTPRINTS; i++)
        printf("%s%g", i ? ", " : "", machine->bandwidth[i]);
    printf("]}\n");
}

static void print_heading(const limits *machine, const thnn_build_info *build)
{
    printf("thnn %s, %s, threads: %d\n", build->version, build->isa, build->threads);
    printf("FMA peak: %.0f GFLOP/s in float32\ncopy, GB/s by footprint:", machine->flops / 1e9);
    for (int i = 1; i < FOOTPRINTS; i += 2) {
        const int kb = SMALLEST_FOOTPRINT >> 10 << i;
        printf("  %d %s: %.0f", kb < 1024 ? kb : kb >> 10, kb < 1024 ? "kB" : "MB",
               machine->bandwidth[i] / 1e9);
    }
    printf("\n\n%-46s %10s %16s %6s\n", "kernel", "time, us", "rate", "limit");
}

static void set_threads(const char *text)
{
    char *end;
    const long count = strtol(text, &end, 10);
    if (*end || count < 1)
        fail("--threads takes a positive number");
    if (thnn_set_num_threads(count) != THNN_OK)
        fail(thnn_last_error());
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"threads", required_argument, NULL, 't'}, {"limits", no_argument, NULL, 'l'}, {0}};
    bool limits_only = false;
    for (int option; (option = getopt_long(argc, argv, "t:", options, NULL)) != -1;) {
        if (option == 't')
            set_threads(optarg);
        else if (option == 'l')
            limits_only = true;
        else
            fail(USAGE);
    }
    if (argc - optind > 1)
        fail(USAGE);
    regex_t pattern;
    if (regcomp(&pattern, optind < argc ? argv[optind] : ".", REG_EXTENDED | REG_ICASE | REG_NOSUB))
        fail("PATTERN is not a regular expression");
    thnn_build_info build;
    if (thnn_get_build_info(&build) != THNN_OK)
        fail(thnn_last_error());

    const limits machine = measure_limits(build.isa, build.threads);
    if (limits_only) {
        print_limits_as_json(&machine, build.threads);
        return 0;
    }
    int matched = 0, failed = 0;
    for (size_t i = 0; i < kernel_count; i++) {
        char name[NAME_BYTES];
        spell_name(name, &kernels[i]);
        if (regexec(&pattern, name, 0, NULL, 0))
            continue;
        if (!matched++)
            print_heading(&machine, &build);
        failed += !report(name, &kernels[i], &machine);
    }
    regfree(&pattern);
    if (!matched)
        fail("no kernel matches PATTERN");
    return failed > 0;
}
