#include "routines/sparse/entries.h"

thnn_status allocate_entries(call *c, entry_list *entries, int64_t count)
{
    *entries = (entry_list){scratch_take(count, sizeof(entry)), count};
    return entries->at ? THNN_OK : FAIL(MEMORY, "out of memory for %" PRId64 " entries", count);
}

static thnn_status refuse_key(call *c, thnn_in keys, int64_t key, int64_t offset, thnn_in table)
{
    if (offset)
        return FAIL(INDEX,
                    "%s holds %" PRId64 " and keysOffset is %" PRId64
                    ", expected their sum to be a row of %s, which has shape %s",
                    name_of(keys), key, offset, name_of(table), SHAPE_TEXT(table));
    return FAIL(INDEX, "%s holds %" PRId64 ", expected a row of %s, which has shape %s",
                name_of(keys), key, name_of(table), SHAPE_TEXT(table));
}

thnn_status read_keys(call *c, entry_list *entries, thnn_in keys, int64_t offset, thnn_in table)
{
    TRY(call_pack(c, keys));
    TRY(allocate_entries(c, entries, count_of(keys)));
    const int64_t *key = keys->data, rows = table->size[0], count = entries->count;
    for (int64_t e = 0, row; e < count; e++) {
        if (__builtin_add_overflow(key[e], offset, &row) || row < 0 || row >= rows)
            return refuse_key(c, keys, key[e], offset, table);
        entries->at[e] = (entry){{[KEY] = row, [SAMPLE] = e}, 1};
    }
    return THNN_OK;
}

/* Counts by key. It is a hash table because an array of counts would be as long as the layer's. */
typedef struct {
    struct key_slot {
        int64_t key, count;
    } *slots;
    int bits;
} key_counts;

static thnn_status start_counting(call *c, key_counts *counts, int64_t entries)
{
    counts->bits = 1;
    while ((int64_t)1 << counts->bits < 2 * entries)
        counts->bits++;
    counts->slots = scratch_take((int64_t)1 << counts->bits, sizeof *counts->slots);
    if (!counts->slots)
        return FAIL(MEMORY, "out of memory for counting %" PRId64 " entries", entries);
    memset(counts->slots, 0, sizeof *counts->slots << counts->bits);
    return THNN_OK;
}

static inline int64_t *count_for(key_counts counts, int64_t key)
{
    const uint64_t last = ((uint64_t)1 << counts.bits) - 1;
    uint64_t at = hash_row(key) >> (64 - counts.bits);
    while (counts.slots[at].count && counts.slots[at].key != key)
        at = (at + 1) & last;
    counts.slots[at].key = key;
    return &counts.slots[at].count;
}

thnn_status drop_repeated_keys(call *c, entry_list *entries)
{
    SCRATCH_SCOPE;
    key_counts counts;
    TRY(start_counting(c, &counts, entries->count));
    int64_t kept = 0;
    for (int64_t e = 0; e < entries->count; e++) {
        entries->at[kept] = entries->at[e];
        kept += ++*count_for(counts, entries->at[e].row[KEY]) == 1;
    }
    entries->count = kept;
    return THNN_OK;
}

thnn_status divide_by_frequency(call *c, entry_list entries)
{
    SCRATCH_SCOPE;
    key_counts counts;
    TRY(start_counting(c, &counts, entries.count));
    for (int64_t e = 0; e < entries.count; e++)
        ++*count_for(counts, entries.at[e].row[KEY]);
    for (int64_t e = 0; e < entries.count; e++)
        entries.at[e].value /= (double)*count_for(counts, entries.at[e].row[KEY]);
    return THNN_OK;
}

void sparse_product(thnn_inout output, thnn_in table, thnn_in bias, entry_list entries)
{
    thnn_tensor biases = *bias;
    view_insert_axis(&biases, 0, output->size[0], 0);
    DISPATCH(map, output->dtype)(output, EXPRESSION(identity, {&biases}));
    DISPATCH(gather_rows, output->dtype)(output, table, entries);
}

void add_batch_sum(thnn_inout sums, thnn_in batch, double scale)
{
    DISPATCH(map_sum_channels, sums->dtype)(sums, EXPRESSION(identity, {batch}), 1, scale);
}

void add_multiple(thnn_inout target, thnn_in source, double factor)
{
    DISPATCH(map, target->dtype)(target, EXPRESSION(plus_multiple, {target, source}, {factor}));
}
