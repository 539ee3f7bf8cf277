/* Cuts a product into blocks of c. Each is one worker's, which packs what it needs for itself, so
 * workers never wait for each other. */
#include "kernels/gemm/gemm.h"

#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"
#include "kernels/long_sum.h"
#include "kernels/strided.h"

enum {
    PACKED_ROWS = 2 * TILE_ROWS * LANES, /* of a, at a time */
    FEW_ROWS = 2 * TILE_ROWS,            /* too few uses of b to repay a copy */
    FEW_DOT_ROWS = 3 * LANES,            /* too few to repay a transposition */
};

typedef struct {
    const gemm_problem *problem;
    bool dot, shallow, pack_a, pack_b;
    int64_t depth_block, row_blocks, column_blocks, column_unit;
    int64_t a_pitch, b_pitch, b_elements;
    int64_t c_pitch, c_elements; /* of a worker's own copy of its block, if it takes one */
    int64_t carried_elements;
} gemm_plan;

static real *element(const matrices *m, int64_t batch, int64_t row, int64_t column)
{
    return (real *)m->data + batch * m->batch + row * m->row + column * m->column;
}

/* The further b has to come, the fewer of its rows can be read side by side. */
static int64_t depth_in_place(int64_t elements)
{
    if (elements <= BLOCK_ELEMENTS / 8)
        return BLOCK_DEPTH;
    if (elements <= 2 * BLOCK_ELEMENTS)
        return 8 * SHALLOW_DEPTH;
    return elements <= 8 * BLOCK_ELEMENTS ? 4 * SHALLOW_DEPTH : SHALLOW_DEPTH;
}

/* The parts of the plan that decide the order of additions. They depend on shape and strides. */
static void choose_method(gemm_plan *plan, const gemm_problem *g)
{
    const bool few_dots = g->columns <= LANES / 2 || (g->b.row == 1 && g->rows <= FEW_DOT_ROWS);
    plan->dot = g->a.column == 1 && g->depth >= 2 * LANES && few_dots;
    if (plan->dot) {
        plan->pack_b = g->b.row != 1;
        /* One row of tiles uses b once, so nothing is gained by keeping it in cache. */
        const bool once = g->rows <= DOT_ROWS && !plan->pack_b;
        const int64_t limit = once ? LONGEST_CHAIN * LANES : DOT_DEPTH;
        plan->depth_block = even_block(g->depth, limit, LANES);
    } else if (g->b.column == 1 && g->columns >= 16 * LANES && g->depth > 0 &&
               min64(g->rows, g->depth) <= SHALLOW_ROWS) {
        plan->shallow = true;
        plan->depth_block = even_block(g->depth, SHALLOW_DEPTH, 1);
    } else {
        plan->pack_a = g->a.column != 1 && g->depth >= LANES && g->columns > TILE_COLUMNS;
        plan->pack_b = g->b.column != 1 || g->rows > FEW_ROWS;
        const int64_t limit = plan->pack_b ? BLOCK_DEPTH : depth_in_place(g->depth * g->columns);
        plan->depth_block = even_block(g->depth, limit, 1);
    }
}

static void cut_into_blocks(gemm_plan *plan, const gemm_problem *g, int workers)
{
    const int64_t widest = max64(BLOCK_ELEMENTS / plan->depth_block / LANES, 1);
    const int64_t vectors = ceil_div(g->columns, LANES);
    plan->column_blocks = ceil_div(vectors, widest);
    plan->row_blocks = 1;
    /* Cutting columns shares out the packing of b; cutting rows repeats it. */
    if (plan->pack_b && g->batches < 4 * workers && vectors >= 2 * TILE_VECTORS * workers)
        plan->column_blocks = round_up(plan->column_blocks, workers);
    const int64_t parts = parts_to_balance(g->batches * plan->column_blocks, workers);
    if (g->rows >= parts * FEW_ROWS)
        plan->row_blocks = parts;
    else
        plan->column_blocks = min64(plan->column_blocks * parts, vectors);

    /* Narrow tiles are slower, so blocks are whole tiles where that leaves them even enough. */
    const bool wide = vectors >= 4 * TILE_VECTORS * plan->column_blocks;
    plan->column_unit = wide && plan->column_blocks > workers ? TILE_COLUMNS : LANES;
    const int64_t width = round_up(ceil_div(g->columns, plan->column_blocks), plan->column_unit);
    plan->a_pitch = padded_pitch(plan->depth_block);
    plan->b_pitch = plan->dot ? plan->a_pitch : padded_pitch(plan->pack_b ? width : LANES);
    plan->b_elements = plan->b_pitch * (plan->dot ? plan->pack_b * width : plan->depth_block);

    /* Shallow passes write c so often that workers would fight over the lines between them. */
    const bool rewritten = !plan->dot && g->rows <= FEW_ROWS && g->depth > 4 * plan->depth_block;
    plan->c_pitch = padded_pitch(width);
    plan->c_elements = rewritten ? g->rows * plan->c_pitch : 0;
    plan->carried_elements = carried_elements(ceil_div(g->rows, plan->row_blocks), width,
                                              ceil_div(g->depth, plan->depth_block));
}

static void multiply_by_dots(const gemm_plan *plan, block_product p, real *packed_b)
{
    const matrices *b = &plan->problem->b;
    p.b_step = b->column;
    if (plan->pack_b) {
        KERNEL(pack_matrix)(packed_b, plan->b_pitch, p.b, b->column, b->row, p.columns, p.depth);
        p.b = packed_b;
        p.b_step = plan->b_pitch;
    }
    KERNEL(dot_block)(&p);
}

/* Goes down a, packing it a few rows at a time if need be. */
static void sweep_rows(const gemm_plan *plan, block_product p, real *packed_a)
{
    const matrices *a = &plan->problem->a;
    /* Fetching short stretches of many rows of a transposed a costs more than it saves. */
    if (a->column == 1 && plan->problem->rows * plan->problem->depth > BLOCK_ELEMENTS) {
        p.ahead = look_beyond(look_at(p.a, TILE_ROWS, a->row, p.depth), TILE_ROWS * a->row);
        p.ahead_row = a->row;
    }
    if (!plan->pack_a) {
        KERNEL(multiply_block)(&p);
        return;
    }
    const real *source = p.a;
    p.a = packed_a;
    p.a_row = plan->a_pitch;
    p.a_step = 1;
    for (int64_t left = p.rows; left > 0; left -= p.rows) {
        p.rows = min64(left, PACKED_ROWS);
        KERNEL(pack_matrix)(packed_a, plan->a_pitch, source, a->row, a->column, p.rows, p.depth);
        KERNEL(multiply_block)(&p);
        source += p.rows * a->row;
        p.c += p.rows * p.c_row;
    }
}

static void multiply_by_tiles(const gemm_plan *plan, block_product p, real *scratch)
{
    const matrices *b = &plan->problem->b;
    real *packed_b = scratch, *packed_a = scratch + plan->b_elements;
    /* A ragged last vector is always packed, since it would be read past its end. */
    const int64_t columns = p.columns, in_place = plan->pack_b ? 0 : columns / LANES * LANES;
    if (in_place) {
        p.columns = in_place;
        sweep_rows(plan, p, packed_a);
    }
    if (in_place < columns) {
        p.columns = columns - in_place;
        KERNEL(pack_matrix)(packed_b, plan->b_pitch, p.b + in_place, b->row, b->column, p.depth,
                            p.columns);
        p.b = packed_b;
        p.b_step = plan->b_pitch;
        p.c += in_place;
        sweep_rows(plan, p, packed_a);
    }
}

static void gemm_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const gemm_plan *plan = context;
    const gemm_problem *g = plan->problem;
    real *own_c = scratch, *carried = own_c + plan->c_elements;
    real *packed = carried + plan->carried_elements;
    for (int64_t item = begin; item < end; item++) {
        int64_t rest = item;
        const range columns = share(g->columns, plan->column_unit, plan->column_blocks,
                                    next_digit(&rest, plan->column_blocks));
        const range rows = share(g->rows, 1, plan->row_blocks, next_digit(&rest, plan->row_blocks));
        const int64_t batch = rest;
        real *c = element(&g->c, batch, rows.first, columns.first);
        block_product p = {
            .rows = rows.count,
            .columns = columns.count,
            .a_row = g->a.row,
            .a_step = g->a.column,
            .c = plan->c_elements ? own_c : c,
            .c_row = plan->c_elements ? plan->c_pitch : g->c.row,
            .alpha = (real)g->alpha,
            .beta = (real)g->beta,
        };
        const matrices *start = g->addend.data ? &g->addend : p.c != c ? &g->c : NULL;
        for (int64_t i = 0; start && g->beta != 0 && i < rows.count; i++)
            gather_run(p.c + i * p.c_row, element(start, batch, rows.first + i, columns.first),
                       start->column, columns.count);

        /* An empty depth takes one turn too, which scales c. */
        long_sum sum = {p.c, p.rows, p.columns, p.c_row, carried, 0};
        for (int64_t k = 0; k < max64(g->depth, 1) && !interrupted(); k += plan->depth_block) {
            KERNEL(expect_term)(&sum);
            p.depth = min64(plan->depth_block, g->depth - k);
            p.a = element(&g->a, batch, rows.first, k);
            p.b = element(&g->b, batch, k, columns.first);
            p.b_step = g->b.row;
            if (plan->shallow)
                KERNEL(combine_rows)(&p);
            else
                (plan->dot ? multiply_by_dots : multiply_by_tiles)(plan, p, packed);
            p.beta = 1;
        }
        KERNEL(settle_sum)(&sum);
        for (int64_t i = 0; p.c != c && i < rows.count; i++)
            gather_run(c + i * g->c.row, p.c + i * p.c_row, 1, columns.count);
    }
}

thnn_status KERNEL(gemm)(const gemm_problem *problem)
{
    const gemm_problem *g = problem;
    if (g->batches == 0 || g->rows == 0 || g->columns == 0)
        return THNN_OK;
    /* With few rows, reading b takes longer than the arithmetic. */
    const double area = (double)g->batches * (double)g->columns;
    const int workers = workers_for(
        product_cycles(area * (double)(g->rows + TILE_ROWS) * (double)(g->depth + TILE_ROWS)));
    gemm_plan plan = {.problem = g};
    choose_method(&plan, g);
    cut_into_blocks(&plan, g, workers);

    SCRATCH_SCOPE;
    team t;
    const int64_t elements = plan.c_elements + plan.carried_elements + plan.b_elements +
                             plan.pack_a * PACKED_ROWS * plan.a_pitch;
    TRY(team_form(&t, workers, elements * (int64_t)sizeof(real)));
    t.on_demand = g->rows > FEW_ROWS;
    team_run(&t, g->batches * plan.row_blocks * plan.column_blocks, gemm_task, &plan);
    return THNN_OK;
}
