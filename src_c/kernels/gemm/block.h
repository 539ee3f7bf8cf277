/* Products of blocks that fit in cache, on one thread. Every product in the library ends here.
 *
 * An element's bits depend only on the depth, never on how rows and columns are cut. */
#pragma once

#include "core/partition.h"
#include "kernels/lookahead.h"

/* The register tile of multiply_block, in rows and vectors, and of dot_block, in rows and columns.
 * BLOCK_BYTES is the share of L2 that the operand swept by a row of tiles should take. */
#if defined(THNN_TARGET_AVX512)
enum { TILE_ROWS = 6, TILE_VECTORS = 4, DOT_ROWS = 6, BLOCK_DEPTH = 384, BLOCK_BYTES = 384 << 10 };
#elif defined(THNN_TARGET_AVX2)
enum { TILE_ROWS = 6, TILE_VECTORS = 2, DOT_ROWS = 3, BLOCK_DEPTH = 512, BLOCK_BYTES = 192 << 10 };
#elif defined(THNN_TARGET_NEON)
enum { TILE_ROWS = 5, TILE_VECTORS = 4, DOT_ROWS = 5, BLOCK_DEPTH = 256, BLOCK_BYTES = 192 << 10 };
#else
enum { TILE_ROWS = 3, TILE_VECTORS = 3, DOT_ROWS = 2, BLOCK_DEPTH = 256, BLOCK_BYTES = 128 << 10 };
#endif
enum {
    TILE_COLUMNS = TILE_VECTORS * LANES,
    /* So few rows would have too few sums in flight, and take this many panels at once. */
    WIDE_ROWS = 3,
    WIDE_PANELS = 4 / TILE_VECTORS,
    DOT_COLUMNS = 4,
    SHALLOW_DEPTH = 8, /* also how many rows of b a CPU prefetches well side by side */
    SHALLOW_ROWS = 3,
    DOT_DEPTH = 4096 / sizeof(real), /* DOT_ROWS rows of this length stay in L1 */
    BLOCK_ELEMENTS = BLOCK_BYTES / sizeof(real),
};

/* c = alpha * (a * b + bias) + beta * c. With beta = 0, c is not read. */
typedef struct {
    int64_t rows, columns, depth;
    const real *a, *b;
    real *c;
    int64_t a_row, a_step, b_step, c_row;
    int64_t b_panel; /* if not 0, from each TILE_COLUMNS columns of b to the next */
    /* Where given, these stand for multiples of a_step and b_step. That is all it takes to make a
     * convolution a product: the rows of b are then overlapping stretches of an image. */
    const int64_t *a_offsets, *b_offsets;
    const real *bias; /* with those only: one for each row, or NULL */
    int64_t bias_step;
    real alpha, beta;
    const struct tile_epilogue *epilogue; /* for multiply_block, or NULL. alpha must then be 1 */
    /* What to fetch meanwhile, without tables: an address, and the bytes that it moves on by for
     * each row, each tile across, and each step of the depth. */
    struct {
        uintptr_t first;
        int64_t row, tile, step;
    } ahead;
} block_product;

/* Spreads the fetching of `length` elements, which lie `distance` beyond b, over `rows` rows. This
 * product has those from `row` on. Each panel of b has a stretch of its own. */
static inline void fetch_beyond_b(block_product *p, int64_t distance, int64_t length, int64_t row,
                                  int64_t rows)
{
    const int64_t bytes = sizeof(real);
    p->ahead.row = length * bytes / rows;
    p->ahead.first = (uintptr_t)p->b + (uintptr_t)(distance * bytes + row * p->ahead.row);
    p->ahead.tile = p->b_panel * bytes;
    p->ahead.step = TILE_ROWS * p->ahead.row / max64(p->depth, 1) + 1;
}

/* a(i, k) is a[i * a_row + k * a_step], and b(k, j) is b[k * b_step + j]. Give both tables of
 * offsets or neither. Rows of b are read in whole vectors, past their last column. */
void KERNEL(multiply_block)(const block_product *p);

/* For operands that both run along the depth: a(i, k) is a[i * a_row + k], and b(k, j) is
 * b[j * b_step + k]. It takes b_offsets, but no a_offsets or bias, and reads nothing extra. */
void KERNEL(dot_block)(const block_product *p);

/* Like multiply_block, for a depth from 1 to SHALLOW_DEPTH. It takes no offsets or bias, and reads
 * nothing extra. */
void KERNEL(combine_rows)(const block_product *p);

/* Cycles for this many multiply-adds, roughly. */
static inline double product_cycles(double count) { return count / (2 * LANES); }

/* A row pitch for `length` elements. An odd number of cache lines spreads rows over all sets. */
static inline int64_t padded_pitch(int64_t length)
{
    const int64_t line = CACHE_LINE / sizeof(real);
    return (ceil_div(length, line) | 1) * line;
}

/* How many tiles of a row are one vector wide. Such a tile is bound by its loads. */
static inline double narrow_tiles(int64_t columns)
{
    return ceil_div(columns, LANES) % TILE_VECTORS == 1;
}
