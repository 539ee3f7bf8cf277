#include "kernels/sparse/rows.h"

typedef struct {
    const row_update *update;
    entry_list entries;
    int64_t strips, owners;
    int grain; /* 2^grain neighbouring rows have one owner, so that few cache lines have two */
} ownership;

static void apply_owned(const ownership *o, uint64_t owner, range columns)
{
    enum { BLOCK = 256 };
    const row_update *u = o->update;
    const entry *next = o->entries.at, *const end = next + o->entries.count;
    if (o->owners == 1) {
        u->apply(u, next, end, columns);
        return;
    }
    const uint64_t owners = (uint64_t)o->owners;
    const side target = u->target_side;
    entry owned[BLOCK];
    while (next < end) {
        int count = 0;
        /* Ownership looks random, so a branch on it would mostly be mispredicted. */
        for (; next < end && count < BLOCK; next++) {
            owned[count] = *next;
            count += (hash_row(next->row[target] >> o->grain) >> 32) * owners >> 32 == owner;
        }
        u->apply(u, owned, owned + count, columns);
    }
}

static void update_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const ownership *o = context;
    for (int64_t item = begin; item < end; item++)
        apply_owned(o, (uint64_t)(item / o->strips),
                    share(o->update->width, STRIP, o->strips, item % o->strips));
}

void KERNEL(update_rows)(const row_update *u, entry_list entries)
{
    if (entries.count == 0 || u->width == 0)
        return;
    const double each = u->by_strips ? 2 * (double)u->width : row_cycles(u->width);
    const team workers = {.workers = workers_for((double)entries.count * each)};
    ownership o = {u, entries, .strips = u->by_strips ? ceil_div(u->width, STRIP) : 1};
    o.owners = parts_to_balance(o.strips, workers.workers);
    while (max64(abs64(u->target.stride), 1) << o.grain < CACHE_LINE / (int64_t)sizeof(real))
        o.grain++;
    team_run(&workers, o.strips * o.owners, update_task, &o);
}
