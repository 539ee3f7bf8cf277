/* Whichever is smaller, the filters or the tiles, is transformed once into memory that all workers
 * read. The other is transformed piece by piece, while it is in cache. */
#include "core/parallel.h"
#include "kernels/convolution/winograd/transforms.h"

enum {
    OWN_TILES = 56,     /* in a patch that a worker transforms for itself */
    SHARED_TILES = 128, /* the most that are transformed for all; their products fill L2 */
    FILTER_CHUNK = 32,  /* inputs whose filters a worker then transforms at a time */
};

typedef struct {
    convolution conv;
    patch_grid grid;
    bool shares_filters, packed;
    int64_t panels;       /* of TILE_COLUMNS outputs */
    int64_t panel_blocks; /* a worker with its own tiles takes one such block of panels at a time */
    int64_t chunk;        /* inputs in one product */
    /* Tiles have a column for each input of each time tap, and a panel's filters a row. */
    spectra tiles, filters, products;
    real *shared;
    int64_t band_elements;
} forward_plan;

static int64_t padded_inputs(const convolution *conv) { return round_up(conv->inputs, LANES); }
static int64_t time_taps(const convolution *conv) { return conv->axis[AXIS_T].kernel; }

static range panel_outputs(const forward_plan *plan, int64_t panel)
{
    return share(plan->conv.outputs, LANES, plan->panels, panel);
}

static spectra shared_filters(const forward_plan *plan, int64_t panel, int64_t row)
{
    return spectra_at(plan->filters, plan->shared + panel * spectra_elements(plan->filters), row,
                      0);
}

/* An item is a vector's worth of inputs, of one time tap, of one panel. */
static void share_filters(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const forward_plan *plan = context;
    const convolution *conv = &plan->conv;
    const int64_t blocks = ceil_div(conv->inputs, LANES);
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item;
        const range inputs = share(conv->inputs, LANES, blocks, next_digit(&panel, blocks));
        const int64_t tap = next_digit(&panel, time_taps(conv));
        KERNEL(transform_filters)(shared_filters(plan, panel, tap * conv->inputs + inputs.first),
                                  conv, tap, inputs, panel_outputs(plan, panel));
    }
}

static void convolve_own_tiles(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const forward_plan *plan = context;
    const convolution *conv = &plan->conv;
    real *band = scratch;
    const spectra products = spectra_at(plan->products, band + plan->band_elements, 0, 0);
    real *tiles = products.data + spectra_elements(products);
    for (int64_t item = begin; item < end; item++) {
        int64_t index = item;
        const int64_t block = next_digit(&index, plan->panel_blocks);
        const range panels = share(plan->panels, 1, plan->panel_blocks, block);
        const patch p = patch_at(&plan->grid, index);
        for (int64_t tap = 0; (item == begin || block == 0) && tap < time_taps(conv); tap++)
            KERNEL(transform_inputs)(spectra_at(plan->tiles, tiles, 0, tap * padded_inputs(conv)),
                                     conv, &p, tap, (range){0, conv->inputs}, band);

        for (int64_t panel = panels.first; panel < panels.first + panels.count; panel++) {
            const range outputs = panel_outputs(plan, panel);
            for (int64_t tap = 0; tap < time_taps(conv); tap++)
                for (int64_t input = 0; input < conv->inputs; input += plan->chunk)
                    multiply_points(
                        products,
                        spectra_at(plan->tiles, tiles, 0, tap * padded_inputs(conv) + input), false,
                        shared_filters(plan, panel, tap * conv->inputs + input), patch_area(&p),
                        outputs.count, min64(plan->chunk, conv->inputs - input), tap || input,
                        plan->packed);
            KERNEL(restore_outputs)(products, conv, &p, outputs, band);
        }
    }
}

static spectra shared_tiles(const forward_plan *plan, int64_t patch_index, int64_t tap,
                            int64_t input)
{
    const int64_t chunks = ceil_div(plan->conv.inputs, plan->chunk);
    const int64_t index =
        (patch_index * time_taps(&plan->conv) + tap) * chunks + input / plan->chunk;
    return spectra_at(plan->tiles, plan->shared + index * spectra_elements(plan->tiles), 0, 0);
}

/* An item is a chunk of inputs, of one time tap, of one patch. */
static void share_tiles(const void *context, int64_t begin, int64_t end, void *band)
{
    const forward_plan *plan = context;
    const convolution *conv = &plan->conv;
    for (int64_t item = begin; item < end; item++) {
        int64_t index = item;
        const int64_t input = plan->chunk * next_digit(&index, ceil_div(conv->inputs, plan->chunk));
        const int64_t tap = next_digit(&index, time_taps(conv));
        const patch p = patch_at(&plan->grid, index);
        KERNEL(transform_inputs)(shared_tiles(plan, index, tap, input), conv, &p, tap,
                                 (range){input, min64(plan->chunk, conv->inputs - input)}, band);
    }
}

static void convolve_own_filters(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const forward_plan *plan = context;
    const convolution *conv = &plan->conv;
    real *band = scratch;
    const spectra products = spectra_at(plan->products, band + plan->band_elements, 0, 0);
    const spectra filters =
        spectra_at(plan->filters, products.data + spectra_elements(products), 0, 0);
    for (int64_t item = begin; item < end; item++) {
        int64_t index = item;
        const range outputs = panel_outputs(plan, next_digit(&index, plan->panels));
        const patch p = patch_at(&plan->grid, index);
        for (int64_t tap = 0; tap < time_taps(conv); tap++)
            for (int64_t input = 0; input < conv->inputs; input += plan->chunk) {
                const range inputs = {input, min64(plan->chunk, conv->inputs - input)};
                KERNEL(transform_filters)(filters, conv, tap, inputs, outputs);
                multiply_points(products, shared_tiles(plan, index, tap, input), false, filters,
                                patch_area(&p), outputs.count, inputs.count, tap || input, false);
            }
        KERNEL(restore_outputs)(products, conv, &p, outputs, band);
    }
}

static void plan_shared_filters(forward_plan *plan, int workers)
{
    const convolution *conv = &plan->conv;
    plan->chunk = even_block(conv->inputs, BLOCK_DEPTH, 1);
    plan->grid = cut_into_patches(tiles_of(conv), OWN_TILES, 1, 1);
    const int64_t parts = parts_to_balance(patch_count(&plan->grid), workers);
    const patch first = patch_at(&plan->grid, 0);
    if (patch_area(&first) >= parts * 4 * TILE_ROWS || plan->panels < parts)
        refine_grid(&plan->grid, parts);
    plan->panel_blocks = min64(parts_to_balance(patch_count(&plan->grid), workers), plan->panels);
}

static void plan_shared_tiles(forward_plan *plan, int workers)
{
    const convolution *conv = &plan->conv;
    plan->chunk = even_block(conv->inputs, FILTER_CHUNK, LANES);
    plan->grid = cut_into_patches(tiles_of(conv), SHARED_TILES, 1, 1);
    const int64_t parts = parts_to_balance(plan->panels * patch_count(&plan->grid), workers);
    plan->panels = min64(plan->panels * parts, ceil_div(conv->outputs, LANES));
}

/* A packing holds the shared filters of each group in turn. */
static forward_plan plan_packing(const convolution *conv)
{
    forward_plan plan = {.conv = *conv, .panels = ceil_div(conv->outputs, TILE_COLUMNS)};
    plan.filters = lay_out_spectra(conv->inputs, panel_outputs(&plan, 0).count);
    return plan;
}

static int64_t shared_filter_elements(const forward_plan *plan)
{
    return plan->panels * spectra_elements(plan->filters);
}

int64_t KERNEL(winograd_packed_elements)(const convolution *conv)
{
    const forward_plan plan = plan_packing(conv);
    return conv->groups * shared_filter_elements(&plan);
}

void KERNEL(winograd_pack)(const convolution *conv, real *packed)
{
    forward_plan plan = plan_packing(conv);
    for (int64_t group = 0; group < conv->groups; group++) {
        plan.conv = group_of(conv, group);
        plan.shared = packed + group * shared_filter_elements(&plan);
        share_filters(&plan, 0, plan.panels * ceil_div(conv->inputs, LANES), NULL);
    }
}

thnn_status KERNEL(winograd_forward)(const convolution *conv, const real *packed)
{
    const int workers = workers_for(cycles_of(winograd_cost(conv)) / (double)conv->groups);
    forward_plan plan = {
        .conv = *conv,
        .packed = packed,
        .shares_filters = packed || tile_count(conv) > min64(conv->outputs, SHARED_TILES),
        .panels = ceil_div(conv->outputs, TILE_COLUMNS),
    };
    (plan.shares_filters ? plan_shared_filters : plan_shared_tiles)(&plan, workers);

    const patch first = patch_at(&plan.grid, 0);
    const int64_t tiles = patch_area(&first), patches = patch_count(&plan.grid);
    const int64_t width = panel_outputs(&plan, 0).count, taps = time_taps(conv);
    const bool filters_first = plan.shares_filters;
    plan.band_elements = KERNEL(tile_band_elements)(&plan.grid);
    plan.products = lay_out_spectra(tiles, width);
    plan.tiles = lay_out_spectra(tiles, filters_first ? taps * padded_inputs(conv) : plan.chunk);
    plan.filters = lay_out_spectra(filters_first ? taps * conv->inputs : plan.chunk, width);
    const int64_t tile_blocks = patches * taps * ceil_div(conv->inputs, plan.chunk);
    const int64_t own = spectra_elements(filters_first ? plan.tiles : plan.filters);

    SCRATCH_SCOPE;
    team t;
    if (!packed)
        TAKE_SCRATCH(plan.shared, filters_first ? shared_filter_elements(&plan)
                                                : tile_blocks * spectra_elements(plan.tiles));
    TRY(team_form(&t, workers,
                  (plan.band_elements + spectra_elements(plan.products) + own) * sizeof(real)));
    t.on_demand = true;
    for (int64_t group = 0; group < conv->groups; group++) {
        plan.conv = group_of(conv, group);
        if (filters_first) {
            if (packed)
                plan.shared = (real *)packed + group * shared_filter_elements(&plan);
            else
                team_run(&t, plan.panels * taps * ceil_div(conv->inputs, LANES), share_filters,
                         &plan);
            team_run(&t, patches * plan.panel_blocks, convolve_own_tiles, &plan);
        } else {
            team_run(&t, tile_blocks, share_tiles, &plan);
            team_run(&t, patches * plan.panels, convolve_own_filters, &plan);
        }
    }
    return THNN_OK;
}
