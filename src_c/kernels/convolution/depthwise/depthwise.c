#include "kernels/convolution/depthwise/depthwise.h"

#include "core/parallel.h"
#include "kernels/convolution/depthwise/plan.h"

enum {
    BLOCK_VECTORS = (24 << 10) /
        VECTOR_BYTES,                         /* for a block's filters, or the rows that it reads */
    CACHED_PIXELS = (1 << 19) / sizeof(real), /* larger images are fetched ahead */
};

static walk_kind kind_of(const depthwise_plan *plan, int axis)
{
    return axis == plan->strip_axis                           ? IN_STRIPS
           : axis == AXIS_W && plan->lanes == PIXELS_IN_LANES ? IN_LANES
                                                              : ONE_BY_ONE;
}

/* Whether strips are made of the stops along a row. A single row has no others above or below it.
 */
static bool joins_stops(const depthwise_plan *plan)
{
    const conv_axis *height = &plan->conv.axis[AXIS_H];
    return plan->strip_axis == NO_AXIS ||
           (plan->lanes == PIXELS_IN_LANES && is_pointwise(height) && height->in == 1);
}

static int64_t target_lane(const depthwise_plan *plan)
{
    const convolution *conv = &plan->conv;
    return plan->lanes == GROUPS_IN_LANES   ? conv->outputs * conv->y.channel
           : plan->lanes == PIXELS_IN_LANES ? conv->y.axis[AXIS_W]
                                            : 0;
}

/* Multiplies out the segments of a stop on each axis. */
static int64_t join_segments(segment *list, const stop *const at[SPATIAL_AXES], int strip_axis)
{
    segment *next = list;
    const stop time = *at[AXIS_T], down = *at[AXIS_H], across = *at[AXIS_W];
    for (const segment *t = time.segments; t < time.segments + time.segment_count; t++)
        for (const segment *h = down.segments; h < down.segments + down.segment_count; h++)
            for (const segment *w = across.segments; w < across.segments + across.segment_count;
                 w++) {
                const segment *strip = strip_axis == AXIS_H ? h : w;
                *next++ = (segment){w->masks, t->source + h->source + w->source,
                                    t->tap + h->tap + w->tap, strip->taps, strip->places};
            }
    return next - list;
}

static void run_stencil(const depthwise_plan *plan, const stencil *whole, segment *segments,
                        int64_t groups)
{
    void (*run)(const stencil *) = plan->pass == PASS_GRAD_WEIGHT ? KERNEL(correlate_stencil)
                                   : plan->strip_axis == NO_AXIS  ? KERNEL(apply_along_pixels)
                                                                  : KERNEL(apply_stencil);
    if (whole->units)
        run(whole);
    if (plan->lanes != GROUPS_IN_LANES || groups % LANES == 0)
        return;
    stencil s = *whole;
    s.source += s.units * s.source_unit;
    s.target += s.units * s.target_unit;
    s.filters += s.units * unit_vectors(plan);
    s.units = 1;
    s.lanes = groups % LANES;
    s.load = LOAD_MASKED;
    const lane_masks tail = {.low = mask_first((int)s.lanes)};
    for (int64_t i = 0; i < s.segment_count; i++)
        segments[i].masks = &tail;
    run(&s);
}

/* Makes a strip of the stops from `first` on that share their segments. Returns how many. */
static int64_t join_stops(stencil *s, segment *segments, const stop *first, int64_t most)
{
    int64_t count = 1;
    while (count < min64(most, STRIP) && first[count].segments == first->segments &&
           first->segment_count)
        count++;
    s->results = count;
    s->source_step = count > 1 ? first[1].source - first->source : 0;
    s->target_step = count > 1 ? first[1].target - first->target : 0;
    for (int64_t i = 0; i < s->segment_count; i++)
        segments[i].places = (1u << count) - 1;
    return count;
}

/* A strip's vectors are scattered, but those of all units, or of a row of stops, make up one run.
 * Each fetches its share of the next such run. Unless it is inlined, GCC drops a call that only
 * fetches. */
INLINE void fetch_next_strip(const stencil *s, const real *first, int64_t unit_step, int64_t share)
{
    for (int64_t unit = 0; unit < s->units; unit++)
        for (int64_t i = 0; i < share; i++)
            fetch_vectors(first, unit * unit_step + i * STRIP * LANES, STRIP);
}

INLINE void fetch_next_strips(const depthwise_plan *plan, const stencil *s, const real *source_row,
                              const real *target_row, int64_t stop)
{
    const conv_axis *axis = plan->conv.axis;
    const bool adjoint = plan->pass == PASS_GRAD_INPUT;
    const int64_t down = adjoint ? 1 : min64(axis[AXIS_H].stride, 2),
                  across = adjoint ? 1 : min64(axis[AXIS_W].stride, 2);
    if (plan->lanes == GROUPS_IN_LANES) {
        const int64_t lowest = adjoint ? 0 : (axis[AXIS_H].kernel - 1) * axis[AXIS_H].dilation;
        for (int64_t i = 0; i < down; i++)
            fetch_next_strip(
                s, s->source + (lowest - i) * plan->conv.x.axis[AXIS_H] + STRIP * s->source_step,
                across * STRIP * LANES, across);
        fetch_next_strip(s, s->target + STRIP * s->target_step, STRIP * LANES, 1);
        return;
    }
    const int64_t share = down * across;
    const int64_t below =
        STRIP * s->source_step + (LONGEST_SEGMENT - 1) * plan->conv.x.axis[AXIS_H];
    fetch_next_strip(s, source_row + below + stop * share * STRIP * LANES, s->source_unit, share);
    fetch_next_strip(s, target_row + STRIP * s->target_step + stop * STRIP * LANES, s->target_unit,
                     1);
}

static void visit(const depthwise_plan *plan, range visits, range groups, int64_t output,
                  vec *filters, segment *segments, long_sum *sum)
{
    const convolution *conv = &plan->conv;
    const int strip_axis = plan->strip_axis == NO_AXIS ? AXIS_W : plan->strip_axis;
    const walk *walks = plan->walks, *strip = &walks[strip_axis];
    const int64_t source_group = plan->source_group, target_group = conv->outputs * conv->y.channel;
    const ramp_vectors ramp = splat_ramp(&conv->ramp);
    stencil s = {
        .segments = segments,
        .source_step = strip->source_step,
        .target_step = strip->target_step,
        .tap_step = strip->tap_step,
        .target_lane = target_lane(plan),
        .sums_lanes = plan->lanes == INPUTS_IN_LANES,
        .inputs = unit_inputs(plan),
        .input_step = plan->lanes == INPUTS_IN_LANES ? LANES : conv->x.channel,
        .last_input = first_input(plan, unit_inputs(plan) - 1) * conv->x.channel,
        .taps = conv_taps(conv),
        .units = groups.count / groups_per_unit(plan),
        .source_unit = groups_per_unit(plan) * source_group,
        .target_unit = groups_per_unit(plan) * target_group,
        .filters = filters,
        .ramp = conv->ramp.present ? &ramp : NULL,
    };
    const bool fetches = conv_pixels(conv) * conv->groups > CACHED_PIXELS && source_group != 0 &&
                         conv->inputs == 1 && !joins_stops(plan) && walks[AXIS_H].count > 1;
    for (int64_t index = visits.first, end = index + visits.count; index < end && !interrupted();) {
        int64_t sample = index;
        const stop *at[SPATIAL_AXES];
        for (int i = AXIS_W; i >= 0; i--)
            at[i] = &walks[i].stops[next_digit(&sample, walks[i].count)];
        const real *source = (real *)conv->x.data + sample * conv->x.sample +
                             groups.first * source_group + at[AXIS_T]->source + at[AXIS_H]->source;
        real *target = (real *)conv->y.data + sample * conv->y.sample +
                       groups.first * target_group + output * conv->y.channel + at[AXIS_T]->target +
                       at[AXIS_H]->target;
        const stop *last =
            at[AXIS_W] + min64(end - index, walks[AXIS_W].stops + walks[AXIS_W].count - at[AXIS_W]);
        index += last - at[AXIS_W];
        for (int64_t taken; at[AXIS_W] < last; at[AXIS_W] += taken) {
            s.segment_count = join_segments(segments, at, strip_axis);
            s.load = at[AXIS_W]->load;
            s.source = source + at[AXIS_W]->source;
            s.target = target + at[AXIS_W]->target;
            if (fetches)
                fetch_next_strips(plan, &s, source, target, at[AXIS_W] - walks[AXIS_W].stops);
            s.results = at[strip_axis]->count;
            s.lanes = plan->lanes != PIXELS_IN_LANES ? LANES : at[AXIS_W]->count;
            taken = joins_stops(plan) ? join_stops(&s, segments, at[AXIS_W], last - at[AXIS_W]) : 1;
            if (sum)
                KERNEL(expect_term)(sum);
            run_stencil(plan, &s, segments, groups.count);
        }
    }
}

static int64_t block_vectors(const depthwise_plan *plan)
{
    return ceil_div(plan->block, groups_per_unit(plan)) * unit_vectors(plan);
}

static void depthwise_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const depthwise_plan *plan = context;
    const convolution *conv = &plan->conv;
    vec *filters = scratch, *carried = filters + block_vectors(plan);
    segment *segments = (segment *)(carried + block_vectors(plan));
    for (int64_t item = begin; item < end; item++) {
        int64_t slice = item;
        const int64_t output = next_digit(&slice, conv->outputs);
        const range groups = part_of(conv->groups, plan->block, next_digit(&slice, plan->blocks));
        const range visits = share(plan->visits, 1, plan->slices, slice);
        if (plan->pass != PASS_GRAD_WEIGHT) {
            gather_filters(filters, plan, groups, output);
            visit(plan, visits, groups, output, filters, segments, NULL);
            continue;
        }
        long_sum sum = {scratch, 1, block_vectors(plan) * LANES, 0, (real *)carried, 0};
        memset(filters, 0, (size_t)block_vectors(plan) * sizeof *filters);
        visit(plan, visits, groups, output, filters, segments, &sum);
        KERNEL(settle_sum)(&sum);
        scatter_filters(filters, plan, groups, output, slice);
    }
}

static int64_t choose_block(const depthwise_plan *plan)
{
    const convolution *conv = &plan->conv;
    int64_t units = BLOCK_VECTORS / unit_vectors(plan);
    if (plan->source_group == 0) {
        units = max64(units, 4);
    } else if (plan->lanes == PIXELS_IN_LANES) {
        const int64_t rows = min64(conv->axis[AXIS_H].in, 2 * STRIP);
        units = min64(units, BLOCK_VECTORS /
                                 (rows * ceil_div(conv->axis[AXIS_W].in, LANES) * conv->inputs));
    }
    return even_block(conv->groups, max64(units, 1) * groups_per_unit(plan), groups_per_unit(plan));
}

static cost cost_of(const depthwise_plan *plan)
{
    const convolution *conv = &plan->conv;
    double visits = (double)conv->batch, segments = 1, products = 1, tables = 0;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        const conv_axis *a = &conv->axis[i];
        const walk_kind kind = kind_of(plan, i);
        const bool phased = plan->pass == PASS_GRAD_INPUT && kind != IN_LANES;
        const int64_t phases = phased ? min64(a->stride, a->out) : 1;
        const int64_t most = kind == IN_LANES ? LANES : kind == IN_STRIPS ? STRIP : 1;
        const int64_t stops = phases * ceil_div(ceil_div(a->out, phases), most);
        const int64_t runs = kind == IN_STRIPS ? min64(a->stride, a->kernel) : a->kernel;
        const double taps =
            (double)min64(a->kernel, ceil_div(a->in + most - 1, a->dilation) * phases) /
            (double)phases;
        visits *= i == AXIS_W && joins_stops(plan)
                      ? fmin((double)stops, 2 * (double)phases + (double)stops / STRIP)
                      : (double)stops;
        segments *= taps * (double)(runs * ceil_div(ceil_div(a->kernel, runs), LONGEST_SEGMENT)) /
                    (double)a->kernel;
        products *= taps * (double)(kind == IN_LANES ? stops : a->out);
        tables += (double)(stops + min64(stops, a->kernel * a->dilation / most + 2) * a->kernel);
    }
    const double outputs = (double)conv->outputs, inputs = (double)unit_inputs(plan);
    const double blocks = outputs * (double)ceil_div(conv->groups, choose_block(plan));
    const double units = outputs * (double)ceil_div(conv->groups, groups_per_unit(plan));
    const bool shuffles = plan->lanes == PIXELS_IN_LANES && conv->axis[AXIS_W].stride > 1;
    const bool scatters = abs64(target_lane(plan)) > 1 &&
                          conv->y.axis[plan->strip_axis == AXIS_H ? AXIS_H : AXIS_W] != 1;
    products *= (double)conv->batch * units * inputs;
    return (cost){{
        {products, 0.41},
        {shuffles || plan->strip_axis == NO_AXIS ? products : 0, 0.65},
        {plan->strip_axis == NO_AXIS ? 0 : visits * units * segments * inputs, 8.7},
        {visits * units * inputs, 5.7},
        {visits * units, 25},
        {target_lane(plan) == 1 ? 0 : visits * units, 6.2},
        {scatters ? visits * units * LANES : 0, 8.9},
        {visits * blocks * segments, 2},
        {visits * blocks, 57},
        {units * (double)unit_vectors(plan), 11},
        {tables, 36},
        {1, 5100},
    }};
}

cost KERNEL(depthwise_cost)(const convolution *conv, conv_pass pass)
{
    depthwise_plan plan;
    return choose_lanes(&plan, conv, pass) ? cost_of(&plan) : UNABLE;
}

thnn_status KERNEL(depthwise_pass)(const convolution *given, conv_pass pass, double scale)
{
    SCRATCH_SCOPE;
    depthwise_plan plan;
    const convolution *conv = &plan.conv;
    choose_lanes(&plan, given, pass);
    plan.visits = conv->batch;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        TRY(KERNEL(plan_walk)(&plan.walks[i], conv, i, kind_of(&plan, i), pass == PASS_GRAD_INPUT));
        plan.visits *= plan.walks[i].count;
    }
    plan.block = choose_block(&plan);
    plan.blocks = ceil_div(conv->groups, plan.block);
    const int workers = workers_for(cycles_of(cost_of(&plan)));
    const int64_t blocks = plan.blocks * conv->outputs;
    if (pass == PASS_GRAD_WEIGHT) {
        TRY(KERNEL(open_partial_sums)(&plan.sums, conv, scale,
                                      plan.visits / (plan.lanes != PIXELS_IN_LANES ? 16 : 256),
                                      blocks));
        plan.slices = plan.sums.slices;
    } else if (plan.lanes !=
               PIXELS_IN_LANES) { /* workers should not share the pixels' cache lines */
        plan.slices = min64(plan.visits, workers);
    } else {
        plan.slices = min64(plan.visits, parts_to_balance(blocks, workers));
    }

    team t;
    TRY(team_form(&t, workers,
                  2 * block_vectors(&plan) * VECTOR_BYTES +
                      conv_taps(conv) * (int64_t)sizeof(segment)));
    team_run(&t, plan.slices * blocks, depthwise_task, &plan);
    if (pass == PASS_GRAD_WEIGHT)
        KERNEL(add_partial_sums)(&plan.sums, conv);
    return THNN_OK;
}
