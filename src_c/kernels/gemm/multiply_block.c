/* The micro-kernel: an element of a, broadcast, times a few vectors of b. */
#include "kernels/gemm/block.h"
#include "kernels/gemm/tile_table.h"

enum { STRIDE = 32 }; /* steps of the depth between turns of prefetching */

typedef struct {
    lookahead memory;
    int64_t lines; /* at each turn */
} prefetcher;

INLINE void store_tile(const block_product *p, real *c, vec sums[MAX_TILE_ROWS][MAX_TILE_WIDTH],
                       int rows, int vectors, int last_lanes, bool read)
{
    const vec alpha = vsplat(p->alpha), beta = vsplat(p->beta);
    const int64_t c_row = p->c_row;
    UNROLL
    for (int i = 0; i < rows; i++, c += c_row) {
        UNROLL
        for (int j = 0; j < vectors; j++) {
            const int lanes = j == vectors - 1 ? last_lanes : LANES;
            real *to = c + j * LANES;
            const vec sum = sums[i][j];
            vstore_upto(to, read ? vfma(sum, alpha, beta * vload_upto(to, lanes)) : sum, lanes);
        }
    }
}

INLINE void multiply_tile(const block_product *p, prefetcher *next, int64_t row, int64_t column,
                          int rows, int vectors, bool tables)
{
    const real *a[MAX_TILE_ROWS], *b = p->b + column;
    real *c = p->c + row * p->c_row + column;
    vec sums[MAX_TILE_ROWS][MAX_TILE_WIDTH];
    UNROLL
    for (int i = 0; i < rows; i++) {
        a[i] = p->a + (tables && p->row_offsets ? p->row_offsets[row + i] : (row + i) * p->a_row);
        const vec start = p->bias ? vsplat(p->bias[(row + i) * p->bias_step]) : vzero();
        UNROLL
        for (int j = 0; j < vectors; j++) {
            sums[i][j] = start;
            if (j * VECTOR_BYTES % CACHE_LINE == 0 && rows > 1)
                __builtin_prefetch(c + i * p->c_row + j * LANES, 1);
        }
    }

    const int64_t *a_offsets = p->a_offsets, *b_offsets = p->b_offsets;
    const int64_t a_step = p->a_step, b_step = p->b_step, depth = p->depth;
    for (int64_t k = 0; k < depth;) {
        int64_t end = depth;
        if (next->memory.runs > 0) {
            fetch_ahead(&next->memory, next->lines);
            end = min64(k + STRIDE, depth);
        }
        for (; k < end; k++) {
            const int64_t at = tables ? a_offsets[k] : k * a_step;
            const real *b_row = b + (tables ? b_offsets[k] : k * b_step);
            vec right[MAX_TILE_WIDTH];
            UNROLL_ALWAYS
            for (int j = 0; j < TILE_VECTORS && j < vectors; j++)
                right[j] = vload(b_row + j * LANES);
            UNROLL_ALWAYS
            for (int i = 0; i < TILE_ROWS && i < rows; i++) {
                const vec left = vsplat(a[i][at]);
                UNROLL_ALWAYS
                for (int j = 0; j < TILE_VECTORS && j < vectors; j++)
                    sums[i][j] = vfma(left, right[j], sums[i][j]);
            }
        }
    }

    const int last_lanes = (int)min64(p->columns - column - (vectors - 1) * LANES, LANES);
    if (p->beta != 0) {
        store_tile(p, c, sums, rows, vectors, last_lanes, true);
        return;
    }
    if (p->alpha != 1) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i / vectors][i % vectors] *= p->alpha;
    }
    store_tile(p, c, sums, rows, vectors, last_lanes, false);
}

/* Does `count` tiles side by side. */
typedef void tile_kernel(const block_product *p, prefetcher *next, int64_t row, int64_t column,
                         int64_t count);

#define DEFINE_KERNEL(kind, tables, rows, vectors) \
    static void kind##_##rows##x##vectors(const block_product *p, prefetcher *next, int64_t row, \
                                          int64_t column, int64_t count) \
    { \
        for (; rows <= TILE_ROWS && vectors <= TILE_VECTORS && count--; column += vectors * LANES) \
            multiply_tile(p, next, row, column, rows, vectors, tables); \
    }
#define DEFINE_KERNELS(rows, vectors) \
    DEFINE_KERNEL(stepped, false, rows, vectors) DEFINE_KERNEL(tabled, true, rows, vectors)
#define LIST_KERNELS(rows, vectors) \
    [rows - 1][vectors - 1] = {stepped_##rows##x##vectors, tabled_##rows##x##vectors},

FOR_TILE_SHAPES(DEFINE_KERNELS)
static tile_kernel *const kernels[MAX_TILE_ROWS][MAX_TILE_WIDTH][2] = {
    FOR_TILE_SHAPES(LIST_KERNELS)};

/* A few rows of a stay in L1 while b streams past from L2. */
void KERNEL(multiply_block)(const block_product *p)
{
    const bool tables = p->a_offsets != NULL;
    const int64_t vectors = ceil_div(p->columns, LANES);
    const int64_t whole = max64(ceil_div(vectors, TILE_VECTORS) - 2, 0);
    prefetcher next = {.lines = 0};
    if (p->ahead.runs > 0 && p->depth > 0)
        next.lines = ceil_div(lines_ahead(&p->ahead),
                              ceil_div(vectors, TILE_VECTORS) * ceil_div(p->depth, STRIDE));
    for (int64_t row = 0, rows; row < p->rows; row += rows) {
        rows = next_tile(p->rows - row, TILE_ROWS);
        next.memory = look_beyond(p->ahead, row * p->ahead_row);
        if (whole)
            kernels[rows - 1][TILE_VECTORS - 1][tables](p, &next, row, 0, whole);
        for (int64_t done = whole * TILE_VECTORS, width; done < vectors; done += width) {
            width = next_tile(vectors - done, TILE_VECTORS);
            kernels[rows - 1][width - 1][tables](p, &next, row, done * LANES, 1);
        }
    }
}
