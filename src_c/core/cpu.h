/* Run-time choice among the builds of a kernel: one for each ISA and floating dtype. */
#pragma once

#include "core/base.h"

/* THNN_TARGET is the one ISA that a file's code can meet: a kernel's own, or in the other files
 * that of a library built for one CPU. It then fills every place in the tables. */
#ifdef THNN_TARGET
#define BUILD_OF(F, name, isa) BUILD_FOR(F, name, THNN_TARGET)
#else
#define BUILD_OF(F, name, isa) BUILD_FOR(F, name, isa)
#endif
#define BUILD_FOR(F, name, isa) BUILD_NAMED(F, name, isa)
#define BUILD_NAMED(F, name, isa) F(name##_##isa)

#if defined(__x86_64__)
typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512, ISA_COUNT } isa;
#define EACH_ISA(F, name) \
    BUILD_OF(F, name, baseline), BUILD_OF(F, name, avx2), BUILD_OF(F, name, avx512)
#elif defined(__aarch64__)
typedef enum { ISA_BASELINE, ISA_NEON, ISA_COUNT } isa;
#define EACH_ISA(F, name) BUILD_OF(F, name, baseline), BUILD_OF(F, name, neon)
#else
typedef enum { ISA_BASELINE, ISA_COUNT } isa;
#define EACH_ISA(F, name) BUILD_OF(F, name, baseline)
#endif

extern isa active_isa;
extern bool isa_refused; /* the one that is asked for cannot run here, so no call may start */

/* Makes the named ISA the active one, if it can run here. */
bool use_isa(const char *name);
thnn_status report_bad_isa(const char *routine) MUST_USE;

#define BOTH_DTYPES(name) name##_f32, name##_f64
#define BOTH_ADDRESSES(name) &name##_f32, &name##_f64

/* Declares every build of the object or function that a kernel file defines as KERNEL(name). */
#define DECLARE_KERNEL(type, name) \
    extern type EACH_ISA(BOTH_DTYPES, name); \
    UNUSED static type *const name##_builds[] = {EACH_ISA(BOTH_ADDRESSES, name)}

#define DECLARE_ENGINE(result, name, ...) \
    typedef result name##_signature(__VA_ARGS__); \
    DECLARE_KERNEL(name##_signature, name)

/* A pointer to the build for the active ISA. */
#define DISPATCH(name, dtype) (name##_builds[2 * active_isa + (dtype)])
