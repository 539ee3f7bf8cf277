/* When a thread gives up on teams, on a clock of the test's own. */
#include "core/crowding.h"

#include <assert.h>

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, WORK = 50 * MICROSECOND };

/* Returns the time that `steps` take if a team needs `together` for each. */
static int64_t simulate(team_account *a, int64_t *now, int steps, int64_t together)
{
    const int64_t start = *now;
    for (int i = 0; i < steps; i++) {
        const bool alone = team_is_paused(a, *now);
        if (!alone)
            book_step(a, WORK, *now, *now + together);
        *now += alone ? WORK : together;
    }
    return *now - start;
}

int main(void)
{
    const int64_t steps = 100000, serial = steps * WORK;
    team_account account = NEW_TEAM_ACCOUNT;
    int64_t now = 1;

    /* On a free machine, a rare hiccup changes nothing. */
    simulate(&account, &now, 1, 10 * MILLISECOND);
    assert(simulate(&account, &now, steps, WORK / 2) == serial / 2);

    /* On a crowded one, the cost stays near that of one thread. */
    assert(simulate(&account, &now, steps, 5 * MILLISECOND) < serial * 11 / 10);

    /* Teams come back, even after the process has been stopped for an hour. */
    now += LONGEST_PAUSE;
    simulate(&account, &now, 1, (int64_t)3600 * 1000 * MILLISECOND);
    assert(simulate(&account, &now, steps, WORK / 2) <= serial / 2 + LONGEST_PAUSE);
    return 0;
}
