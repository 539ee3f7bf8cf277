/* The weight gradient: at every point, the input's tiles times those of the output's gradient,
 * summed over tiles. An item of work is a slice of the patches and a block of the filters. */
#include "core/parallel.h"
#include "kernels/convolution/partials.h"
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/convolution/winograd/winograd.h"

enum {
    PATCH_TILES = 64,
    BLOCK_SIDE = 128, /* rows and columns of sums; tiles are transformed again for each block */
    CHUNK_ROWS = 48,  /* of sums that are finished together, while they are in L2 */
    SLICE_TILES = 96, /* the fewest that repay restoring a slice's filters */
};

typedef struct {
    const tiling *tiling;
    patch_grid grid;
    int64_t chunk, input_blocks, output_blocks;
    partial_sums sums;
    const uint64_t *needs;
    spectra tiles, gradients, strip; /* the last two are one panel wide */
    band_plan bands;
    int64_t work_elements;
    int64_t kept_elements, carried_elements; /* of the sums over a slice's patches */
} weight_plan;

typedef struct {
    tiling tiling; /* of one group */
    range inputs, outputs;
    real *result;
} filter_block;

/* strip (+)= the transpose of tiles * gradients, at every point. */
static void multiply_points(const weight_plan *plan, spectra strip, spectra tiles,
                            spectra gradients, int64_t inputs, int64_t outputs, int64_t depth,
                            bool add)
{
    const tiling *t = plan->tiling;
    block_product p = {
        .columns = round_up(outputs, LANES),
        .depth = depth,
        .a_row = 1,
        .a_step = tiles.row,
        .b_step = gradients.row,
        .c_row = strip.row,
        .alpha = 1,
        .beta = add,
    };
    for (int64_t point = 0; point < t->points; point++)
        for (range run = {0, 0};
             (run = next_pieces(plan->needs, point, run.first + run.count, t->pieces, t->pieces))
                 .count;) {
            p.rows = run.count * inputs;
            p.a = tiles.data + point * tiles.point + run.first * inputs;
            p.b = gradients.data + point * gradients.point;
            p.c = strip.data + point * strip.point + run.first * inputs * strip.row;
            KERNEL(multiply_block)(&p);
        }
}

static void accumulate_patch(const weight_plan *plan, const filter_block *block, const patch *p,
                             bool first, bool last, real *kept, real *work)
{
    const tiling *t = &block->tiling;
    const partial_sums *sums = &plan->sums;
    const spectra gradients = spectra_at(plan->gradients, work + plan->work_elements, 0);
    const spectra tiles = spectra_at(plan->tiles, gradients.data + gradients.elements, 0);
    KERNEL(transform_inputs)(tiles, t, p, block->inputs, plan->chunk, &plan->bands, work);

    for (int64_t panel = 0; panel * TILE_COLUMNS < block->outputs.count; panel++) {
        range outputs = part_of(block->outputs.count, TILE_COLUMNS, panel);
        outputs.first += block->outputs.first;
        KERNEL(transform_gradients)(gradients, t, p, outputs, &plan->bands, work);
        for (int64_t chunk = 0; chunk * plan->chunk < block->inputs.count; chunk++) {
            range inputs = part_of(block->inputs.count, plan->chunk, chunk);
            inputs.first += block->inputs.first;
            const spectra strip = spectra_at(plan->strip, kept, 0);
            multiply_points(plan, strip, spectra_at(tiles, tiles.data, chunk), gradients,
                            inputs.count, outputs.count, patch_area(p), !first);
            if (last)
                KERNEL(restore_filters)(strip, t, inputs, outputs, block->result,
                                        sums->in_place ? sums->scale : 1, sums->in_place, work);
            if (!first || !last)
                kept += strip.elements;
        }
    }
}

static int64_t block_count(const weight_plan *plan)
{
    return plan->tiling->conv.groups * plan->input_blocks * plan->output_blocks;
}

static void weight_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const weight_plan *plan = context;
    const convolution *conv = &plan->tiling->conv;
    const partial_sums *sums = &plan->sums;
    filter_block block = {.tiling = *plan->tiling};
    for (int64_t item = begin; item < end; item++) {
        int64_t slice = item;
        block.inputs =
            share(conv->inputs, LANES, plan->input_blocks, next_digit(&slice, plan->input_blocks));
        block.outputs = share(conv->outputs, LANES, plan->output_blocks,
                              next_digit(&slice, plan->output_blocks));
        const int64_t group = next_digit(&slice, conv->groups);
        block.tiling.conv = group_of(conv, group);
        block.result = sums->data + slice * sums->pitch +
                       group * conv->outputs * conv->inputs * conv_taps(conv);
        const range patches = share(patch_count(&plan->grid), 1, sums->slices, slice);
        real *kept = scratch, *carried = kept + plan->kept_elements;
        long_sum sum = {kept, 1, plan->kept_elements, 0, carried, 0};
        for (int64_t i = 0; i < patches.count && !interrupted(); i++) {
            const patch p = patch_at(&plan->grid, patches.first + i);
            const bool last = i == patches.count - 1; /* which also restores the filters */
            (last ? KERNEL(settle_sum) : KERNEL(expect_term))(&sum);
            accumulate_patch(plan, &block, &p, i == 0, last, kept,
                             carried + plan->carried_elements);
        }
    }
}

/* With fewer points, more of everything fits in cache. */
static weight_plan plan_blocks(const tiling *t)
{
    const int64_t roomier = t->points > POINTS ? 1 : 2, side = BLOCK_SIDE * roomier;
    const int64_t inputs = t->conv.inputs;
    return (weight_plan){
        .tiling = t,
        .grid = cut_tiles(t, tiles_of(t), PATCH_TILES * (t->points > 1 ? roomier : 3)),
        .chunk = min64(even_block(inputs, max64(CHUNK_ROWS / t->pieces, LANES), LANES), inputs),
        .input_blocks = ceil_div(inputs, round_up(max64(side / t->pieces, 2 * LANES), LANES)),
        .output_blocks = ceil_div(t->conv.outputs, side),
    };
}

static int64_t most_slices(const weight_plan *plan)
{
    return min64(patch_count(&plan->grid), tile_count(plan->tiling) / SLICE_TILES);
}

static cost cost_of(const weight_plan *plan)
{
    const tiling *t = plan->tiling;
    const convolution *conv = &t->conv;
    const double groups = (double)conv->groups, tiles = (double)tile_count(t);
    const double patches = (double)patch_count(&plan->grid);
    const double vectors = groups * (double)ceil_div(conv->outputs, LANES),
                 panels = groups * (double)ceil_div(conv->outputs, TILE_COLUMNS);
    const double sources = groups * (double)(ceil_div(conv->inputs, LANES) * plan->output_blocks);
    const double targets = vectors * (double)plan->input_blocks;
    const double rows =
        fmax((double)conv->inputs * (double)KERNEL(count_needed_points)(t), 4 * (double)t->points);
    const double filters = (double)conv->inputs * vectors *
                           (double)KERNEL(count_slices)(conv, most_slices(plan), block_count(plan));
    const tile_work in = KERNEL(source_work)(t, &plan->grid),
                    out = KERNEL(target_work)(t, &plan->grid);
    return (cost){{
        {rows * tiles * vectors, 0.61},
        {rows * tiles * groups * narrow_tiles(conv->outputs), 0.37},
        {rows * patches * vectors, 1.2},
        {patches * (double)(t->points * ceil_div(conv->inputs, plan->chunk)) * panels, 2.3},
        {filters * (double)(t->points * t->pieces) * transformed_axes(t), 0.9},
        {filters * (double)conv_taps(conv), 29},
        {sources * in.points + targets * out.points, 2.1},
        {(sources * in.cells + targets * out.cells) * MOVING, 8.2},
        {(sources * in.transposed_cells + targets * out.transposed_cells) * MOVING, 7},
        {sources * in.bands + targets * out.bands, 230},
        {1, 8000},
    }};
}

cost KERNEL(winograd_weight_cost)(const tiling *t)
{
    const weight_plan plan = plan_blocks(t);
    return cost_of(&plan);
}

thnn_status KERNEL(winograd_backward_weight)(const tiling *t, double scale)
{
    SCRATCH_SCOPE;
    const convolution *conv = &t->conv;
    weight_plan plan = plan_blocks(t);
    TRY(KERNEL(open_partial_sums)(&plan.sums, conv, scale, most_slices(&plan), block_count(&plan)));
    if (t->points > 1 && t->pieces > 1) {
        uint64_t *needs;
        TAKE_SCRATCH(needs, t->pieces);
        KERNEL(list_needed_points)(needs, t);
        plan.needs = needs;
    }

    const int workers = workers_for(cycles_of(cost_of(&plan)));
    const int64_t parts = parts_to_balance(plan.sums.slices * block_count(&plan), workers);
    plan.input_blocks = min64(plan.input_blocks * parts, ceil_div(conv->inputs, LANES));
    const int64_t rest = parts_to_balance(plan.sums.slices * block_count(&plan), workers);
    plan.output_blocks = min64(plan.output_blocks * rest, ceil_div(conv->outputs, LANES));

    const patch first = patch_at(&plan.grid, 0);
    const int64_t patches = patch_count(&plan.grid);
    const int64_t inputs = share(conv->inputs, LANES, plan.input_blocks, 0).count;
    const int64_t outputs = share(conv->outputs, LANES, plan.output_blocks, 0).count;
    const int64_t chunks = ceil_div(inputs, plan.chunk), width = min64(outputs, TILE_COLUMNS);
    plan.bands = KERNEL(plan_bands)(t, &plan.grid);
    plan.work_elements = max64(plan.bands.elements, KERNEL(filter_work_elements)(t));
    plan.tiles = lay_out_spectra(t, patch_area(&first), t->pieces, plan.chunk);
    plan.gradients = lay_out_spectra(t, patch_area(&first), 1, width);
    plan.strip = lay_out_spectra(t, plan.chunk * t->pieces, 1, width);
    const int64_t kept = patches > plan.sums.slices ? chunks * ceil_div(outputs, TILE_COLUMNS) : 1;
    plan.kept_elements = kept * plan.strip.elements;
    plan.carried_elements =
        carried_elements(1, plan.kept_elements, ceil_div(patches, plan.sums.slices));
    const int64_t elements = plan.kept_elements + plan.carried_elements + plan.work_elements +
                             plan.gradients.elements + chunks * plan.tiles.elements;
    team crew;
    TRY(team_form(&crew, workers, elements * (int64_t)sizeof(real)));
    crew.on_demand = true;
    team_run(&crew, plan.sums.slices * block_count(&plan), weight_task, &plan);
    KERNEL(add_partial_sums)(&plan.sums, conv);
    return THNN_OK;
}
