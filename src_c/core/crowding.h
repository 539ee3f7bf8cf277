/* A team waits for its last member, and one whose core is taken by another program comes
 * milliseconds late. For short steps that is a hundred times worse than having no team. So each
 * calling thread keeps account of what teams save it, and works alone for a while if they lose. */
#pragma once

#include "core/base.h"

/* In nanoseconds. */
enum { MOST_CREDIT = 20 * 1000 * 1000, LONGEST_PAUSE = 500 * 1000 * 1000 };

/* A pause is this many times the loss that caused it, which bounds the cost of trying again. */
enum { PAUSE_PER_LOSS = 16 };

typedef struct {
    int64_t credit, paused_until;
} team_account;

#define NEW_TEAM_ACCOUNT {.credit = MOST_CREDIT}

static inline bool team_is_paused(const team_account *a, int64_t now)
{
    return now < a->paused_until;
}

/* `busy` is the sum of the workers' own times, for a step that ran from `start` to `end`. */
static inline void book_step(team_account *a, int64_t busy, int64_t start, int64_t end)
{
    a->credit = min64(a->credit + busy - (end - start), MOST_CREDIT);
    if (a->credit < 0) {
        a->paused_until = end + min64(-a->credit * PAUSE_PER_LOSS, LONGEST_PAUSE);
        a->credit = 0;
    }
}
