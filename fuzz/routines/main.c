/* A libFuzzer target for the C routines.
 *
 * An input picks a module and describes its arguments. The module's routines then run in turn and
 * share arguments by name, so that a backward pass gets what the forward pass left. Besides the
 * sanitizers' rules, each call must keep these promises: a refusal writes nothing, inputs stay as
 * they were, and the results have the same bits on any number of threads.
 *
 * With THNN_FUZZ_TRACE set, it prints each call before making it. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "placement.h"
#include "repair.h"

bool thnn_private_use_isa(const char *name);
void thnn_private_allow_convolution(uint32_t methods);

enum { MOST_REPAIRS = 24, MOST_ROUTINES = 1024, CONVOLUTION_METHODS = 17 };

static bool tracing;
static int64_t successes[MOST_ROUTINES];

typedef struct {
    thnn_status status;
    thnn_tensor results[MAX_PARAMETERS];
} outcome;

static void require(bool kept, const routine *r, const char *subject, const char *fault)
{
    if (!kept) {
        fprintf(stderr, "%s: %s %s\n", r->name, subject, fault);
        abort();
    }
}

static void print_list(const char *label, int count, const int64_t *values)
{
    fprintf(stderr, "%s(", label);
    for (int i = 0; i < count; i++)
        fprintf(stderr, "%" PRId64 ",", values[i]);
    fputs(")", stderr);
}

static void print_call(const routine *r, const argument *arguments)
{
    fprintf(stderr, "%s on %d threads\n", r->name, thnn_get_num_threads());
    for (int i = 0; i < r->count; i++) {
        const argument *a = &arguments[i];
        const kind k = r->parameters[i].kind;
        fprintf(stderr, "  %s ", r->parameters[i].name);
        if (is_tensor(k) && a->tensor) {
            fprintf(stderr, "at %p, dtype %d", a->tensor->data, a->tensor->dtype);
            print_list(", shape ", a->tensor->rank, a->tensor->size);
            print_list(", strides ", a->tensor->rank, a->tensor->stride);
        } else if (k == KIND_PER_AXIS) {
            print_list("", a->per_axis.count % 4, a->per_axis.value);
        } else if (k == KIND_NUMBER) {
            fprintf(stderr, "%g", a->number);
        } else if (k == KIND_INTEGER || k == KIND_FLAG) {
            fprintf(stderr, "%" PRId64, k == KIND_FLAG ? a->flag : a->integer);
        }
        fputs("\n", stderr);
    }
}

static outcome attempt(scope *s, const routine *r, int threads)
{
    argument arguments[MAX_PARAMETERS] = {0};
    placement placed[MAX_PARAMETERS] = {0};
    thnn_generator generator;
    thnn_seed(&generator, 1);
    for (int i = 0; i < r->count; i++) {
        const parameter *p = &r->parameters[i];
        if (p->kind == KIND_UNUSED)
            continue;
        variable *v = variable_for(s, p);
        if (p->kind > KIND_GENERATOR) {
            arguments[i] = v->setting;
        } else if (v->oddity != ABSENT && p->kind == KIND_GENERATOR) {
            arguments[i].generator = &generator;
        } else if (v->oddity != ABSENT) {
            placement *earlier = &placed[i ? v->genes.style % i : 0];
            /* The filler differs between attempts, so an element left unwritten shows. */
            place(&placed[i], v, p->kind, earlier->host ? earlier : NULL, (uint8_t)threads);
            arguments[i].tensor = &placed[i].view;
        }
    }

    thnn_set_num_threads(threads);
    if (tracing)
        print_call(r, arguments);
    outcome o = {.status = r->call(arguments)};
    if (tracing && o.status != THNN_OK)
        fprintf(stderr, "%s\n", thnn_last_error());

    const bool refused = o.status != THNN_OK && o.status != THNN_MEMORY_ERROR;
    require(o.status == THNN_OK || strstr(thnn_last_error(), r->name) == thnn_last_error(), r,
            "the message", "does not name the routine");
    for (int i = 0; i < r->count; i++) {
        const parameter *p = &r->parameters[i];
        if (refused || !(placed[i].may_change || placed[i].resized))
            require(is_unchanged(&placed[i]), r, p->name, "was written");
        if (o.status == THNN_OK && placed[i].host && p->kind != KIND_IN)
            o.results[i] = gather(&placed[i].view);
    }
    for (int i = 0; i < r->count; i++)
        release(&placed[i]);
    return o;
}

static bool is_nan(const thnn_tensor *t, int64_t i)
{
    return t->dtype == THNN_FLOAT32 ? isnan(((float *)t->data)[i])
                                    : t->dtype == THNN_FLOAT64 && isnan(((double *)t->data)[i]);
}

/* Which NaN an operation passes on is the compiler's choice, so any two count as the same. */
static bool same_bits(const thnn_tensor *a, const thnn_tensor *b)
{
    const size_t bytes = element_bytes(a);
    const int64_t count = a->data ? element_count(a) : 0;
    if (count == 0 || memcmp(a->data, b->data, (size_t)count * bytes) == 0)
        return true;
    for (int64_t i = 0; i < count; i++)
        if (memcmp((char *)a->data + i * bytes, (char *)b->data + i * bytes, bytes) != 0 &&
            !(is_nan(a, i) && is_nan(b, i)))
            return false;
    return true;
}

static void exercise(scope *s, const routine *r, int threads)
{
    outcome serial = attempt(s, r, 1);
    for (int repairs = 0; serial.status != THNN_OK; repairs++) {
        if (repairs == MOST_REPAIRS || !repair(s, thnn_last_error()))
            return;
        serial = attempt(s, r, 1);
    }
    successes[r - routines]++;

    const outcome parallel = attempt(s, r, threads);
    require(parallel.status == THNN_OK || parallel.status == THNN_MEMORY_ERROR, r, "the call",
            "is refused on more threads");
    for (int i = 0; i < r->count; i++) {
        const parameter *p = &r->parameters[i];
        require(parallel.status != THNN_OK || same_bits(&serial.results[i], &parallel.results[i]),
                r, p->name, "depends on the threads, or on what its memory held");
        free(parallel.results[i].data);
        if (serial.results[i].data || serial.results[i].rank) {
            variable *v = variable_for(s, p);
            reshape(v, serial.results[i].rank, serial.results[i].size);
            v->dense.data = serial.results[i].data;
        }
    }
}

static bool same_module(const routine *a, const routine *b)
{
    return b < routines + routine_count && strcmp(a->module, b->module) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static const char *const isas[] = {"avx512", "avx2", "neon", "baseline"};
    static const int thread_counts[] = {2, 3, 7};
    struct {
        uint8_t routine[2], dtype, isa, threads, method;
    } choice;
    scope s = {.bytes = bytes, .bytes_left = count};
    take_bytes(&s, &choice, sizeof choice);

    s.dtype = choice.dtype & 1 ? THNN_FLOAT64 : THNN_FLOAT32;
    for (int isa = choice.isa % 4; !thnn_private_use_isa(isas[isa]);)
        isa++;
    const int method = choice.method % (CONVOLUTION_METHODS + 3); /* the others allow them all */
    thnn_private_allow_convolution(method < CONVOLUTION_METHODS ? 1u << method
                                                                : (1u << CONVOLUTION_METHODS) - 1);

    const routine *first = &routines[(choice.routine[0] | choice.routine[1] << 8) % routine_count];
    for (const routine *r = first; same_module(first, r); r++)
        exercise(&s, r, thread_counts[choice.threads % 3]);
    for (int i = 0; i < s.count; i++)
        drop_elements(&s.variables[i]);
    return 0;
}

/* A routine that only ever refuses has had its checks fuzzed, but not its kernel. */
static void report_reach(void)
{
    int reached = 0;
    for (int i = 0; i < routine_count; i++) {
        reached += successes[i] > 0;
        if (!successes[i] && !tracing)
            fprintf(stderr, "no valid call of %s\n", routines[i].name);
    }
    fprintf(stderr, "%d of %d routines ran to the end\n", reached, routine_count);
}

/* LLVM's OpenMP runtime loses a little memory when a team changes its size. */
const char *__lsan_default_suppressions(void) { return "leak:libomp.so"; }

__attribute__((constructor)) static void start(void)
{
    tracing = getenv("THNN_FUZZ_TRACE");
    atexit(report_reach);
}
