/* Products of blocks that fit in cache, on one thread. Every product in the library ends here.
 *
 * An element's bits depend only on the depth, never on how rows and columns are cut. */
#pragma once

#include "kernels/lookahead.h"

/* The register tile of multiply_block, in rows and vectors, and of dot_block, in rows and columns.
 * BLOCK_BYTES is the share of L2 that the operand swept by a row of tiles should take. */
#if defined(THNN_TARGET_AVX512)
enum { TILE_ROWS = 6, TILE_VECTORS = 4, DOT_ROWS = 6, BLOCK_DEPTH = 384, BLOCK_BYTES = 384 << 10 };
#elif defined(THNN_TARGET_AVX2)
enum { TILE_ROWS = 6, TILE_VECTORS = 2, DOT_ROWS = 3, BLOCK_DEPTH = 256, BLOCK_BYTES = 192 << 10 };
#elif defined(THNN_TARGET_NEON)
enum { TILE_ROWS = 5, TILE_VECTORS = 4, DOT_ROWS = 5, BLOCK_DEPTH = 256, BLOCK_BYTES = 192 << 10 };
#else
enum { TILE_ROWS = 3, TILE_VECTORS = 3, DOT_ROWS = 2, BLOCK_DEPTH = 256, BLOCK_BYTES = 128 << 10 };
#endif
enum {
    TILE_COLUMNS = TILE_VECTORS * LANES,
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
    /* Where given, these stand for multiples of a_step and b_step. That is all it takes to make a
     * convolution a product: the rows of b are then overlapping stretches of an image. */
    const int64_t *a_offsets, *b_offsets;
    const int64_t *row_offsets; /* where given, beside those, these stand for multiples of a_row */
    const real *bias;           /* one for each row, or NULL */
    int64_t bias_step;
    real alpha, beta;
    /* Optional: memory to fetch while the first row of tiles is computed. For each later one it
     * moves on by `ahead_row` elements a row. */
    lookahead ahead;
    int64_t ahead_row;
} block_product;

/* Spreads the fetching of a stretch of memory over all of a product's rows. */
static inline void fetch_during(block_product *p, const real *first, int64_t length)
{
    p->ahead_row = ceil_div(length, p->rows);
    p->ahead = look_at(first, 1, 0, min64(p->rows, TILE_ROWS) * p->ahead_row);
}

/* a(i, k) is a[i * a_row + k * a_step], and b(k, j) is b[k * b_step + j]. Give both tables of
 * offsets or neither. Rows of b are read in whole vectors, past their last column. Rows of c may
 * overlap: each is stored before the next is read. */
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
