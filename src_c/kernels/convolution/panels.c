#include "kernels/convolution/panels.h"

#include "core/parallel.h"
#include "kernels/convolution/epilogue.h"
#include "kernels/convolution/grid.h"
#include "kernels/convolution/groups.h"
#include "kernels/gemm/pack.h"

/* In a patch. Each streams all the weights, and fewer would not hide that. */
enum { FEWEST_PIXELS = 64, MOST_PIXELS = 384 };

static int64_t panel_count(const convolution *conv)
{
    return ceil_div(conv->outputs, widest_panel(conv));
}

void KERNEL(pack_panels)(const convolution *conv, real *packed)
{
    const filters *w = &conv->w;
    for (int64_t group = 0; group < conv->groups; group++)
        for (int64_t index = 0; index < panel_count(conv); index++) {
            const weight_panel panel = panel_at(conv, index);
            const real *from =
                (const real *)w->data + group * w->group + panel.outputs.first * w->output;
            real *to = packed + group * panel_elements(conv) + panel.offset;
            for (int64_t h = 0; h < conv->axis[AXIS_H].kernel; h++)
                for (int64_t x = 0; x < conv->axis[AXIS_W].kernel; x++, to += panel.width)
                    KERNEL(pack_matrix)(to, conv_taps(conv) * panel.width,
                                        from + h * w->axis[AXIS_H] + x * w->axis[AXIS_W], w->input,
                                        w->output, conv->inputs, panel.outputs.count);
        }
}

/* An item of work is a patch, a group, and one of its panels. */
typedef struct {
    convolution conv;
    patch_grid grid;
    int64_t pitch; /* of the staged pixels */
    int64_t chunk; /* of the depth */
    int64_t most_pixels, most_cells;
} panel_plan;

typedef struct {
    real *staged, *results;
    int64_t *pixel_offsets, *tap_offsets, *weight_offsets, *places;
} workspace;

/* The inputs that some outputs read. */
static range reach(const conv_axis *axis, range outputs)
{
    return (range){outputs.first * axis->stride - axis->pad,
                   (outputs.count - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1};
}

/* Copies the pixels that a patch reads, and lists where its products find them. */
static void stage(const panel_plan *plan, const convolution *conv, const patch *p,
                  const workspace *s)
{
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    const range rows = reach(h, p->rows), columns = reach(w, p->columns);
    const int64_t across = plan->pitch, down = columns.count * across;
    int64_t *pixel = s->pixel_offsets, *tap = s->tap_offsets;
    for (int64_t frame = 0; frame < p->frames.count; frame++) {
        const int64_t first = frame * rows.count * down;
        const band b = KERNEL(open_band)((band_memory){s->staged + first, across, s->places},
                                         &conv->x, (p->frames.first + frame) * conv->x.sample,
                                         h->in, w->in, rows, columns);
        KERNEL(fill_band)(&b, (range){0, conv->inputs});
        for (int64_t row = 0; row < p->rows.count; row++)
            for (int64_t column = 0; column < p->columns.count; column++)
                *pixel++ = first + row * h->stride * down + column * w->stride * across;
    }
    for (int64_t input = 0; input < conv->inputs; input++)
        for (int64_t row = 0; row < h->kernel; row++)
            for (int64_t column = 0; column < w->kernel; column++)
                *tap++ = row * h->dilation * down + column * w->dilation * across + input;
}

static void multiply_panel(const panel_plan *plan, const workspace *s, const real *panel,
                           int64_t pixels, int64_t width)
{
    const int64_t depth = panel_depth(&plan->conv);
    for (int64_t k = 0; k < plan->chunk; k++)
        s->weight_offsets[k] = k * width;
    block_product p = {
        .rows = pixels,
        .columns = width,
        .a = s->staged,
        .row_offsets = s->pixel_offsets,
        .b_offsets = s->weight_offsets,
        .c = s->results,
        .c_row = width,
        .alpha = 1,
    };
    for (int64_t done = 0; done < depth; done += p.depth, p.beta = 1) {
        p.depth = min64(plan->chunk, depth - done);
        p.a_offsets = s->tap_offsets + done;
        p.b = panel + done * width;
        fetch_during(&p, p.b + p.depth * width, plan->chunk * width);
        KERNEL(multiply_block)(&p);
    }
}

static void convolve_items(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const panel_plan *plan = context;
    const int64_t panels = panel_count(&plan->conv);
    workspace s;
    s.results = scratch;
    s.staged = s.results + plan->most_pixels * TILE_COLUMNS;
    s.pixel_offsets =
        (int64_t *)(s.staged + round_up(plan->most_cells * plan->pitch, LANES) + LANES);
    s.tap_offsets = s.pixel_offsets + plan->most_pixels;
    s.weight_offsets = s.tap_offsets + panel_depth(&plan->conv);
    s.places = s.weight_offsets + plan->chunk;

    for (int64_t item = begin; item < end; item++) {
        int64_t index = item;
        const weight_panel panel = panel_at(&plan->conv, next_digit(&index, panels));
        const int64_t group = next_digit(&index, plan->conv.groups);
        const convolution conv = group_of(&plan->conv, group);
        const patch p = patch_at(&plan->grid, index);
        if (item == begin || panel.offset == 0)
            stage(plan, &conv, &p, &s);

        const int64_t width = panel.width;
        multiply_panel(plan, &s, (const real *)conv.w.data + panel.offset, patch_area(&p), width);
        for (int64_t frame = 0; frame < p.frames.count; frame++) {
            real *cells = s.results + frame * p.rows.count * p.columns.count * width;
            const output_band y = KERNEL(open_output)((band_memory){cells, width, s.places}, &conv,
                                                      p.frames.first + frame, p.rows, p.columns);
            KERNEL(finish_output)(&y, &conv, panel.outputs);
        }
    }
}

static void skip_unread_pixels(convolution *conv)
{
    for (int i = AXIS_H; i <= AXIS_W; i++)
        if (only_subsamples(&conv->axis[i])) {
            conv->x.axis[i] *= conv->axis[i].out > 1 ? conv->axis[i].stride : 0;
            conv->axis[i].in = conv->axis[i].out;
            conv->axis[i].stride = 1;
        }
}

thnn_status KERNEL(panels_forward)(const convolution *given)
{
    panel_plan plan = {.conv = *given};
    convolution *conv = &plan.conv;
    skip_unread_pixels(conv);
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    plan.pitch = conv->inputs < LANES ? conv->inputs : padded_pitch(conv->inputs);
    plan.chunk = even_block(panel_depth(conv), BLOCK_DEPTH, 1);

    const int64_t in_l2 = BLOCK_ELEMENTS / (plan.pitch * h->stride * w->stride);
    plan.grid = cut_into_patches((box){conv->batch, h->out, w->out},
                                 clamp64(in_l2, FEWEST_PIXELS, MOST_PIXELS), h->kernel, 1);
    const int workers = workers_for(product_cycles(conv_multiplications(conv)));
    const int64_t patch_items = conv->groups * panel_count(conv);
    refine_grid(&plan.grid, parts_to_balance(patch_count(&plan.grid) * patch_items, workers));

    const patch first = patch_at(&plan.grid, 0);
    plan.most_pixels = patch_area(&first);
    const int64_t frame_cells = reach(h, first.rows).count * reach(w, first.columns).count;
    plan.most_cells = first.frames.count * frame_cells;
    const int64_t elements =
        plan.most_pixels * TILE_COLUMNS + plan.most_cells * plan.pitch + 2 * LANES;
    const int64_t offsets = plan.most_pixels + panel_depth(conv) + plan.chunk + frame_cells;

    SCRATCH_SCOPE;
    team t;
    TRY(team_form(&t, workers,
                  elements * (int64_t)sizeof(real) + offsets * (int64_t)sizeof(int64_t)));
    t.on_demand = true;
    team_run(&t, patch_count(&plan.grid) * patch_items, convolve_items, &plan);
    return THNN_OK;
}
