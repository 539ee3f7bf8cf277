#include "core/parallel.h"

#ifdef _OPENMP
#include <fenv.h>
#include <omp.h>
#include <stdatomic.h>

#include "core/crowding.h"
#include "core/threads.h"
#endif

/* Waking a team costs a few thousand cycles, so a worker must bring several times that.
 * Sanitized builds split sooner, so that small tests reach the seams between workers. */
enum { CYCLES_PER_WORKER = SANITIZED ? 500 : 10000 };
/* Under AddressSanitizer, what parts one worker's scratch from the next one's. */
enum { GUARD_BYTES = 4 * CACHE_LINE };

int workers_among(int threads, double cycles)
{
    const double worthwhile = cycles / CYCLES_PER_WORKER;
    return worthwhile >= threads ? threads : worthwhile < 2 ? 1 : (int)worthwhile;
}

int workers_for(double cycles)
{
#ifdef _OPENMP
    if (cycles >= 2 * CYCLES_PER_WORKER && omp_in_parallel()) /* a task may call an engine */
        return 1;
#endif
    return cycles < 2 * CYCLES_PER_WORKER ? 1 : workers_among(thnn_get_num_threads(), cycles);
}

thnn_status team_form(team *t, int workers, int64_t scratch_bytes)
{
    const int64_t pitch = round_up(scratch_bytes, CACHE_LINE) + (SANITIZED ? GUARD_BYTES : 0);
    *t = (team){.workers = workers, .scratch_bytes = pitch};
    TAKE_SCRATCH(t->scratch, capped_product(workers, pitch));
    for (int number = 0; SANITIZED && number < workers; number++)
        poison(t->scratch + number * pitch + scratch_bytes, pitch - scratch_bytes);
    return THNN_OK;
}

typedef struct {
    task *run;
    const void *context;
    void *scratch;
    int64_t piece; /* how many items to do before looking out for Ctrl-C */
} worker;

static worker new_worker(task *run, const void *context, void *scratch, int64_t items)
{
    return (worker){run, context, scratch, is_watched ? ceil_div(items, 512) : items};
}

/* Pieces grow until they take a noticeable time, so a short step is cut only thrice. */
static void work_on(worker *w, int64_t begin, int64_t end)
{
    enum { BRIEF = 10 * 1000 * 1000, GROWTH = 16 };
    while (end - begin > w->piece && !interrupted()) {
        const int64_t start = nanoseconds();
        w->run(w->context, begin, begin + w->piece, w->scratch);
        begin += w->piece;
        if (nanoseconds() - start < BRIEF)
            w->piece *= GROWTH;
    }
    if (begin < end && !interrupted())
        w->run(w->context, begin, end, w->scratch);
}

#ifdef _OPENMP
/* Takes ever smaller shares of what is left, so that a slow core holds nobody up for long. */
static void work_on_demand(worker *w, atomic_llong *next, int64_t items, int64_t workers)
{
    for (;;) {
        const int64_t count = max64((items - *next) / (2 * workers), 1);
        const int64_t begin = atomic_fetch_add(next, count);
        if (begin >= items)
            return;
        work_on(w, begin, min64(begin + count, items));
    }
}

/* What a thread takes over from the one that it works for. Rounding and the flushing of subnormals
 * belong to a thread, and would otherwise make bits depend on who computes them. */
typedef struct {
    fenv_t arithmetic;
    bool is_watched;
} thread_mode;

static void save_mode(thread_mode *mode)
{
    fegetenv(&mode->arithmetic);
    mode->is_watched = is_watched;
}

static void enter_mode(const thread_mode *mode)
{
    fesetenv(&mode->arithmetic);
    is_watched = mode->is_watched;
}

/* Returns false, having done nothing, while the cores seem to be taken. */
static bool run_together(const team *t, int64_t items, task *run, const void *context)
{
    static _Thread_local team_account account = NEW_TEAM_ACCOUNT;
    const bool timed = !thread_count_is_chosen();
    const int64_t start = timed ? nanoseconds() : 0;
    if (timed && team_is_paused(&account, start))
        return false;

    atomic_llong next = 0, busy = 0;
    thread_mode callers;
    save_mode(&callers);
#pragma omp parallel num_threads((int)min64(t->workers, items))
    {
        const int64_t arrival = timed ? nanoseconds() : 0;
        /* The runtime may grant fewer threads than were asked for. */
        const int64_t workers = omp_get_num_threads(), number = omp_get_thread_num();
        thread_mode own; /* other libraries use these threads too */
        if (number > 0) {
            save_mode(&own);
            enter_mode(&callers);
        }
        void *scratch = t->scratch ? t->scratch + number * t->scratch_bytes : NULL;
        worker w = new_worker(run, context, scratch, items);
        if (t->on_demand && items > 2 * workers)
            work_on_demand(&w, &next, items, workers);
        else
            work_on(&w, items * number / workers, items * (number + 1) / workers);
        if (number > 0)
            enter_mode(&own);
        if (timed)
            busy += nanoseconds() - arrival;
    }
    if (timed)
        book_step(&account, busy, start, nanoseconds());
    return true;
}
#endif

void team_run(const team *t, int64_t items, task *run, const void *context)
{
#ifdef _OPENMP
    if (t->workers > 1 && items > 1 && run_together(t, items, run, context))
        return;
#endif
    worker alone = new_worker(run, context, t->scratch, items);
    work_on(&alone, 0, items);
}

void parallel_for(int64_t items, double cycles_each, task *run, const void *context)
{
    team_run(&(team){.workers = workers_for((double)items * cycles_each)}, items, run, context);
}

thnn_status parallel_for_with_scratch(int64_t items, double cycles_each, int64_t scratch_bytes,
                                      task *run, const void *context)
{
    if (items == 0)
        return THNN_OK;
    SCRATCH_SCOPE;
    team t;
    TRY(team_form(&t, (int)min64(workers_for((double)items * cycles_each), items), scratch_bytes));
    team_run(&t, items, run, context);
    return THNN_OK;
}

void parallel_for_to_the_end(int64_t items, double cycles_each, task *run, const void *context)
{
    const bool watched = is_watched;
    is_watched = false;
    parallel_for(items, cycles_each, run, context);
    is_watched = watched;
}
