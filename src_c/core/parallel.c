#include "core/parallel.h"

#ifdef _OPENMP
#include <omp.h>
#include <stdatomic.h>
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
#endif

void team_run(const team *t, int64_t items, task *run, const void *context)
{
#ifdef _OPENMP
    if (t->workers > 1 && items > 1) {
        atomic_llong next = 0;
#pragma omp parallel num_threads((int)min64(t->workers, items))
        {
            /* The runtime may grant fewer threads than were asked for. */
            const int64_t workers = omp_get_num_threads(), worker = omp_get_thread_num();
            void *scratch = t->scratch ? t->scratch + worker * t->scratch_bytes : NULL;
            if (t->on_demand && items > 2 * workers)
                run_on_demand(&next, items, workers, run, context, scratch);
            else
                run(context, items * worker / workers, items * (worker + 1) / workers, scratch);
        }
        return;
    }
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
