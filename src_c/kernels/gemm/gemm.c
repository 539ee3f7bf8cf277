/* Cuts a product into blocks of c. Each is one worker's, which packs what it needs for itself, so
 * workers never wait for each other. */
#include "kernels/gemm/gemm.h"

#include "core/parallel.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/pack.h"
#include "kernels/long_sum.h"

enum {
    STRIP_ROWS = 8 * TILE_ROWS, /* of a that are packed, or of c that are finished, at a time */
    BRIEF = 500,                /* cycles, that are not worth planning twice */
    FEW_ROWS = 2 * TILE_ROWS,   /* too few uses of b to repay a copy */
};

typedef enum { IN_TILES, IN_DOTS, ALONG_ROWS, ONE_BY_ONE } method;

typedef struct {
    gemm_problem problem; /* the one given, or its transpose */
    method method;
    bool pack_a, pack_b;
    int64_t depth_block, row_blocks, column_blocks, column_unit;
    int64_t a_pitch, b_elements;
    int64_t c_pitch, c_elements; /* of a worker's own copy of its block, if it takes one */
    int64_t carried_elements;
} gemm_plan;

/* Cycles for a copy of a matrix whose rows are dense. */
static double packing_cycles(int64_t rows, int64_t columns, int64_t row_step, int64_t column_step)
{
    const double vectors = (double)ceil_div(columns, LANES);
    return column_step == 1 ? 1.5 * (double)rows * vectors
           : row_step == 1  ? 3 * (double)round_up(rows, LANES) * vectors
                            : (double)rows * (double)columns;
}

/* Otherwise each step of a sum would meet a new cache line, that does not stay in L1. */
static bool packs_a(const gemm_problem *g)
{
    return g->a.column != 1 && g->depth >= LANES && g->columns > TILE_COLUMNS &&
           g->depth * abs64(g->a.column) > BLOCK_ELEMENTS / 16;
}

static double tile_cycles(const gemm_problem *g)
{
    const int64_t vectors = ceil_div(g->columns, LANES);
    const double step = (double)max64(g->rows * max64(5 * vectors, 7), 40) / 10;
    double cycles = step * ((double)g->depth + 8);
    cycles += packing_cycles(g->depth, g->columns, g->b.row, g->b.column);
    if (g->a.column != 1 && g->rows > TILE_ROWS)
        cycles += packing_cycles(g->rows, g->depth, g->a.row, g->a.column);
    if (g->c.column != 1) /* scattered stores cost more than scattered loads */
        cycles += 3 * packing_cycles(g->columns, g->rows, 1, g->c.row);
    return cycles;
}

static double dot_cycles(const gemm_problem *g)
{
    if (g->a.column != 1 || g->c.column != 1)
        return INFINITY;
    const double sums = (double)g->rows * (double)g->columns;
    const double packing = packing_cycles(g->columns, g->depth, g->b.column, g->b.row);
    return sums * (0.7 * (double)ceil_div(g->depth, LANES) + 6) + (g->b.row == 1 ? 0 : packing);
}

static bool runs_along_rows(const gemm_problem *g)
{
    return g->b.column == 1 && g->c.column == 1 && g->columns >= 16 * LANES && g->depth > 0 &&
           min64(g->rows, g->depth) <= SHALLOW_ROWS;
}

static method cheapest_method(const gemm_problem *g, double *cycles)
{
    const double sums = (double)g->rows * (double)g->columns;
    if (sums * (double)(g->depth + 2) < BRIEF / 4) {
        *cycles = sums * (double)(g->depth + 2);
        return ONE_BY_ONE;
    }
    if (runs_along_rows(g)) {
        *cycles = (double)(g->rows + 2) * (double)(g->depth + 1) * (double)g->columns / (2 * LANES);
        return ALONG_ROWS;
    }
    const double dots = dot_cycles(g), tiles = tile_cycles(g);
    *cycles = dots < tiles ? dots : tiles;
    return dots < tiles ? IN_DOTS : IN_TILES;
}

/* An axis of one element is dense, whatever its step. */
static void take_unit_steps(gemm_problem *g)
{
    if (g->rows == 1)
        g->a.row = g->c.row = 1;
    if (g->columns == 1)
        g->c.column = 1;
    if (g->columns == 1 && !g->b_in_panels)
        g->b.column = 1;
}

double KERNEL(gemm_cycles)(const gemm_problem *given)
{
    gemm_problem g = *given;
    take_unit_steps(&g);
    const gemm_problem across = transposed_problem(&g);
    double cycles, cycles_across;
    cheapest_method(&g, &cycles);
    cheapest_method(&across, &cycles_across);
    return fmin(cycles, cycles_across);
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
static void choose_method(gemm_plan *plan, const gemm_problem *given)
{
    gemm_problem *g = &plan->problem;
    plan->method = IN_TILES;
    plan->pack_a = plan->pack_b = false;
    *g = *given;
    take_unit_steps(g);
    if (!g->b_in_panels) {
        double cycles, cycles_across = INFINITY;
        plan->method = cheapest_method(g, &cycles);
        if (cycles > BRIEF) {
            const gemm_problem across = transposed_problem(g);
            const method other = cheapest_method(&across, &cycles_across);
            if (cycles_across < cycles) {
                *g = across;
                plan->method = other;
            }
        }
    }

    int64_t limit = BLOCK_DEPTH;
    if (plan->method == ALONG_ROWS) {
        limit = SHALLOW_DEPTH;
    } else if (plan->method == IN_DOTS) {
        plan->pack_b = g->b.row != 1;
        /* One row of tiles uses b once, so nothing is gained by keeping it in cache. */
        limit = g->rows <= DOT_ROWS && !plan->pack_b ? LONGEST_CHAIN * LANES : DOT_DEPTH;
    } else if (!g->b_in_panels) {
        const bool in_l1 = g->depth * abs64(g->b.row) <= BLOCK_ELEMENTS / 16;
        plan->pack_a = packs_a(g);
        plan->pack_b = g->b.column != 1 || (g->rows > FEW_ROWS && !in_l1);
        if (!plan->pack_b)
            limit = depth_in_place(g->depth * g->columns);
        else if (plan->pack_a) /* so that blocks are wide, and a is packed less often */
            limit = BLOCK_DEPTH / 2;
    }
    plan->depth_block =
        even_block(g->depth, limit, plan->method == IN_DOTS || g->b_in_panels ? LANES : 1);
}

/* A network's packed weights do not stay in cache from one call to the next. With few rows, the
 * CPU's own fetching does better. */
static bool streams_panels(const gemm_problem *g)
{
    return g->b_in_panels && g->rows > FEW_ROWS && g->rows < g->columns;
}

static void cut_into_blocks(gemm_plan *plan, const gemm_problem *g, int workers)
{
    /* A block of b that is being fetched shares L2 with the present one. */
    const int64_t room = BLOCK_ELEMENTS / (streams_panels(g) ? 2 : 1);
    const int64_t panels = g->b_in_panels && g->rows <= FEW_ROWS ? WIDE_PANELS : 1;
    const int64_t unit =
        g->b_in_panels || g->columns > 4 * TILE_COLUMNS ? panels * TILE_COLUMNS : LANES;
    const int64_t units = ceil_div(g->columns, unit);
    plan->column_unit = unit;
    plan->column_blocks = ceil_div(units, max64(room / plan->depth_block / unit, 1));
    /* Cutting rows repeats the packing of b. Cutting columns repeats that of a, and leaves a cache
     * line in each row of c for two workers to fight over. */
    const int64_t of_b = g->depth * g->columns,
                  of_rows = g->rows * (plan->pack_a * 2 * g->depth + 100 * LANES);
    const bool cuts_rows =
        (of_rows > of_b || (g->b_in_panels && g->rows >= workers * STRIP_ROWS)) &&
        g->rows >= workers * FEW_ROWS;
    if (!cuts_rows && g->batches < 4 * workers && units >= 4 * workers)
        plan->column_blocks = min64(round_up(plan->column_blocks, workers), units);

    const int64_t widest = share(g->columns, unit, plan->column_blocks, 0).count;
    const bool transposes_c = g->c.column != 1;
    plan->row_blocks = transposes_c ? ceil_div(g->rows, max64(BLOCK_ELEMENTS / widest, 512)) : 1;
    const int64_t whole = g->batches * plan->row_blocks * (cuts_rows ? 1 : plan->column_blocks);
    const int64_t parts = parts_to_balance(whole, workers);
    if (g->rows >= plan->row_blocks * parts * FEW_ROWS)
        plan->row_blocks *= parts;
    else
        plan->column_blocks = min64(plan->column_blocks * parts, units);

    const int64_t height = ceil_div(g->rows, plan->row_blocks);
    const int64_t width = share(g->columns, unit, plan->column_blocks, 0).count;
    plan->a_pitch = padded_pitch(plan->depth_block);
    plan->b_elements = plan->method == IN_DOTS
                           ? plan->a_pitch * plan->pack_b * width
                           : plan->depth_block * round_up(plan->pack_b ? width : 1, TILE_COLUMNS);

    /* Shallow passes write c so often that workers would fight over the lines between them. */
    const bool rewritten =
        plan->method != IN_DOTS && g->rows <= FEW_ROWS && g->depth > 4 * plan->depth_block;
    plan->c_pitch = padded_pitch(width);
    plan->c_elements = rewritten || transposes_c ? height * plan->c_pitch : 0;
    plan->carried_elements = carried_elements(height, width, ceil_div(g->depth, plan->depth_block));
}

/* One worker's block of c, and the part of the depth that it has come to. */
typedef struct {
    int64_t batch;
    range rows, columns, depth;
    real *packed_a, *packed_b;
} block;

static void multiply_by_dots(const gemm_plan *plan, const block *at, block_product p)
{
    const matrices *b = &plan->problem.b;
    p.b_step = b->column;
    if (plan->pack_b) {
        KERNEL(pack_matrix)(at->packed_b, plan->a_pitch, p.b, b->column, b->row, p.columns,
                            p.depth);
        p.b = at->packed_b;
        p.b_step = plan->a_pitch;
    }
    KERNEL(dot_block)(&p);
}

/* Fetches a strip's share of the next block of b, in the depth or else to the right. */
static void fetch_next_panels(const gemm_problem *g, const block *at, block_product *p,
                              int64_t done)
{
    const int64_t length = p->depth * p->b_step,
                  width = ceil_div(p->columns, TILE_COLUMNS) * p->b_panel;
    const bool deeper = at->depth.first + p->depth < g->depth;
    fetch_beyond_b(p, deeper ? length : width - at->depth.first * p->b_step, length, done,
                   at->rows.count);
}

/* Goes down a, a strip at a time. It finishes the results as it goes, if they are `final`. */
static void sweep_rows(const gemm_plan *plan, const block *at, block_product p, range columns,
                       bool final)
{
    const gemm_problem *g = &plan->problem;
    const matrices *a = &g->a;
    const real *source = p.a;
    p.columns = columns.count;
    for (int64_t done = 0; done < at->rows.count; done += p.rows) {
        const int64_t left = at->rows.count - done;
        p.rows = left < STRIP_ROWS + TILE_ROWS ? left : STRIP_ROWS;
        p.a = source + done * a->row;
        if (streams_panels(g))
            fetch_next_panels(g, at, &p, done);
        if (plan->pack_a) {
            KERNEL(pack_matrix)(at->packed_a, plan->a_pitch, p.a, a->row, a->column, p.rows,
                                p.depth);
            p.a = at->packed_a;
            p.a_row = plan->a_pitch;
            p.a_step = 1;
        }
        const range rows = {at->rows.first + done, p.rows};
        if (final)
            KERNEL(multiply_and_finish)(p, g, at->batch, rows, columns);
        else
            KERNEL(multiply_block)(&p);
        p.c += p.rows * p.c_row;
    }
}

static void multiply_by_tiles(const gemm_plan *plan, const block *at, block_product p, bool final)
{
    const gemm_problem *g = &plan->problem;
    if (g->b_in_panels) {
        p.b_panel = g->b.column;
        sweep_rows(plan, at, p, at->columns, final);
        return;
    }
    /* A ragged last vector is always packed, since it would be read past its end. */
    const int64_t in_place = plan->pack_b ? 0 : p.columns / LANES * LANES;
    const range rest = {at->columns.first + in_place, p.columns - in_place};
    if (in_place)
        sweep_rows(plan, at, p, (range){at->columns.first, in_place}, final);
    if (rest.count) {
        p.b_step = TILE_COLUMNS;
        p.b_panel = p.depth * TILE_COLUMNS;
        KERNEL(pack_panels)(at->packed_b, p.b + in_place, g->b.row, g->b.column, p.depth,
                            rest.count);
        p.b = at->packed_b;
        p.c += in_place;
        sweep_rows(plan, at, p, rest, final);
    }
}

static void multiply_out(const gemm_plan *plan, block *at, real *own_c, real *carried)
{
    const gemm_problem *g = &plan->problem;
    real *c = element(&g->c, at->batch, at->rows.first, at->columns.first);
    block_product p = {
        .rows = at->rows.count,
        .columns = at->columns.count,
        .a_row = g->a.row,
        .a_step = g->a.column,
        .b_step = g->b.row,
        .c = plan->c_elements ? own_c : c,
        .c_row = plan->c_elements ? plan->c_pitch : g->c.row,
        .alpha = (real)g->alpha,
        .beta = (real)g->beta,
    };
    if (p.c != c && p.beta != 0)
        KERNEL(pack_matrix)(p.c, p.c_row, c, g->c.row, g->c.column, p.rows, p.columns);

    const bool at_once = plan->method == IN_TILES && !plan->carried_elements && p.c == c;
    long_sum sum = {p.c, p.rows, p.columns, p.c_row, carried, 0};
    /* An empty depth takes one turn too, which scales c. */
    for (int64_t k = 0; k < max64(g->depth, 1) && !interrupted(); k += plan->depth_block) {
        KERNEL(expect_term)(&sum);
        p.depth = min64(plan->depth_block, g->depth - k);
        at->depth = (range){k, p.depth};
        p.a = element(&g->a, at->batch, at->rows.first, k);
        p.b = element(&g->b, at->batch, k, at->columns.first / (g->b_in_panels ? TILE_COLUMNS : 1));
        if (plan->method == ALONG_ROWS)
            KERNEL(combine_rows)(&p);
        else if (plan->method == IN_DOTS)
            multiply_by_dots(plan, at, p);
        else
            multiply_by_tiles(plan, at, p, at_once && k + p.depth == g->depth);
        p.beta = 1;
    }
    KERNEL(settle_sum)(&sum);
    if (p.c != c)
        KERNEL(unpack_matrix)(c, g->c.row, g->c.column, p.c, p.c_row, p.rows, p.columns);
    if (!at_once)
        KERNEL(finish_block)(g, at->batch, at->rows, at->columns);
}

/* For products so small that any preparation would take longer. An item is one of the batch. */
static void scalar_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const gemm_problem *g = context;
    for (int64_t batch = begin; batch < end; batch++) {
        for (int64_t i = 0; i < g->rows; i++)
            for (int64_t j = 0; j < g->columns; j++) {
                real sum = 0, *c = element(&g->c, batch, i, j);
                for (int64_t k = 0; k < g->depth; k++)
                    sum += *element(&g->a, batch, i, k) * *element(&g->b, batch, k, j);
                *c = (real)g->alpha * sum + (g->beta == 0 ? 0 : (real)g->beta * *c);
            }
        KERNEL(finish_block)(g, batch, (range){0, g->rows}, (range){0, g->columns});
    }
}

static void gemm_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const gemm_plan *plan = context;
    const gemm_problem *g = &plan->problem;
    real *own_c = scratch, *carried = own_c + plan->c_elements;
    block at = {.packed_b = carried + plan->carried_elements};
    at.packed_a = at.packed_b + plan->b_elements;
    for (int64_t item = begin; item < end; item++) {
        at.batch = item;
        at.columns = share(g->columns, plan->column_unit, plan->column_blocks,
                           next_digit(&at.batch, plan->column_blocks));
        at.rows = share(g->rows, 1, plan->row_blocks, next_digit(&at.batch, plan->row_blocks));
        multiply_out(plan, &at, own_c, carried);
    }
}

thnn_status KERNEL(gemm)(const gemm_problem *given)
{
    if (given->batches == 0 || given->rows == 0 || given->columns == 0)
        return THNN_OK;
    gemm_plan plan;
    choose_method(&plan, given);
    const gemm_problem *g = &plan.problem;
    if (plan.method == ONE_BY_ONE) {
        parallel_for(g->batches, BRIEF / 4, scalar_task, g);
        return THNN_OK;
    }
    /* With few rows, reading b takes longer than the arithmetic. */
    const double area = (double)g->batches * (double)round_up(g->columns, LANES);
    const int workers = workers_for(
        product_cycles(area * (double)(g->rows + TILE_ROWS) * (double)(g->depth + TILE_ROWS)));
    cut_into_blocks(&plan, g, workers);

    SCRATCH_SCOPE;
    team t;
    const int64_t elements = plan.c_elements + plan.carried_elements + plan.b_elements +
                             plan.pack_a * (STRIP_ROWS + TILE_ROWS) * plan.a_pitch;
    TRY(team_form(&t, workers, elements * (int64_t)sizeof(real)));
    t.on_demand = min64(g->rows, g->columns) > FEW_ROWS && g->beta == 0 && !g->b_in_panels;
    team_run(&t, g->batches * plan.row_blocks * plan.column_blocks, gemm_task, &plan);
    return THNN_OK;
}
