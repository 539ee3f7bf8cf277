/* The one place where threads start.
 *
 * Results must have the same bits on any number of threads. A task may therefore be handed any
 * range of items, and what it computes for an item must not depend on that range. To sum across
 * items, cut them by shape alone, keep a partial sum for each, and add those in order.
 *
 * After Ctrl-C, items may be left undone. A task whose one item can take seconds asks
 * `interrupted` itself. */
#pragma once

#include "core/interrupt.h"
#include "core/scratch.h"

/* Does items `begin` to `end - 1`, never an empty range. `scratch` is the worker's own. */
typedef void task(const void *context, int64_t begin, int64_t end, void *scratch);

/* How many workers are worth waking for about this many CPU cycles of work. */
int workers_for(double cycles);
int workers_among(int threads, double cycles);

typedef struct {
    int workers;
    char *scratch;
    int64_t scratch_bytes; /* for each worker */
    /* For work that is bound by arithmetic. Workers then take items as they come free, rather than
     * the same share in every call, which their caches may still hold. */
    bool on_demand;
} team;

/* Takes each worker's scratch inside the caller's SCRATCH_SCOPE. An engine with several steps
 * forms its team first, so that it fails before it writes or not at all. */
thnn_status team_form(team *t, int workers, int64_t scratch_bytes) MUST_USE;

void team_run(const team *t, int64_t items, task *run, const void *context);

/* One step, without scratch or with it. */
void parallel_for(int64_t items, double cycles_each, task *run, const void *context);
thnn_status parallel_for_with_scratch(int64_t items, double cycles_each, int64_t scratch_bytes,
                                      task *run, const void *context) MUST_USE;

/* For a step on which the safety of later ones rests, such as a check of indices. */
void parallel_for_to_the_end(int64_t items, double cycles_each, task *run, const void *context);
