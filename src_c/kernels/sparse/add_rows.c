/* Adds multiples of rows to rows. Consecutive entries with one target are summed in registers. */
#include "kernels/formula.h"
#include "kernels/sparse/rows.h"

static inline vec plus_multiple(vec x, vec y, vec factor) { return vfma(y, factor, x); }
FORMULA(plus_multiple, 2, 1, CHEAP);

enum { TILE = 4, ENTRIES_AHEAD = 12 };

INLINE const entry *end_of_run(const entry *first, const entry *end, side target)
{
    const entry *e = first + 1;
    while (e < end && e->row[target] == first->row[target])
        e++;
    return e;
}

/* The last element is fetched too, since rows seldom start on a cache line. */
INLINE void prefetch(const real *p, int64_t count)
{
    for (int64_t j = 0; j < count; j += CACHE_LINE / (int64_t)sizeof(real))
        __builtin_prefetch(p + j);
    __builtin_prefetch(p + count - 1);
}

/* `count` vectors of `lanes` elements each, for one run. Keys jump about, so the table is fetched
 * ahead, as far as `last`. */
INLINE void add_vectors(const row_update *u, const entry *first, const entry *end,
                        const entry *last, int64_t column, int count, int64_t lanes)
{
    const matrix table = u->target_side == KEY ? u->target : u->source;
    real *target = element(u->target, first->row[u->target_side], 0) + column;
    vec sums[TILE];
    UNROLL
    for (int j = 0; j < count; j++)
        sums[j] = vload_upto(target + j * LANES, lanes);
    for (const entry *e = first; e < end; e++) {
        const real *source = element(u->source, e->row[!u->target_side], 0) + column;
        const vec factor = vsplat(u->scale * (real)e->value);
        const entry *ahead = e + min64(ENTRIES_AHEAD, last - e);
        prefetch(element(table, ahead->row[KEY], 0) + column, count * min64(lanes, LANES));
        UNROLL
        for (int j = 0; j < count; j++) {
            if (u->decay != 0)
                sums[j] = vfnma(vsplat(u->decay), sums[j], sums[j]);
            sums[j] = vfma(factor, vload_upto(source + j * LANES, lanes), sums[j]);
        }
    }
    UNROLL
    for (int j = 0; j < count; j++)
        vstore_upto(target + j * LANES, sums[j], lanes);
}

static void add_dense_rows(const row_update *shared, const entry *first, const entry *end,
                           UNUSED range columns)
{
    const row_update u = *shared; /* a copy that no store can alias */
    for (const entry *next; first < end; first = next) {
        next = end_of_run(first, end, u.target_side);
        int64_t column = 0;
        for (; column + TILE * LANES <= u.width; column += TILE * LANES)
            add_vectors(&u, first, next, end - 1, column, TILE, LANES);
        for (; column < u.width; column += LANES)
            add_vectors(&u, first, next, end - 1, column, 1, u.width - column);
    }
}

/* `count` columns, for one run. */
INLINE void add_scalars(const row_update *u, const entry *first, const entry *end, int64_t column,
                        int count)
{
    const int64_t row = first->row[u->target_side];
    real sums[STRIP];
    UNROLL
    for (int j = 0; j < count; j++)
        sums[j] = *element(u->target, row, column + j);
    for (const entry *e = first; e < end; e++) {
        const real factor = u->scale * (real)e->value;
        UNROLL
        for (int j = 0; j < count; j++) {
            if (u->decay != 0)
                sums[j] -= u->decay * sums[j];
            sums[j] += factor * *element(u->source, e->row[!u->target_side], column + j);
        }
    }
    UNROLL
    for (int j = 0; j < count; j++)
        *element(u->target, row, column + j) = sums[j];
}

static void add_strided_rows(const row_update *shared, const entry *first, const entry *end,
                             range columns)
{
    const row_update u = *shared;
    const int64_t stop = columns.first + columns.count;
    for (const entry *next; first < end; first = next) {
        next = end_of_run(first, end, u.target_side);
        int64_t column = columns.first;
        for (; column + STRIP <= stop; column += STRIP)
            add_scalars(&u, first, next, column, STRIP);
        for (; column < stop; column++)
            add_scalars(&u, first, next, column, 1);
    }
}

/* Each element of such a row has a cache line, and often a page, to itself. A strip of the table
 * may stay in cache from one entry to the next, where the whole would not. */
static bool is_transposed(thnn_in t)
{
    return t->size[0] > 1 && abs64(t->stride[1]) > abs64(t->stride[0]);
}

static void add_rows(thnn_inout target, side target_side, thnn_in source, entry_list entries,
                     double scale, double decay)
{
    const bool dense = target->size[1] > 1 && target->stride[1] == 1 && source->stride[1] == 1;
    const row_update update = {
        .apply = dense ? add_dense_rows : add_strided_rows,
        .target = matrix_of(target),
        .source = matrix_of(source),
        .target_side = target_side,
        .width = target->size[1],
        .scale = (real)scale,
        .decay = (real)decay,
        .by_strips = !dense && (is_transposed(target) || is_transposed(source)),
    };
    KERNEL(update_rows)(&update, entries);
}

void KERNEL(gather_rows)(thnn_inout batch, thnn_in table, entry_list entries)
{
    add_rows(batch, SAMPLE, table, entries, 1, 0);
}

void KERNEL(scatter_rows)(thnn_inout table, thnn_in batch, entry_list entries, double scale,
                          double decay)
{
    add_rows(table, KEY, batch, entries, scale, decay);
}

static void clear(const row_update *u, const entry *first, const entry *end, range columns)
{
    const matrix table = u->target;
    for (const entry *e = first; e < end; e++)
        for (int64_t done = 0; done < columns.count; done += LANES)
            store_part(table, e->row[KEY], columns.first + done, columns.count - done, vzero());
}

void KERNEL(clear_rows)(thnn_inout table, entry_list entries)
{
    const row_update update = {
        .apply = clear,
        .target = matrix_of(table),
        .target_side = KEY,
        .width = table->size[1],
        .by_strips = is_transposed(table),
    };
    KERNEL(update_rows)(&update, entries);
}
