#include "core/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum { GRACE = 250 * 1000 * 1000 }; /* in nanoseconds: a shorter call always finishes */

_Thread_local bool is_watched;
static atomic_bool signalled;
static int64_t started;
static struct sigaction usual;

int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void note_signal(int number)
{
    signalled = true;
    usual.sa_handler(number);
}

void thnn_private_watch(bool on)
{
    if (!on) {
        if (is_watched)
            sigaction(SIGINT, &usual, NULL);
        is_watched = false;
        return;
    }
    struct sigaction present;
    sigaction(SIGINT, NULL, &present);
    if (present.sa_flags & SA_SIGINFO || present.sa_handler == SIG_DFL ||
        present.sa_handler == SIG_IGN)
        return;
    if (present.sa_handler != note_signal) /* as it is in a child that was forked during a watch */
        usual = present;
    signalled = false;
    started = nanoseconds();
    is_watched = true;
    present.sa_handler = note_signal;
    sigaction(SIGINT, &present, NULL);
}

bool interrupted(void) { return signalled && is_watched && nanoseconds() - started > GRACE; }
