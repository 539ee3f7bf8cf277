#include "core/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"

isa active_isa;
bool isa_refused;
static isa best_isa;
static char requested[32];

#if defined(__x86_64__)

#include <cpuid.h>

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static isa detect_isa(void)
{
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return ISA_BASELINE;

    /* XCR0 lists the registers that the operating system preserves. */
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned saved;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2))
        return ISA_BASELINE;

    const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
    return has_all(saved, SAVES_ZMM) && has_all(b, avx512) ? ISA_AVX512 : ISA_AVX2;
}

#else

/* NEON is part of every AArch64 CPU. */
static const char *const isa_names[] = {"baseline", "neon"};

static isa detect_isa(void) { return ISA_COUNT - 1; }

#endif

#ifdef THNN_TARGET
#define SPELLED(name) #name
#define NAME_OF(target) SPELLED(target)
static const char only_isa[] = NAME_OF(THNN_TARGET);
#else
static const char only_isa[] = "";
#endif

bool use_isa(const char *name)
{
    if (*only_isa && strcmp(name, only_isa) != 0)
        return false;
    for (int candidate = 0; candidate <= (int)best_isa; candidate++)
        if (strcmp(name, isa_names[candidate]) == 0) {
            active_isa = (isa)candidate;
            return true;
        }
    return false;
}

__attribute__((constructor)) static void choose_isa(void)
{
    active_isa = best_isa = detect_isa();
    const char *name = getenv("THNN_ISA");
    name = name && *name ? name : only_isa;
    if (*name && !use_isa(name)) {
        snprintf(requested, sizeof requested, "%s", name);
        isa_refused = true;
    }
}

thnn_status report_bad_isa(const char *routine)
{
    if (*only_isa)
        return report(routine, THNN_VALUE_ERROR,
                      "this build holds only %s, and THNN_ISA or the CPU needs another; "
                      "`make build` adds the rest",
                      only_isa);
    char choices[64] = "";
    for (int candidate = 0; candidate <= (int)best_isa; candidate++)
        strcat(strcat(choices, candidate ? ", " : ""), isa_names[candidate]);
    return report(routine, THNN_VALUE_ERROR, "THNN_ISA is '%s', but this CPU offers only %s",
                  requested, choices);
}

thnn_status thnn_get_build_info(thnn_build_info *info)
{
    if (!info)
        return report(__func__, THNN_TYPE_ERROR, "info is missing");
    if (isa_refused)
        return report_bad_isa("thnn");
    *info = (thnn_build_info){
        .isa = isa_names[active_isa],
#ifdef __clang__
        .compiler = __VERSION__,
#else
        .compiler = "GCC " __VERSION__,
#endif
        .version = THNN_VERSION,
#ifdef _OPENMP
        .openmp = true,
#endif
        .threads = thnn_get_num_threads(),
    };
    return THNN_OK;
}
