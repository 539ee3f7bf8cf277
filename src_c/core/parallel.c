#include "core/parallel.h"

#ifdef _OPENMP
#include <omp.h>
#include <stdatomic.h>
#include <time.h>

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
    return cycles < 2 * CYCLES_PER_WORKER ? 1 : workers_among(thnn_get_num_threads(), cycles);
}

thnn_status team_form(team *t, int workers, int64_t scratch_bytes)
{
    const int64_t pitch = round_up(scratch_bytes, CACHE_LINE) + (SANITIZED ? GUARD_BYTES : 0);
    *t = (team){.workers = workers, .scratch_bytes = pitch};
    TAKE_SCRATCH(t->scratch, capped_product(workers, pitch));
    for (int worker = 0; SANITIZED && worker < workers; worker++)
        poison(t->scratch + worker * pitch + scratch_bytes, pitch - scratch_bytes);
    return THNN_OK;
}

#ifdef _OPENMP
/* Takes ever smaller shares of what is left, so that a slow core holds nobody up for long. */
static void run_on_demand(atomic_llong *next, int64_t items, int64_t workers, task *run,
                          const void *context, void *scratch)
{
    for (;;) {
        const int64_t count = max64((items - *next) / (2 * workers), 1);
        const int64_t begin = atomic_fetch_add(next, count);
        if (begin >= items)
            return;
        run(context, begin, min64(begin + count, items), scratch);
    }
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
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
#pragma omp parallel num_threads((int)min64(t->workers, items))
    {
        const int64_t arrival = timed ? nanoseconds() : 0;
        /* The runtime may grant fewer threads than were asked for. */
        const int64_t workers = omp_get_num_threads(), worker = omp_get_thread_num();
        void *scratch = t->scratch ? t->scratch + worker * t->scratch_bytes : NULL;
        if (t->on_demand && items > 2 * workers)
            run_on_demand(&next, items, workers, run, context, scratch);
        else
            run(context, items * worker / workers, items * (worker + 1) / workers, scratch);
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
    if (items > 0)
        run(context, 0, items, t->scratch);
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
