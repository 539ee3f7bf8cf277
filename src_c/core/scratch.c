#include "core/scratch.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* A thread keeps no more than this between calls. Under AddressSanitizer it keeps nothing, so
 * that every block has guard zones of its own. */
static const size_t most_kept = SANITIZED ? 0 : (size_t)256 << 20;

/* A block that did not fit in the arena. The arena cannot move while it is in use, so it grows
 * when the outermost scope ends, and the same call then needs no allocation again. */
struct spill {
    struct spill *next;
};

typedef struct {
    char *arena;
    size_t capacity, used, peak; /* used and peak count spills too */
    struct spill *spills;
} scratch_stack;

static _Thread_local scratch_stack stack;
static pthread_key_t arena_key; /* frees a thread's arena when the thread ends */

__attribute__((constructor)) static void create_key(void) { pthread_key_create(&arena_key, free); }

static void *allocate(size_t bytes)
{
    const bool huge = bytes >= HUGE_PAGE / 2;
    void *block;
    if (posix_memalign(&block, huge ? HUGE_PAGE : CACHE_LINE, bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Besides sparing the TLB, huge pages spread a block evenly over the sets of L2. */
    if (huge)
        madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
}

scratch_mark scratch_open(void) { return (scratch_mark){stack.used, stack.spills}; }

void *scratch_take(int64_t count, size_t item_bytes)
{
    scratch_stack *s = &stack;
    const int64_t wanted = capped_product(max64(count, 1), (int64_t)item_bytes);
    if (wanted > THNN_MAX_ELEMENTS)
        return NULL;
    const size_t bytes = (size_t)round_up(wanted, CACHE_LINE);

    char *block;
    if (s->used + bytes <= s->capacity) {
        block = s->arena + s->used;
    } else {
        struct spill *spill = allocate(CACHE_LINE + bytes);
        if (!spill)
            return NULL;
        spill->next = s->spills;
        s->spills = spill;
        block = (char *)spill + CACHE_LINE;
        poison(spill + 1, CACHE_LINE - sizeof *spill);
        poison(block + count * (int64_t)item_bytes, (int64_t)bytes - count * (int64_t)item_bytes);
    }
    s->used += bytes;
    if (s->used > s->peak && s->used <= most_kept)
        s->peak = s->used;
    return block;
}

void scratch_close(const scratch_mark *mark)
{
    scratch_stack *s = &stack;
    while (s->spills != mark->spills) {
        struct spill *spill = s->spills;
        s->spills = spill->next;
        free(spill);
    }
    s->used = mark->used;
    if (s->used == 0 && s->peak > s->capacity) {
        const size_t bytes =
            s->peak < HUGE_PAGE / 4 ? s->peak : (size_t)round_up((int64_t)s->peak, HUGE_PAGE);
        free(s->arena);
        s->arena = allocate(bytes);
        s->capacity = s->peak = s->arena ? bytes : 0;
        pthread_setspecific(arena_key, s->arena);
    }
}
