#define _GNU_SOURCE /* for dl_iterate_phdr */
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
#include <stdlib.h>

#include "core/quota.h"

static int quota = THNN_MAX_THREADS;
static bool forked;

/* The child inherits libgomp's record of a team but not its threads, and would wait for ever. */
static void note_fork(void) { forked = true; }

#ifdef __linux__
#include <link.h>

/* Libraries are listed in the order in which they were loaded. */
static int which_came_first(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *data)
{
    return strstr(library->dlpi_name, "/libgomp")   ? 1
           : strstr(library->dlpi_name, "/libthnn") ? -1
                                                    : 0;
}

/* Whether this process was forked before it loaded thnn, and may have inherited a team that another
 * library, such as PyTorch, had started. */
static bool missed_a_fork(void)
{
    enum { FORKED_WITHOUT_EXEC = 0x40 };
    unsigned flags = 0;
    char line[256] = "";
    FILE *file = fopen("/proc/self/stat", "r");
    if (!file)
        return false;
    const char *after_name = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    if (after_name)
        sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return flags & FORKED_WITHOUT_EXEC && dl_iterate_phdr(which_came_first, NULL) > 0;
}
#else
static bool missed_a_fork(void) { return false; }
#endif

__attribute__((constructor)) static void read_environment(void)
{
    if (!getenv("OMP_NUM_THREADS"))
        quota = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    forked = missed_a_fork();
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
