/* Whichever is smaller, the filters or the tiles, is transformed once into memory that all workers
 * read. The other is transformed piece by piece, while it is in cache. */
#include "core/parallel.h"
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/convolution/winograd/winograd.h"

enum {
    FEWEST_TILES = 56, /* in a patch of a worker's own; fewer would not hide reading the filters */
    MOST_TILES = 384,
    SHARED_TILES = 128, /* the most that are transformed for all; their products fill L2 */
    OWN_FILTER_ROWS = 32 * POINTS * POINTS,           /* that a worker then transforms at a time */
    MOST_SHARED_ELEMENTS = (16 << 20) / sizeof(real), /* of filters */
    SHORTEST_RUN = 16,                                /* of the depth, that is worth skipping */
};

typedef struct {
    tiling tiling;
    patch_grid grid;
    bool shares_filters, packed;
    filter_layout filters;
    int64_t panel_blocks; /* a worker with its own tiles takes one such block of panels at a time */
    spectra tiles, products;
    band_plan bands;
    int64_t work_elements;
    const uint64_t *needs;
    real *shared;
    patch patch; /* whose tiles are shared */
} forward_plan;

static tiling one_group(const forward_plan *plan, int64_t group)
{
    tiling t = plan->tiling;
    t.conv = group_of(&t.conv, group);
    return t;
}

static range panel_outputs(const forward_plan *plan, int64_t panel)
{
    return part_of(plan->tiling.conv.outputs, plan->filters.width, panel);
}

static range chunk_inputs(const forward_plan *plan, int64_t chunk)
{
    return part_of(plan->tiling.conv.inputs, plan->filters.chunk, chunk);
}

/* products (+)= tiles * filters, for a chunk, at every phase and point. */
static void multiply_points(const forward_plan *plan, spectra products, spectra tiles,
                            spectra filters, int64_t rows, int64_t outputs, int64_t chunk)
{
    const tiling *t = &plan->tiling;
    const int64_t inputs = chunk_inputs(plan, chunk).count, most = max64(BLOCK_DEPTH / inputs, 1);
    block_product p = {
        .rows = rows,
        .columns = round_up(outputs * t->phases / plan->filters.phases, LANES),
        .a_row = tiles.row,
        .a_step = 1,
        .b_step = filters.row,
        .c_row = products.row,
        .alpha = 1,
    };
    for (int64_t phase = 0; phase < plan->filters.phases; phase++) {
        const uint64_t *needs = plan->needs ? plan->needs + phase * t->pieces : NULL;
        for (int64_t point = 0; point < t->points; point++) {
            p.c = products.data + phase * products.elements + point * products.point;
            p.beta = chunk > 0;
            range run = next_pieces(needs, point, 0, t->pieces, most);
            for (; run.count || p.beta == 0; p.beta = 1) {
                p.depth = run.count * inputs;
                p.a = tiles.data + point * tiles.point + run.first * inputs;
                p.b = filters.data + phase * filters.elements + point * filters.point +
                      run.first * inputs * filters.row;
                if (plan->shares_filters && group_filter_elements(&plan->filters) > BLOCK_ELEMENTS)
                    fetch_beyond_b(&p, filters.point, p.depth * filters.row, 0, rows);
                KERNEL(multiply_block)(&p);
                run = next_pieces(needs, point, run.first + run.count, t->pieces, most);
            }
        }
    }
}

static spectra shared_filters(const forward_plan *plan, int64_t group, int64_t panel, int64_t chunk)
{
    const filter_layout *l = &plan->filters;
    return spectra_at(l->matrices, plan->shared,
                      ((group * l->panels + panel) * l->chunks + chunk) * l->phases);
}

static int64_t filter_items(const forward_plan *plan)
{
    const convolution *conv = &plan->tiling.conv;
    return conv->groups * plan->filters.panels * ceil_div(conv->inputs, LANES);
}

/* An item is a vector's worth of inputs, of one panel, of one group. */
static void share_filters(const void *context, int64_t begin, int64_t end, void *work)
{
    const forward_plan *plan = context;
    const int64_t inputs = plan->tiling.conv.inputs;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item;
        const range part = part_of(inputs, LANES, next_digit(&group, ceil_div(inputs, LANES)));
        const int64_t panel = next_digit(&group, plan->filters.panels),
                      chunk = part.first / plan->filters.chunk;
        const tiling t = one_group(plan, group);
        KERNEL(transform_filters)(shared_filters(plan, group, panel, chunk), &t,
                                  chunk_inputs(plan, chunk), part, panel_outputs(plan, panel),
                                  work);
    }
}

static void convolve_own_tiles(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const forward_plan *plan = context;
    const filter_layout *l = &plan->filters;
    real *work = scratch;
    const spectra products = spectra_at(plan->products, work + plan->work_elements, 0);
    const spectra tiles =
        spectra_at(plan->tiles, spectra_at(products, products.data, l->phases).data, 0);
    for (int64_t item = begin; item < end; item++) {
        int64_t index = item;
        const int64_t block = next_digit(&index, plan->panel_blocks);
        const int64_t group = next_digit(&index, plan->tiling.conv.groups);
        const range panels = share(l->panels, 1, plan->panel_blocks, block);
        const tiling t = one_group(plan, group);
        const patch p = patch_at(&plan->grid, index);
        if (item == begin || block == 0)
            KERNEL(transform_inputs)(tiles, &t, &p, (range){0, t.conv.inputs}, l->chunk,
                                     &plan->bands, work);
        for (int64_t panel = panels.first; panel < panels.first + panels.count; panel++) {
            const range outputs = panel_outputs(plan, panel);
            for (int64_t chunk = 0; chunk < l->chunks; chunk++)
                multiply_points(plan, products, spectra_at(tiles, tiles.data, chunk),
                                shared_filters(plan, group, panel, chunk), patch_area(&p),
                                outputs.count, chunk);
            KERNEL(restore_outputs)(products, &t, &p, outputs, &plan->bands, work);
        }
    }
}

/* An item is a chunk. */
static void share_tiles(const void *context, int64_t begin, int64_t end, void *work)
{
    const forward_plan *plan = context;
    const int64_t chunk = plan->filters.chunk;
    const range inputs = {begin * chunk,
                          min64(end * chunk, plan->tiling.conv.inputs) - begin * chunk};
    KERNEL(transform_inputs)(spectra_at(plan->tiles, plan->shared, begin), &plan->tiling,
                             &plan->patch, inputs, chunk, &plan->bands, work);
}

/* An item is a panel. */
static void convolve_own_filters(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const forward_plan *plan = context;
    const filter_layout *l = &plan->filters;
    real *work = scratch;
    const spectra products = spectra_at(plan->products, work + plan->work_elements, 0);
    const spectra filters =
        spectra_at(l->matrices, spectra_at(products, products.data, l->phases).data, 0);
    for (int64_t panel = begin; panel < end; panel++) {
        const range outputs = panel_outputs(plan, panel);
        for (int64_t chunk = 0; chunk < l->chunks; chunk++) {
            const range inputs = chunk_inputs(plan, chunk);
            KERNEL(transform_filters)(filters, &plan->tiling, inputs, inputs, outputs, work);
            multiply_points(plan, products, spectra_at(plan->tiles, plan->shared, chunk), filters,
                            patch_area(&plan->patch), outputs.count, chunk);
        }
        KERNEL(restore_outputs)(products, &plan->tiling, &plan->patch, outputs, &plan->bands, work);
    }
}

/* All that decides the order of additions. It follows from the shape alone. */
static void choose_sharing(forward_plan *plan, const tiling *t, bool packed)
{
    const convolution *conv = &t->conv;
    plan->tiling = *t;
    plan->packed = packed;
    plan->filters = lay_out_all_filters(t);
    const bool few_tiles =
        conv->groups == 1 && tile_count(t) <= min64(conv->outputs * t->phases, SHARED_TILES);
    const bool many_filters =
        conv->groups * group_filter_elements(&plan->filters) > MOST_SHARED_ELEMENTS;
    plan->shares_filters = packed || joins_phases(t) || !(few_tiles || many_filters);
    if (plan->shares_filters) {
        const int64_t each =
            t->points * (t->pieces * conv->inputs + t->phases * plan->filters.width);
        const int64_t fewest = t->phases > 1 ? FEWEST_TILES / 2 : FEWEST_TILES;
        plan->grid = cut_tiles(t, tiles_of(t), clamp64(BLOCK_ELEMENTS / each, fewest, MOST_TILES));
    } else {
        const int64_t inputs =
            max64(OWN_FILTER_ROWS / t->points / t->pieces, t->phases > 1 ? 32 : 16);
        plan->filters = lay_out_filters(t, min64(inputs, BLOCK_DEPTH / t->pieces), TILE_COLUMNS);
        plan->grid = cut_tiles(t, tiles_of(t), SHARED_TILES);
    }
}

static bool skips_points(const forward_plan *plan)
{
    const tiling *t = &plan->tiling;
    return !joins_phases(t) &&
           (plan->filters.chunk >= SHORTEST_RUN || t->pieces == 1 || t->points == 1);
}

static void balance(forward_plan *plan, int workers)
{
    filter_layout *l = &plan->filters;
    if (!plan->shares_filters) {
        if (parts_to_balance(l->panels, workers) > 1 && l->panels < workers)
            *l = lay_out_filters(&plan->tiling, l->chunk,
                                 TILE_VECTORS == 3 ? LANES : TILE_COLUMNS / 2);
        return;
    }
    const int64_t groups = plan->tiling.conv.groups;
    const int64_t parts = parts_to_balance(groups * patch_count(&plan->grid), workers);
    const patch first = patch_at(&plan->grid, 0);
    if (patch_area(&first) >= parts * 4 * TILE_ROWS || l->panels < parts)
        refine_grid(&plan->grid, parts);
    plan->panel_blocks =
        min64(parts_to_balance(groups * patch_count(&plan->grid), workers), l->panels);
}

static cost cost_of(const forward_plan *plan)
{
    const tiling *t = &plan->tiling;
    const convolution *conv = &t->conv;
    const filter_layout *l = &plan->filters;
    const double groups = (double)conv->groups, tiles = (double)tile_count(t);
    const double patches = (double)patch_count(&plan->grid);
    const double sources = groups * (double)ceil_div(conv->inputs, LANES);
    const double targets = groups * (double)ceil_div(conv->outputs, LANES);
    const int64_t columns = conv->outputs * t->phases / l->phases;
    const double vectors = groups * (double)ceil_div(columns, LANES),
                 panels = groups * (double)ceil_div(columns, TILE_COLUMNS);
    const double matrices = (double)(t->points * l->phases);
    const double depth =
        (double)conv->inputs * (skips_points(plan) ? (double)KERNEL(count_needed_points)(t)
                                                   : matrices * (double)t->pieces);
    /* With few rows, a step of the micro-kernel waits for the one before. */
    const double rows = fmax(tiles, 4 * patches);
    const double filters =
        plan->packed ? 0 : (double)conv->inputs * targets * (plan->shares_filters ? 1 : patches);
    const double streamed = plan->shares_filters && group_filter_elements(l) > BLOCK_ELEMENTS
                                ? patches * depth * vectors
                                : 0;
    const tile_work in = KERNEL(source_work)(t, &plan->grid),
                    out = KERNEL(target_work)(t, &plan->grid);
    return (cost){{
        {rows * depth * vectors, 0.53},
        {rows * depth * groups * narrow_tiles(columns), 0.36},
        {tiles * matrices * (double)l->chunks * vectors, 1.3},
        {patches * matrices * (double)l->chunks * panels, 10},
        {streamed * MOVING * MOVING, 1},
        {filters * (double)(t->points * t->pieces * t->phases) * transformed_axes(t) * MOVING, 1.3},
        {filters * (double)conv_taps(conv), 19},
        {joins_phases(t) ? filters * (double)(t->points * t->pieces * t->phases) : 0, 5},
        {sources * in.points + targets * out.points, 2.2},
        {(sources * in.cells + targets * out.cells) * MOVING, 8.2},
        {(sources * in.transposed_cells + targets * out.transposed_cells) * MOVING, 6.6},
        {sources * in.bands + targets * out.bands, 220},
        {1, 8200},
    }};
}

cost KERNEL(winograd_forward_cost)(const tiling *t, bool packed)
{
    forward_plan plan;
    choose_sharing(&plan, t, packed);
    return cost_of(&plan);
}

int64_t KERNEL(winograd_packed_elements)(const tiling *t)
{
    const filter_layout l = lay_out_all_filters(t);
    return capped_product(t->conv.groups, group_filter_elements(&l));
}

thnn_status KERNEL(winograd_pack)(const tiling *t, real *packed)
{
    const forward_plan plan = {.tiling = *t, .filters = lay_out_all_filters(t), .shared = packed};
    return parallel_for_with_scratch(filter_items(&plan), 20.0 * (double)(t->points * t->pieces),
                                     KERNEL(filter_work_elements)(t) * (int64_t)sizeof(real),
                                     share_filters, &plan);
}

thnn_status KERNEL(winograd_forward)(const tiling *t, const real *packed)
{
    forward_plan plan = {.shared = (real *)packed};
    choose_sharing(&plan, t, packed);
    const int64_t groups = t->conv.groups;
    const int workers =
        workers_for(cycles_of(cost_of(&plan)) / (double)(plan.shares_filters ? 1 : groups));
    balance(&plan, workers);

    const filter_layout *l = &plan.filters;
    const patch first = patch_at(&plan.grid, 0);
    plan.bands = KERNEL(plan_bands)(t, &plan.grid);
    plan.work_elements = max64(plan.bands.elements, packed ? 0 : KERNEL(filter_work_elements)(t));
    plan.products = lay_out_spectra(t, patch_area(&first), t->phases / l->phases, l->width);
    plan.tiles = lay_out_spectra(t, patch_area(&first), t->pieces, l->chunk);
    const int64_t all_tiles = l->chunks * plan.tiles.elements,
                  all_filters = groups * group_filter_elements(l);
    const int64_t own = plan.shares_filters ? all_tiles : l->phases * l->matrices.elements;

    SCRATCH_SCOPE;
    team crew;
    if (!packed)
        TAKE_SCRATCH(plan.shared, plan.shares_filters ? all_filters : all_tiles);
    if (skips_points(&plan) && t->pieces * t->phases > 1) {
        uint64_t *needs;
        TAKE_SCRATCH(needs, t->pieces * t->phases);
        KERNEL(list_needed_points)(needs, t);
        plan.needs = needs;
    }
    TRY(team_form(&crew, workers,
                  (plan.work_elements + l->phases * plan.products.elements + own) *
                      (int64_t)sizeof(real)));
    crew.on_demand = true;
    if (plan.shares_filters) {
        if (joins_phases(t) && !packed) /* the lanes beyond the last phase */
            memset(plan.shared, 0, (size_t)all_filters * sizeof(real));
        if (!packed)
            team_run(&crew, filter_items(&plan), share_filters, &plan);
        team_run(&crew, patch_count(&plan.grid) * groups * plan.panel_blocks, convolve_own_tiles,
                 &plan);
        return THNN_OK;
    }
    for (int64_t turn = 0; turn < groups * patch_count(&plan.grid); turn++) {
        plan.tiling.conv = group_of(&t->conv, turn % groups);
        plan.patch = patch_at(&plan.grid, turn / groups);
        team_run(&crew, l->chunks, share_tiles, &plan);
        team_run(&crew, l->panels, convolve_own_filters, &plan);
    }
    return THNN_OK;
}
