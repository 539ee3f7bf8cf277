/* The micro-kernel: an element of a, broadcast, times a few vectors of b. */
#include "kernels/gemm/block.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/tile_table.h"

typedef vec tile_sums[MAX_TILE_ROWS][MAX_TILE_WIDTH];

INLINE int64_t panel_of(const block_product *p) { return p->b_panel ? p->b_panel : TILE_COLUMNS; }

INLINE void add_products(const block_product *p, tile_sums sums, const real *a, const real *b,
                         uintptr_t ahead, int rows, int vectors, bool tables)
{
    const int64_t a_row = p->a_row, a_step = p->a_step, b_step = p->b_step, panel = panel_of(p);
    const uintptr_t ahead_step = (uintptr_t)p->ahead.step;
    const int64_t *a_offsets = p->a_offsets, *b_offsets = p->b_offsets;
    /* One side of the tile is held in registers while the other passes. */
    const bool wide = vectors > TILE_VECTORS;
    const int holding = wide ? rows : vectors, passes = wide ? vectors : rows;
    for (int64_t k = 0, depth = p->depth; k < depth; k++) {
        const real *column = tables ? a + a_offsets[k] : a, *row = tables ? b + b_offsets[k] : b;
        vec held[MAX_TILE_WIDTH];
#define LEFT(i) vsplat(column[(i) * a_row])
#define RIGHT(j) vload(row + (j) / TILE_VECTORS * panel + (j) % TILE_VECTORS * LANES)
        UNROLL_ALWAYS
        for (int n = 0; n < MAX_TILE_WIDTH && n < holding; n++)
            held[n] = wide ? LEFT(n) : RIGHT(n);
        UNROLL_ALWAYS
        for (int m = 0; m < MAX_TILE_ROWS && m < passes; m++) {
            const vec passing = wide ? RIGHT(m) : LEFT(m);
            UNROLL_ALWAYS
            for (int n = 0; n < MAX_TILE_WIDTH && n < holding; n++) {
                vec *sum = wide ? &sums[n][m] : &sums[m][n];
                *sum = vfma(passing, held[n], *sum);
            }
        }
#undef LEFT
#undef RIGHT
        if (!tables) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            ahead += ahead_step;
            a += a_step;
            b += b_step;
        }
    }
}

/* Out of line, since it is rare and would double the size of every kernel. */
__attribute__((noinline)) static void store_edge(const block_product *p, int64_t row,
                                                 int64_t column, const vec *sums, int rows,
                                                 int64_t columns)
{
    const vec alpha = vsplat(p->alpha), beta = vsplat(p->beta);
    const tile_epilogue *e = p->epilogue;
    for (int64_t i = row; i < row + rows; i++)
        for (int64_t j = column; j < column + columns; j += LANES) {
            const int64_t left = column + columns - j;
            real *c = p->c + i * p->c_row + j;
            vec y =
                p->beta != 0 ? vfma(*sums++, alpha, beta * vload_upto(c, left)) : *sums++ * alpha;
            if (e && e->residual)
                y += vload_upto(e->residual + i * e->residual_row + j, left);
            vstore_short(c, e ? apply_ramp(e->ramp, y + vload_upto(e->bias + j, left)) : y, left);
        }
}

INLINE void store_tile(const block_product *p, int64_t row, int64_t column, tile_sums tile,
                       int rows, int vectors)
{
    const int64_t c_row = p->c_row, columns = p->columns - column;
    vec sums[MAX_TILE_ROWS * MAX_TILE_WIDTH];
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i] = tile[i / vectors][i % vectors];
    if (columns < vectors * LANES || (p->beta != 1 && (p->beta != 0 || p->alpha != 1))) {
        vec spilled[MAX_TILE_ROWS * MAX_TILE_WIDTH]; /* lest the sums be kept in memory */
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            spilled[i] = sums[i];
        store_edge(p, row, column, spilled, rows, min64(columns, vectors * LANES));
        return;
    }
    /* All loads come first, or they would wait for stores that lie a multiple of 4 kB away. */
    real *c = p->c + row * c_row + column;
    if (p->beta != 0) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = vfma(sums[i], vsplat(p->alpha),
                           vload(c + i / vectors * c_row + i % vectors * LANES));
    }
    const tile_epilogue *e = p->epilogue;
    if (e && e->residual) {
        const real *term = e->residual + row * e->residual_row + column;
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] += vload(term + i / vectors * e->residual_row + i % vectors * LANES);
    }
    if (e) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] += vload(e->bias + column + i % vectors * LANES);
        ramp_up(&e->ramp, sums, rows * vectors);
    }
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        vstore(c + i / vectors * c_row + i % vectors * LANES, sums[i]);
}

INLINE void multiply_tiles(const block_product *p, range down, range across, int rows, int vectors,
                           bool tables)
{
    const int64_t panel = panel_of(p), panels = ceil_div(vectors, TILE_VECTORS);
    for (int64_t row = down.first; row < down.first + down.count; row += rows)
        for (int64_t tile = across.first; tile < across.first + across.count; tile += panels) {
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
            if (p->epilogue && p->epilogue->residual) {
                const tile_epilogue *e = p->epilogue;
                UNROLL
                for (int i = 0; i < rows; i++)
                    fetch_vectors(e->residual + (row + i) * e->residual_row, tile * TILE_COLUMNS,
                                  vectors);
            }
            /* Fetching from address 0 would be slow, since no TLB holds it. */
            const uintptr_t ahead = (p->ahead.first ? p->ahead.first : (uintptr_t)p) +
                                    (uintptr_t)(row * p->ahead.row + tile * p->ahead.tile);
            add_products(p, sums, p->a + row * p->a_row, p->b + tile * panel, ahead, rows, vectors,
                         tables);
            store_tile(p, row, tile * TILE_COLUMNS, sums, rows, vectors);
        }
}

/* Does some rows, as tiles of one shape. `across` counts tiles. */
typedef void tile_kernel(const block_product *p, range down, range across);

#define DEFINE_KERNEL(kind, tables, rows, vectors) \
    static void kind##_##rows##x##vectors(const block_product *p, range down, range across) \
    { \
        if ((rows <= TILE_ROWS && vectors <= TILE_VECTORS) || \
            (rows <= WIDE_ROWS && vectors == WIDE_PANELS * TILE_VECTORS)) \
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
        const int64_t left = p->rows - down.first;
        const bool ends_wide = WIDE_PANELS > 1 && whole >= WIDE_PANELS && left > TILE_ROWS &&
                               left <= TILE_ROWS + WIDE_ROWS;
        const int64_t rows = ends_wide ? left - WIDE_ROWS : next_tile(left, TILE_ROWS);
        /* If one kernel spans the rows, it may go on down. */
        const bool goes_on = !(whole && rest) && left >= 2 * TILE_ROWS;
        down.count = goes_on ? (left / TILE_ROWS - (left % TILE_ROWS > 0)) * TILE_ROWS : rows;
        const int64_t wide = rows <= WIDE_ROWS ? whole - whole % WIDE_PANELS : 0;
        if (wide)
            kernels[rows - 1][WIDE_PANELS * TILE_VECTORS - 1][tables](p, down, (range){0, wide});
        if (whole > wide)
            kernels[rows - 1][TILE_VECTORS - 1][tables](p, down, (range){wide, whole - wide});
        if (rest)
            kernels[rows - 1][rest - 1][tables](p, down, (range){whole, 1});
    }
}
