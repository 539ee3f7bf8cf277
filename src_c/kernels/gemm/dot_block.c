/* The micro-kernel for few, long sums: the depth runs along the lanes. */
#include "kernels/gemm/block.h"
#include "kernels/gemm/tile_table.h"

enum { MAX_SUMS = MAX_TILE_ROWS * MAX_TILE_WIDTH };

/* totals[i] = the sum of the lanes of sums[i]. Each round adds neighbouring lanes and packs two
 * vectors into one, which takes a third of the work of summing them one by one. */
INLINE void sum_lanes(real *totals, vec *sums, int count)
{
    UNROLL
    for (int lanes = LANES; lanes > 1; lanes /= 2, count = (count + 1) / 2) {
        UNROLL
        for (int i = 0; i < count; i += 2) {
            const vec first = sums[i], second = sums[i + 1 < count ? i + 1 : i];
            sums[i / 2] = veven(first, second) + vodd(first, second);
        }
    }
    UNROLL
    for (int i = 0; i < count; i++)
        vstore(totals + i * LANES, sums[i]);
}

INLINE void dot_step(vec *sums, const real *const *a, const real *const *b, int64_t k, int rows,
                     int columns, int64_t lead, bool masked, mask lanes)
{
    vec left[MAX_TILE_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++)
        left[i] = masked ? vload_masked(a[i] + k, lanes) : vload_once(a[i] + k);
    UNROLL
    for (int j = 0; j < columns; j++) {
        if (rows <= SHALLOW_ROWS) /* with more, the arithmetic sets the pace */
            fetch_vectors(b[j] + k, lead, 1);
        const vec right = masked ? vload_masked(b[j] + k, lanes) : vload_once(b[j] + k);
        UNROLL
        for (int i = 0; i < rows; i++)
            sums[i * columns + j] = vfma(left[i], right, sums[i * columns + j]);
    }
}

INLINE void dot_tile(const block_product *p, int64_t row, int64_t column, int rows, int columns)
{
    const real *a[MAX_TILE_ROWS], *b[MAX_TILE_WIDTH];
    vec sums[MAX_SUMS];
    UNROLL
    for (int i = 0; i < rows; i++)
        a[i] = p->a + (row + i) * p->a_row;
    UNROLL
    for (int j = 0; j < columns; j++)
        b[j] = p->b + (p->b_offsets ? p->b_offsets[column + j] : (column + j) * p->b_step);
    UNROLL
    for (int i = 0; i < rows * columns; i++)
        sums[i] = vzero();

    const int64_t depth = p->depth;
    const mask tail = mask_first((int)(depth % LANES));
    /* Short rows of b fetch those of the next tile, and long ones a few lines of their own. */
    const int64_t lead = depth <= LEAD ? DOT_COLUMNS * p->b_step : LEAD / 4;
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
        dot_step(sums, a, b, k, rows, columns, lead, false, tail);
    if (k < depth)
        dot_step(sums, a, b, k, rows, columns, lead, true, tail);

    real totals[MAX_SUMS + LANES];
    sum_lanes(totals, sums, rows * columns);
    const real alpha = p->alpha, beta = p->beta;
    for (int i = 0; i < rows; i++) {
        real *c = p->c + (row + i) * p->c_row + column;
        for (int j = 0; j < columns; j++)
            c[j] = alpha * totals[i * columns + j] + (beta == 0 ? 0 : beta * c[j]);
    }
}

typedef void tile_kernel(const block_product *p, int64_t row, int64_t column);

#define DEFINE_KERNEL(rows, columns) \
    static void dot_##rows##x##columns(const block_product *p, int64_t row, int64_t column) \
    { \
        if (rows <= DOT_ROWS) \
            dot_tile(p, row, column, rows, columns); \
    }
#define LIST_KERNEL(rows, columns) [rows - 1][columns - 1] = dot_##rows##x##columns,

FOR_TILE_SHAPES(DEFINE_KERNEL)
static tile_kernel *const kernels[MAX_TILE_ROWS][MAX_TILE_WIDTH] = {FOR_TILE_SHAPES(LIST_KERNEL)};

void KERNEL(dot_block)(const block_product *p)
{
    for (int64_t row = 0, rows; row < p->rows; row += rows) {
        rows = next_tile(p->rows - row, DOT_ROWS);
        for (int64_t column = 0, columns; column < p->columns; column += columns) {
            columns = next_tile(p->columns - column, DOT_COLUMNS);
            kernels[rows - 1][columns - 1](p, row, column);
        }
    }
}
