#include "core/threads.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "core/error.h"

static atomic_int chosen; /* 0 leaves it to the default */

thnn_status thnn_set_num_threads(int64_t count)
{
    if (count < 0 || count > THNN_MAX_THREADS)
        return report(__func__, THNN_VALUE_ERROR, "count is %" PRId64 ", expected 1 to %d", count,
                      THNN_MAX_THREADS);
    chosen = (int)count;
    return THNN_OK;
}

bool thread_count_is_chosen(void) { return chosen != 0; }

#ifdef _OPENMP

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int quota = THNN_MAX_THREADS;
static bool forked;

/* Reads up to two numbers from a file. Those that are absent, or "max", stay as they were. */
static void read_numbers(const char *path, int64_t *first, int64_t *second)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    UNUSED const int found = fscanf(file, "%" SCNd64 " %" SCNd64, first, second);
    fclose(file);
}

/* OpenMP counts the cores that the process may run on, but not a container's share of them. */
static int cgroup_quota(void)
{
    int64_t allowed = 0, period = 0, ignored;
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &allowed, &ignored);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &ignored);
    read_numbers("/sys/fs/cgroup/cpu.max", &allowed, &period);
    return allowed > 0 && period > 0 ? (int)min64(ceil_div(allowed, period), THNN_MAX_THREADS)
                                     : THNN_MAX_THREADS;
}

/* The child inherits libgomp's record of a team but not its threads, and would wait for ever. */
static void note_fork(void) { forked = true; }

__attribute__((constructor)) static void read_environment(void)
{
    if (!getenv("OMP_NUM_THREADS"))
        quota = cgroup_quota();
    pthread_atfork(NULL, NULL, note_fork);
}

int thnn_get_num_threads(void)
{
    const int count = chosen;
    /* OpenMP is asked every time, because that is where threadpoolctl sets its limits. */
    return forked ? 1 : count ? count : (int)min64(omp_get_max_threads(), quota);
}

#else

int thnn_get_num_threads(void) { return 1; }

#endif
