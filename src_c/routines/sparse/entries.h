/* What the sparse layers share. Each reads its own format into a list of checked entries before
 * call_start. Lists live in the caller's SCRATCH_SCOPE. */
#pragma once

#include "core/check.h"
#include "core/scratch.h"
#include "kernels/sparse/sparse.h"

thnn_status allocate_entries(call *c, entry_list *entries, int64_t count) MUST_USE;

/* Entry e links row keys[e] + offset of `table` to sample e, with a value of 1. */
thnn_status read_keys(call *c, entry_list *entries, thnn_in keys, int64_t offset,
                      thnn_in table) MUST_USE;

/* Keeps the first entry of each key. */
thnn_status drop_repeated_keys(call *c, entry_list *entries) MUST_USE;

/* Divides each value by the number of entries that have its key. */
thnn_status divide_by_frequency(call *c, entry_list entries) MUST_USE;

static inline double float_at(thnn_in t, int64_t offset)
{
    return t->dtype == THNN_FLOAT32 ? ((const float *)t->data)[offset]
                                    : ((const double *)t->data)[offset];
}

/* output[sample] = bias + the sum of value * table[key] */
void sparse_product(thnn_inout output, thnn_in table, thnn_in bias, entry_list entries);

/* sums += scale * the sum of the rows of `batch` */
void add_batch_sum(thnn_inout sums, thnn_in batch, double scale);

/* target += factor * source */
void add_multiple(thnn_inout target, thnn_in source, double factor);
