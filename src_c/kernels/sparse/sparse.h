/* The sparse engine. Entries link rows of a table to rows of a batch. Both are 2-d views of equal
 * width and any strides, and rows that no entry names are never touched. */
#pragma once

#include "kernels/map.h"

typedef enum { KEY, SAMPLE } side; /* the table's, and the batch's */

typedef struct {
    int64_t row[2]; /* by side */
    double value;
} entry;

typedef struct {
    entry *at;
    int64_t count;
} entry_list;

/* Spreads regular sequences of rows evenly over the high bits. */
static inline uint64_t hash_row(int64_t row) { return (uint64_t)row * 0x9e3779b97f4a7c15; }

/* batch[sample] += value * table[key] */
DECLARE_ENGINE(void, gather_rows, thnn_inout batch, thnn_in table, entry_list entries);

/* table[key] += scale * value * batch[sample] - decay * table[key], entry by entry. */
DECLARE_ENGINE(void, scatter_rows, thnn_inout table, thnn_in batch, entry_list entries,
               double scale, double decay);

/* table[key] = 0 */
DECLARE_ENGINE(void, clear_rows, thnn_inout table, entry_list entries);

/* Scales table[key] down to a p-norm of `limit`. Keys must be distinct. */
DECLARE_ENGINE(void, limit_norms, thnn_inout table, entry_list entries, double limit, double p);

/* What precedes the weights in a row of a table that normalises its values. */
enum { ROW_MAX, ROW_INVERSE_MAX, ROW_RATE, ROW_SHIFT, ROW_HEADER };

/* Normalises the entries' values, and copies them to the dense `values`. */
DECLARE_ENGINE(void, normalise_values, thnn_inout table, entry_list entries, thnn_inout values,
               bool train);

/* scatter_rows for a table that normalises, at each row's own rate. The row's shift first moves by
 * scale * dot(shift_batch[sample], weights). */
DECLARE_ENGINE(void, scatter_normalised, thnn_inout table, thnn_in shift_batch, thnn_in batch,
               entry_list entries, double scale, double decay);

/* Row e of the dense `rows` becomes value * g, where g = scale * batch[sample]. If the rows are
 * twice as wide as the batch, they become [g, value * g]. */
DECLARE_ENGINE(void, expand_rows, thnn_inout rows, thnn_in batch, entry_list entries, double scale);

DECLARE_FORMULA(plus_multiple); /* x + y * settings[0] */
