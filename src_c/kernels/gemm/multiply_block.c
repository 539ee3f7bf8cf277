/* The micro-kernel: an element of a, broadcast, times a few vectors of b. */
#include "kernels/gemm/block.h"
#include "kernels/gemm/tile_table.h"

typedef vec tile_sums[MAX_TILE_ROWS][MAX_TILE_WIDTH];

INLINE void add_products(const block_product *p, tile_sums sums, const real *a, const real *b,
                         uintptr_t ahead, int rows, int vectors, bool tables)
{
    const int64_t a_row = p->a_row, a_step = p->a_step, b_step = p->b_step;
    const uintptr_t ahead_step = (uintptr_t)p->ahead.step;
    const int64_t *a_offsets = p->a_offsets, *b_offsets = p->b_offsets;
    for (int64_t k = 0, depth = p->depth; k < depth; k++) {
        const real *column = tables ? a + a_offsets[k] : a, *row = tables ? b + b_offsets[k] : b;
        vec right[MAX_TILE_WIDTH];
        UNROLL_ALWAYS
        for (int j = 0; j < TILE_VECTORS && j < vectors; j++)
            right[j] = vload(row + j * LANES);
        UNROLL_ALWAYS
        for (int i = 0; i < TILE_ROWS && i < rows; i++) {
            const vec left = vsplat(column[i * a_row]);
            UNROLL_ALWAYS
            for (int j = 0; j < TILE_VECTORS && j < vectors; j++)
                sums[i][j] = vfma(left, right[j], sums[i][j]);
        }
        if (!tables) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            ahead += ahead_step;
            a += a_step;
            b += b_step;
        }
    }
}

/* Out of line, since it is rare and would double the size of every kernel. */
__attribute__((noinline)) static void store_edge(const block_product *p, real *c, const vec *sums,
                                                 int rows, int64_t columns)
{
    const vec alpha = vsplat(p->alpha), beta = vsplat(p->beta);
    for (int i = 0; i < rows; i++, c += p->c_row)
        for (int64_t j = 0; j < columns; j += LANES) {
            const vec sum = *sums++;
            const vec old = p->beta != 0 ? beta * vload_upto(c + j, columns - j) : vzero();
            vstore_short(c + j, p->beta != 0 ? vfma(sum, alpha, old) : sum * alpha, columns - j);
        }
}

INLINE void store_tile(const block_product *p, real *c, tile_sums sums, int rows, int vectors,
                       int64_t columns)
{
    const int64_t c_row = p->c_row;
    if (columns < vectors * LANES || (p->beta != 1 && (p->beta != 0 || p->alpha != 1))) {
        vec spilled[MAX_TILE_ROWS * MAX_TILE_WIDTH];
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            spilled[i] = sums[i / vectors][i % vectors];
        store_edge(p, c, spilled, rows, min64(columns, vectors * LANES));
        return;
    }
    /* All loads come first, or they would wait for stores that lie a multiple of 4 kB away. */
    if (p->beta != 0) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            vec *sum = &sums[i / vectors][i % vectors];
            *sum =
                vfma(*sum, vsplat(p->alpha), vload(c + i / vectors * c_row + i % vectors * LANES));
        }
    }
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        vstore(c + i / vectors * c_row + i % vectors * LANES, sums[i / vectors][i % vectors]);
}

INLINE void multiply_tiles(const block_product *p, range down, range across, int rows, int vectors,
                           bool tables)
{
    const int64_t panel = p->b_panel ? p->b_panel : TILE_COLUMNS;
    for (int64_t row = down.first; row < down.first + down.count; row += rows)
        for (int64_t tile = across.first; tile < across.first + across.count; tile++) {
            real *c = p->c + row * p->c_row + tile * TILE_COLUMNS;
            tile_sums sums;
            UNROLL
            for (int i = 0; i < rows; i++) {
                const vec start =
                    tables && p->bias ? vsplat(p->bias[(row + i) * p->bias_step]) : vzero();
                UNROLL
                for (int j = 0; j < vectors; j++) {
                    sums[i][j] = start;
                    if (j * VECTOR_BYTES % CACHE_LINE == 0)
                        __builtin_prefetch(
                            c + i * p->c_row + j * LANES + CACHE_LINE / sizeof(real) - 1, 1);
                }
            }
            /* Fetching from address 0 would be slow, since no TLB holds it. */
            const uintptr_t ahead = (p->ahead.first ? p->ahead.first : (uintptr_t)p) +
                                    (uintptr_t)(row * p->ahead.row + tile * p->ahead.tile);
            add_products(p, sums, p->a + row * p->a_row, p->b + tile * panel, ahead, rows, vectors,
                         tables);
            store_tile(p, c, sums, rows, vectors, p->columns - tile * TILE_COLUMNS);
        }
}

/* Does some rows, as tiles of one shape. `across` counts tiles. */
typedef void tile_kernel(const block_product *p, range down, range across);

#define DEFINE_KERNEL(kind, tables, rows, vectors) \
    static void kind##_##rows##x##vectors(const block_product *p, range down, range across) \
    { \
        if (rows <= TILE_ROWS && vectors <= TILE_VECTORS) \
            multiply_tiles(p, down, across, rows, vectors, tables); \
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
    const int64_t whole = vectors / TILE_VECTORS, rest = vectors % TILE_VECTORS;
    for (range down = {0, 0}; (down.first += down.count) < p->rows;) {
        const int64_t left = p->rows - down.first, rows = next_tile(left, TILE_ROWS);
        /* If one kernel spans the rows, it may go on down. */
        const bool goes_on = !(whole && rest) && left >= 2 * TILE_ROWS;
        down.count = goes_on ? (left / TILE_ROWS - (left % TILE_ROWS > 0)) * TILE_ROWS : rows;
        if (whole)
            kernels[rows - 1][TILE_VECTORS - 1][tables](p, down, (range){0, whole});
        if (rest)
            kernels[rows - 1][rest - 1][tables](p, down, (range){whole, 1});
    }
}
