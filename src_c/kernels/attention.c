/* A few vectors of queries meet the keys a block at a time, and rescale their sums whenever their
 * peak score rises. Scores and sums are held transposed, with a query in each lane. So softmax
 * folds no vector, and keys and values are read where they lie. */
#include "kernels/attention.h"

#include "core/parallel.h"
#include "core/view.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/pack.h"
#include "simd/vmath.h"

enum {
    VECTORS = WIDE_PANELS * TILE_VECTORS,
    QUERIES = VECTORS * LANES,
    CHAINS = 4, /* keys whose exponentials overlap */
    KEYS = 32 * TILE_ROWS,
};

typedef vec line[VECTORS]; /* a number for each query */

/* Weights below exp of this count as 0, since products with subnormal numbers can be slow. */
#define FAINTEST BY_DTYPE(-70.0f, -600.0)

INLINE vec weight_of(vec x) { return vselect(vlt(x, vsplat(FAINTEST)), vzero(), exp_near(x)); }

static int64_t rows_of(thnn_in t) { return t->size[t->rank - 2]; }
static int64_t columns_of(thnn_in t) { return t->size[t->rank - 1]; }

static matrices head_of(thnn_in t, int64_t head)
{
    matrices m = matrices_of(t);
    for (int axis = t->rank - 3; axis >= 0; axis--)
        m.data = (real *)m.data + next_digit(&head, t->size[axis]) * t->stride[axis];
    return m;
}

/* c = a * b + beta * c, where b and c are lines. */
static void multiply(line *c, matrices a, const line *b, int64_t rows, int64_t depth,
                     int64_t vectors, real beta)
{
    KERNEL(multiply_block)(&(block_product){rows, vectors * LANES, depth, a.data, (const real *)b,
                                            (real *)c, a.row, a.column, QUERIES, QUERIES,
                                            .alpha = 1, .beta = beta});
}

static matrices from_row(matrices m, int64_t row)
{
    m.data = element(&m, 0, row, 0);
    return m;
}

static void hide_future(line *scores, range keys, int64_t first_query, int64_t vectors)
{
    for (int64_t k = max64(first_query + 1 - keys.first, 0); k < keys.count; k++)
        for (int64_t v = 0; v < vectors; v++)
            scores[k][v] = vselect(mask_below(keys.first + k - first_query - v * LANES),
                                   vsplat(-INFINITY), scores[k][v]);
}

/* Turns vector `v` of the scores into weights, and returns the factor on the earlier ones. */
static vec weigh(line *scores, int64_t keys, int64_t v, vec *peak, vec *total)
{
    for (int k = 0; k < CHAINS; k++)
        scores[keys + k][v] = vsplat(-INFINITY);
    vec top = *peak, sum = vzero();
    for (line *s = scores; s < scores + keys; s += CHAINS)
        top = vmax(vmax(vmax(s[0][v], s[1][v]), vmax(s[2][v], s[3][v])), top);
    for (line *s = scores; s < scores + keys; s += CHAINS) {
        UNROLL
        for (int k = 0; k < CHAINS; k++)
            s[k][v] = weight_of(s[k][v] - top);
        sum += (s[0][v] + s[1][v]) + (s[2][v] + s[3][v]);
    }
    const vec fade = weight_of(*peak - top);
    *total = vfma(*total, fade, sum);
    *peak = top;
    return fade;
}

static void rescale(line *lines, int64_t count, int64_t v, vec factor)
{
    for (int64_t i = 0; i < count; i++)
        lines[i][v] *= factor;
}

static void attend_block(const attention *a, int64_t head, range queries, line *scores)
{
    const int64_t depth = columns_of(a->query), width = columns_of(a->value);
    const int64_t vectors = ceil_div(queries.count, LANES), end = queries.first + queries.count;
    const int64_t seen = a->causal ? min64(end, rows_of(a->key)) : rows_of(a->key);
    const matrices query = from_row(head_of(a->query, head), queries.first);
    const matrices key = head_of(a->key, head), value = head_of(a->value, head);
    const matrices output = from_row(head_of(a->output, head), queries.first);

    line *packed = scores + KEYS + CHAINS, *sums = packed + depth, peaks, totals;
    KERNEL(pack_matrix)((real *)packed, QUERIES, query.data, query.column, query.row, depth,
                        queries.count);
    memset(sums, 0, (size_t)width * sizeof(line));
    for (int64_t v = 0; v < vectors; v++) {
        rescale(packed, depth, v, vsplat((real)a->scale));
        peaks[v] = vsplat(-BY_DTYPE(FLT_MAX, DBL_MAX));
        totals[v] = vzero();
    }

    const int64_t block = even_block(seen, KEYS, TILE_ROWS);
    for (int64_t first = 0; first < seen && !interrupted(); first += block) {
        const range keys = {first, min64(block, seen - first)};
        if (a->mask) {
            const matrices m = head_of(a->mask, head);
            KERNEL(pack_matrix)((real *)scores, QUERIES, element(&m, 0, queries.first, first),
                                m.column, m.row, keys.count, queries.count);
        }
        multiply(scores, from_row(key, first), packed, keys.count, depth, vectors, a->mask != NULL);
        if (a->causal)
            hide_future(scores, keys, queries.first, vectors);
        for (int64_t v = 0; v < vectors; v++)
            rescale(sums, first ? width : 0, v,
                    weigh(scores, keys.count, v, peaks + v, totals + v));
        multiply(sums, transposed(from_row(value, first)), scores, width, keys.count, vectors, 1);
    }

    for (int64_t v = 0; v < vectors; v++)
        rescale(sums, width, v, vkeep(vne(totals[v], vzero()), 1 / totals[v]));
    KERNEL(unpack_matrix)(output.data, output.column, output.row, (real *)sums, QUERIES, width,
                          queries.count);
}

/* An item is a block of the queries of one head. */
static void attention_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const attention *a = context;
    const int64_t queries = rows_of(a->query);
    for (int64_t item = begin; item < end; item++) {
        int64_t head = item;
        const int64_t block = next_digit(&head, ceil_div(queries, QUERIES));
        attend_block(a, head, part_of(queries, QUERIES, block), scratch);
    }
}

thnn_status KERNEL(attend)(const attention *a)
{
    if (count_of(a->output) == 0)
        return THNN_OK;
    const int64_t queries = rows_of(a->query), lines = columns_of(a->query) + columns_of(a->value);
    const double scores =
        (double)min64(round_up(queries, LANES), QUERIES) * (double)rows_of(a->key);
    return parallel_for_with_scratch(
        count_axes(a->query, 0, a->query->rank - 2) * ceil_div(queries, QUERIES),
        product_cycles(scores * (double)(lines + 32)),
        (KEYS + CHAINS + lines) * (int64_t)sizeof(line), attention_task, a);
}
