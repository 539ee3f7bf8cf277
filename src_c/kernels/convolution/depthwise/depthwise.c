#include "kernels/convolution/depthwise/depthwise.h"

#include "core/parallel.h"
#include "kernels/convolution/cells.h"
#include "kernels/convolution/depthwise/stencil.h"
#include "kernels/convolution/grid.h"
#include "kernels/convolution/partials.h"
#include "kernels/gemm/pack.h"

enum {
    PATCH_CELLS = 448,     /* of x, without the halo; about what fits in L1 */
    LARGEST_WINDOW = 1024, /* in cells; beyond it the halo would outweigh the patch */
    LEAST_ROWS = 8,
    BLOCK_VECTORS = 8, /* of groups, which share the tables of a patch */
};

static int64_t reach(const conv_axis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }

typedef enum { FORWARD, BACKWARD_DATA, BACKWARD_WEIGHT } pass;

/* An item of work is a slice of the patches and a block of the groups. */
typedef struct {
    const convolution *conv;
    pass pass;
    patch_grid grid; /* over x for the data gradient, and else over y */
    int64_t slices, group_blocks;
    int64_t most_cells; /* in a band */
    partial_sums sums;
} depthwise_plan;

bool KERNEL(depthwise_is_able)(const convolution *conv)
{
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    return conv->inputs == 1 && conv->outputs < LANES / 2 + 2 && conv->groups >= LANES / 2 &&
           !conv->accumulate && is_pointwise(&conv->axis[AXIS_T]) && conv_taps(conv) > 0 &&
           capped_product(max64(reach(h), h->stride), max64(reach(w), w->stride)) <= LARGEST_WINDOW;
}

/* The inputs that some outputs read, and the outputs that read some inputs. */
static range inputs_of(const conv_axis *axis, range outputs)
{
    return (range){outputs.first * axis->stride - axis->pad,
                   (outputs.count - 1) * axis->stride + reach(axis)};
}

static range outputs_of(const conv_axis *axis, range inputs)
{
    const int64_t first = floor_div(inputs.first + axis->pad - reach(axis) + 1, axis->stride);
    const int64_t last = floor_div(inputs.first + inputs.count - 1 + axis->pad, axis->stride);
    return (range){first, last - first + 1};
}

static extents extents_of(const depthwise_plan *plan, const patch *p)
{
    const conv_axis *h = &plan->conv->axis[AXIS_H], *w = &plan->conv->axis[AXIS_W];
    if (plan->pass == BACKWARD_DATA)
        return (extents){p->rows, p->columns, outputs_of(h, p->rows), outputs_of(w, p->columns)};
    return (extents){inputs_of(h, p->rows), inputs_of(w, p->columns), p->rows, p->columns};
}

/* The filters of a block are held as [vector of groups][output][tap][lane]. */
static void gather_filters(real *to, const convolution *conv, range groups)
{
    const filters *w = &conv->w;
    const int64_t height = conv->axis[AXIS_H].kernel, width = conv->axis[AXIS_W].kernel;
    const int64_t rows = w->axis[AXIS_H] == width * w->axis[AXIS_W] ? height : 1;
    for (int64_t done = 0; done < groups.count; done += LANES)
        for (int64_t output = 0; output < conv->outputs; output++)
            for (int64_t row = 0; row < height; row += rows, to += rows * width * LANES)
                KERNEL(pack_matrix)(to, LANES,
                                    (const real *)w->data + (groups.first + done) * w->group +
                                        output * w->output + row * w->axis[AXIS_H],
                                    w->axis[AXIS_W], w->group, rows * width,
                                    min64(groups.count - done, LANES));
}

static void scatter_filters(const real *from, const depthwise_plan *plan, range groups,
                            int64_t slice)
{
    const partial_sums *sums = &plan->sums;
    const int64_t each = plan->conv->outputs * conv_taps(plan->conv);
    real *to = sums->data + slice * sums->pitch + groups.first * each;
    for (int64_t group = 0; group < groups.count; group++)
        for (int64_t i = 0; i < each; i++, to++) {
            const real sum = from[(group / LANES * each + i) * LANES + group % LANES];
            *to = sums->in_place ? *to + sums->scale * sum : sum;
        }
}

typedef struct {
    real *x_memory, *y_memory, *filters;
    stencil tables, *stencils;
    int64_t stencil_count;
} workspace;

static void convolve_frame(const depthwise_plan *plan, const workspace *s, const extents *e,
                           int64_t sample, range groups)
{
    const convolution *conv = plan->conv;
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    const int64_t moment = next_digit(&sample, conv->axis[AXIS_T].out);
    const images *input = &conv->x, *output = &conv->y;
    const band x = KERNEL(open_band)(vector_cells(s->x_memory, e->x_rows, e->x_columns), input,
                                     sample * input->sample + moment * input->axis[AXIS_T], h->in,
                                     w->in, e->x_rows, e->x_columns);
    const band first_y =
        KERNEL(open_band)(vector_cells(s->y_memory, e->y_rows, e->y_columns), output,
                          sample * output->sample + moment * output->axis[AXIS_T], h->out, w->out,
                          e->y_rows, e->y_columns);
    real *filter = s->filters, bias[LANES];
    for (int64_t done = 0; done < groups.count; done += LANES) {
        const range lanes = {groups.first + done, min64(groups.count - done, LANES)};
        if (plan->pass != BACKWARD_DATA)
            KERNEL(fill_band)(&x, lanes);
        for (int64_t j = 0; j < conv->outputs; j++, filter += conv_taps(conv) * LANES) {
            band y = first_y;
            y.first += y.runs ? j * y.channel_step : 0;
            y.channel_step *= conv->outputs;
            if (plan->pass != FORWARD)
                KERNEL(fill_band)(&y, lanes);
            if (plan->pass == BACKWARD_WEIGHT) {
                KERNEL(apply_stencil)(s->stencils, filter, x.cells, y.cells, true);
            } else if (plan->pass == BACKWARD_DATA) {
                for (int64_t i = 0; i < s->stencil_count; i++)
                    KERNEL(apply_stencil)(&s->stencils[i], x.cells, y.cells, filter, j > 0);
            } else {
                KERNEL(apply_stencil)(s->stencils, y.cells, x.cells, filter, false);
                KERNEL(load_bias)(bias, conv->bias.data,
                                  lanes.first * conv->bias.group + j * conv->bias.channel,
                                  conv->bias.group, lanes.count);
                KERNEL(empty_band)(&y, lanes, bias);
            }
        }
        if (plan->pass == BACKWARD_DATA) {
            KERNEL(load_bias)(bias, conv->bias.data, lanes.first * conv->bias.group,
                              conv->bias.group, lanes.count);
            KERNEL(empty_band)(&x, lanes, bias);
        }
    }
}

/* Stencils are the same for patches that lie whole strides apart. */
static extents from_origin(const convolution *conv, extents e)
{
    e.x_rows.first -= e.y_rows.first * conv->axis[AXIS_H].stride;
    e.x_columns.first -= e.y_columns.first * conv->axis[AXIS_W].stride;
    e.y_rows.first = e.y_columns.first = 0;
    return e;
}

static void list_stencils(const depthwise_plan *plan, workspace *s, const extents *e)
{
    if (plan->pass == BACKWARD_DATA) {
        s->stencil_count = KERNEL(adjoint_stencils)(plan->conv, e, s->tables, s->stencils);
        return;
    }
    const stencil f = KERNEL(forward_stencil)(plan->conv, e, s->tables);
    /* In the weight gradient, pixels and taps trade places. */
    *s->stencils = plan->pass == FORWARD ? f : (stencil){f.shifts,  f.factors, f.sources,
                                                         f.targets, f.terms,   f.results};
}

static int64_t filter_elements(const convolution *conv)
{
    return BLOCK_VECTORS * conv->outputs * conv_taps(conv) * LANES;
}

static int64_t most_stencils(const convolution *conv)
{
    return conv->axis[AXIS_H].stride * conv->axis[AXIS_W].stride;
}

static void depthwise_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const depthwise_plan *plan = context;
    const convolution *conv = plan->conv;
    const int64_t cells = plan->most_cells;
    workspace s = {.x_memory = scratch};
    s.y_memory = s.x_memory + band_elements(cells);
    s.filters = s.y_memory + band_elements(cells);
    real *carried = s.filters + filter_elements(conv);
    s.stencils = (stencil *)(carried + filter_elements(conv));
    int32_t *tables = (int32_t *)(s.stencils + most_stencils(conv));
    s.tables = (stencil){tables, tables + cells, tables + 2 * cells, tables + 3 * cells, 0, 0};

    extents listed = {0};
    for (int64_t item = begin; item < end; item++) {
        int64_t slice = item;
        const range groups =
            share(conv->groups, LANES, plan->group_blocks, next_digit(&slice, plan->group_blocks));
        if (plan->pass == BACKWARD_WEIGHT)
            memset(s.filters, 0, (size_t)filter_elements(conv) * sizeof(real));
        else
            gather_filters(s.filters, conv, groups);
        const range patches = share(patch_count(&plan->grid), 1, plan->slices, slice);
        const int64_t used = round_up(groups.count, LANES) * conv->outputs * conv_taps(conv);
        long_sum sum = {s.filters, 1, used, 0, carried, 0};
        for (int64_t i = 0; i < patches.count && !interrupted(); i++) {
            const patch p = patch_at(&plan->grid, patches.first + i);
            const extents e = extents_of(plan, &p);
            const extents form = from_origin(conv, e);
            if (memcmp(&form, &listed, sizeof form) != 0)
                list_stencils(plan, &s, &form);
            listed = form;
            for (int64_t frame = 0; frame < p.frames.count; frame++) {
                if (plan->pass == BACKWARD_WEIGHT)
                    KERNEL(expect_term)(&sum);
                convolve_frame(plan, &s, &e, p.frames.first + frame, groups);
            }
        }
        KERNEL(settle_sum)(&sum);
        if (plan->pass == BACKWARD_WEIGHT)
            scatter_filters(s.filters, plan, groups, slice);
    }
}

static thnn_status run_pass(const convolution *conv, pass pass, double scale)
{
    const conv_axis *h = &conv->axis[AXIS_H], *w = &conv->axis[AXIS_W];
    const bool over_x = pass == BACKWARD_DATA;
    const box whole = {conv_frames(conv), over_x ? h->in : h->out, over_x ? w->in : w->out};
    const int64_t area = over_x ? PATCH_CELLS : max64(PATCH_CELLS / most_stencils(conv), 1);
    depthwise_plan plan = {
        .conv = conv,
        .pass = pass,
        .grid =
            cut_into_patches(whole, area, over_x ? LEAST_ROWS : ceil_div(LEAST_ROWS, h->stride), 1),
        .group_blocks = ceil_div(conv->groups, BLOCK_VECTORS * LANES),
    };
    const patch first = patch_at(&plan.grid, 0);
    plan.most_cells = over_x
                          ? (first.rows.count + reach(h) + 1) * (first.columns.count + reach(w) + 1)
                          : inputs_of(h, first.rows).count * inputs_of(w, first.columns).count;

    SCRATCH_SCOPE;
    const double pixels = (double)conv_frames(conv) * (double)(h->in * w->in);
    const int workers =
        workers_for((conv_multiplications(conv) + 4 * pixels * (double)conv->groups) / LANES);
    const int64_t patches = patch_count(&plan.grid);
    plan.slices = min64(patches, workers);
    if (pass == BACKWARD_WEIGHT) {
        TRY(KERNEL(open_partial_sums)(&plan.sums, conv, scale, patches / 8, plan.group_blocks));
        plan.slices = plan.sums.slices;
    } else if (patches % plan.slices && patches < 8 * plan.slices) {
        plan.slices = 1; /* they would be uneven, so share out the groups instead */
    }
    plan.group_blocks =
        min64(plan.group_blocks * parts_to_balance(plan.slices * plan.group_blocks, workers),
              ceil_div(conv->groups, LANES));

    const int64_t elements = 2 * (band_elements(plan.most_cells) + filter_elements(conv));
    team t;
    TRY(team_form(&t, workers,
                  elements * (int64_t)sizeof(real) +
                      most_stencils(conv) * (int64_t)sizeof(stencil) +
                      4 * plan.most_cells * (int64_t)sizeof(int32_t)));
    team_run(&t, plan.slices * plan.group_blocks, depthwise_task, &plan);
    if (pass == BACKWARD_WEIGHT)
        KERNEL(add_partial_sums)(&plan.sums, conv);
    return THNN_OK;
}

thnn_status KERNEL(depthwise_forward)(const convolution *conv)
{
    return run_pass(conv, FORWARD, 1);
}

thnn_status KERNEL(depthwise_backward_data)(const convolution *conv)
{
    return run_pass(conv, BACKWARD_DATA, 1);
}

thnn_status KERNEL(depthwise_backward_weight)(const convolution *conv, double scale)
{
    return run_pass(conv, BACKWARD_WEIGHT, scale);
}
