/* The weight gradient: at every point, the input's tiles times those of the output's gradient,
 * summed over tiles. An item of work is a slice of the patches and a block of the filters. */
#include "core/parallel.h"
#include "kernels/convolution/partials.h"
#include "kernels/convolution/winograd/transforms.h"

enum {
    PATCH_TILES = 64,
    BLOCK_CHANNELS = 128, /* on each side; tiles are transformed again for each block */
    STRIP = 48,           /* inputs whose sums are finished together, while they are in L2 */
    SLICE_TILES = 96,     /* the fewest that repay restoring a slice's filters */
};

typedef struct {
    const convolution *conv;
    patch_grid grid;
    int64_t input_blocks, output_blocks;
    partial_sums sums;
    spectra tiles, gradients, strip; /* the last two are one panel wide */
    int64_t band_elements;
    int64_t kept_elements, carried_elements; /* of the sums over a slice's patches */
} weight_plan;

typedef struct {
    convolution conv; /* of one group */
    int64_t time_tap;
    range inputs, outputs;
    real *result;
} filter_block;

static void accumulate_patch(const weight_plan *plan, const filter_block *block, const patch *p,
                             bool first, bool last, real *kept, real *band)
{
    const convolution *conv = &block->conv;
    const partial_sums *sums = &plan->sums;
    const spectra gradients = spectra_at(plan->gradients, band + plan->band_elements, 0, 0);
    real *tiles = gradients.data + spectra_elements(gradients);
    const int64_t strips = ceil_div(block->inputs.count, STRIP);
    const int64_t tile_elements = spectra_elements(plan->tiles);
    for (int64_t i = 0; i < strips; i++) {
        range inputs = share(block->inputs.count, LANES, strips, i);
        inputs.first += block->inputs.first;
        KERNEL(transform_inputs)(spectra_at(plan->tiles, tiles + i * tile_elements, 0, 0), conv, p,
                                 block->time_tap, inputs, band);
    }

    const int64_t panels = ceil_div(block->outputs.count, TILE_COLUMNS);
    for (int64_t panel = 0; panel < panels; panel++) {
        range outputs = share(block->outputs.count, LANES, panels, panel);
        outputs.first += block->outputs.first;
        KERNEL(transform_gradients)(gradients, conv, p, outputs, band);
        for (int64_t i = 0; i < strips; i++) {
            range inputs = share(block->inputs.count, LANES, strips, i);
            inputs.first += block->inputs.first;
            const spectra strip = spectra_at(plan->strip, kept, 0, 0);
            multiply_points(strip, spectra_at(plan->tiles, tiles + i * tile_elements, 0, 0), true,
                            gradients, inputs.count, outputs.count, patch_area(p), !first, false);
            if (last)
                KERNEL(restore_filters)(strip, conv, block->time_tap, inputs, outputs,
                                        block->result, sums->in_place ? sums->scale : 1,
                                        sums->in_place);
            if (!first || !last)
                kept += spectra_elements(strip);
        }
    }
}

static int64_t block_count(const weight_plan *plan)
{
    const convolution *conv = plan->conv;
    return conv->groups * conv->axis[AXIS_T].kernel * plan->input_blocks * plan->output_blocks;
}

static void weight_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const weight_plan *plan = context;
    const convolution *conv = plan->conv;
    const partial_sums *sums = &plan->sums;
    for (int64_t item = begin; item < end; item++) {
        int64_t slice = item;
        filter_block block;
        block.inputs =
            share(conv->inputs, LANES, plan->input_blocks, next_digit(&slice, plan->input_blocks));
        block.time_tap = next_digit(&slice, conv->axis[AXIS_T].kernel);
        block.outputs = share(conv->outputs, LANES, plan->output_blocks,
                              next_digit(&slice, plan->output_blocks));
        const int64_t group = next_digit(&slice, conv->groups);
        block.conv = group_of(conv, group);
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

thnn_status KERNEL(winograd_backward_weight)(const convolution *conv, double scale)
{
    SCRATCH_SCOPE;
    weight_plan plan = {
        .conv = conv,
        .grid = cut_into_patches(tiles_of(conv), PATCH_TILES, 1, 1),
        .input_blocks = ceil_div(conv->inputs, BLOCK_CHANNELS),
        .output_blocks = ceil_div(conv->outputs, BLOCK_CHANNELS),
    };
    const int64_t patches = patch_count(&plan.grid);
    const int64_t slices = min64(patches, tile_count(conv) / SLICE_TILES);
    TRY(KERNEL(open_partial_sums)(&plan.sums, conv, scale, slices, block_count(&plan)));

    const int workers = workers_for(cycles_of(winograd_cost(conv)));
    const int64_t input_vectors = ceil_div(conv->inputs, LANES);
    const int64_t parts = parts_to_balance(plan.sums.slices * block_count(&plan), workers);
    plan.input_blocks = min64(plan.input_blocks * parts, input_vectors);
    const int64_t rest = parts_to_balance(plan.sums.slices * block_count(&plan), workers);
    plan.output_blocks = min64(plan.output_blocks * rest, ceil_div(conv->outputs, LANES));

    const patch first = patch_at(&plan.grid, 0);
    const int64_t inputs = share(conv->inputs, LANES, plan.input_blocks, 0).count;
    const int64_t outputs = share(conv->outputs, LANES, plan.output_blocks, 0).count;
    const int64_t strips = ceil_div(inputs, STRIP), width = min64(outputs, TILE_COLUMNS);
    plan.band_elements = KERNEL(tile_band_elements)(&plan.grid);
    plan.tiles = lay_out_spectra(patch_area(&first), min64(inputs, STRIP));
    plan.gradients = lay_out_spectra(patch_area(&first), width);
    plan.strip = lay_out_spectra(min64(inputs, STRIP), width);
    const int64_t kept = patches > plan.sums.slices ? strips * ceil_div(outputs, TILE_COLUMNS) : 1;
    plan.kept_elements = kept * spectra_elements(plan.strip);
    plan.carried_elements =
        carried_elements(1, plan.kept_elements, ceil_div(patches, plan.sums.slices));
    const int64_t elements = plan.kept_elements + plan.carried_elements + plan.band_elements +
                             spectra_elements(plan.gradients) +
                             strips * spectra_elements(plan.tiles);
    team t;
    TRY(team_form(&t, workers, elements * (int64_t)sizeof(real)));
    t.on_demand = true;
    team_run(&t, plan.sums.slices * block_count(&plan), weight_task, &plan);
    KERNEL(add_partial_sums)(&plan.sums, conv);
    return THNN_OK;
}
