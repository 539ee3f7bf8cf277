/* Work space. Each calling thread has a stack of it, which is kept between calls. */
#pragma once

#include "core/base.h"

typedef struct {
    size_t used;
    struct spill *spills;
} scratch_mark;

scratch_mark scratch_open(void);
void scratch_close(const scratch_mark *mark);

/* What scratch_take returns is given back when the enclosing SCRATCH_SCOPE ends. */
#define SCRATCH_SCOPE \
    const scratch_mark scratch_mark_ UNUSED __attribute__((cleanup(scratch_close))) = scratch_open()

/* Room for `count` items, aligned to a cache line and not cleared, or NULL. Tasks get theirs from
 * their team instead, so that no allocation can fail once a public routine has begun to write. */
void *scratch_take(int64_t count, size_t item_bytes) MUST_USE;

/* Points `pointer` at `count` items, or returns a memory error. */
#define TAKE_SCRATCH(pointer, count) \
    TRY(((pointer) = scratch_take(count, sizeof *(pointer))) ? THNN_OK : THNN_MEMORY_ERROR)
