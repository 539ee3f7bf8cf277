/* What lies in the lanes, and the filters as vectors to match. */
#pragma once

#include "kernels/convolution/depthwise/stencil.h"
#include "kernels/convolution/partials.h"
#include "kernels/gemm/pack.h"
#include "kernels/strided.h"

enum { NO_AXIS = -1 };
enum { MOST_TERMS = 4096 }; /* of a sum in one lane */

typedef enum { PIXELS_IN_LANES, GROUPS_IN_LANES, INPUTS_IN_LANES } lane_content;

/* An item of work is a slice of the visits, a block of the groups, and one output of each. A visit
 * is a stop on each axis, in one sample. */
typedef struct {
    convolution conv;     /* x is the source and y the target, in a data gradient too */
    int64_t source_group; /* the step from a group to the next */
    conv_pass pass;
    lane_content lanes;
    int strip_axis; /* or NO_AXIS, if it runs along pixels */
    walk walks[SPATIAL_AXES];
    int64_t visits, slices, block, blocks;
    partial_sums sums;
} depthwise_plan;

static inline int64_t groups_per_unit(const depthwise_plan *plan)
{
    return plan->lanes == GROUPS_IN_LANES ? LANES : 1;
}

/* The planes, or vectors of them, that are added up for one result. */
static inline int64_t unit_inputs(const depthwise_plan *plan)
{
    return plan->lanes == INPUTS_IN_LANES ? ceil_div(plan->conv.inputs, LANES) : plan->conv.inputs;
}

static inline int64_t unit_vectors(const depthwise_plan *plan)
{
    return unit_inputs(plan) * conv_taps(&plan->conv) + 1;
}

/* The last vector of inputs ends with the last of them, and so may overlap the one before. */
static inline int64_t first_input(const depthwise_plan *plan, int64_t index)
{
    return plan->lanes == INPUTS_IN_LANES ? min64(index * LANES, plan->conv.inputs - LANES) : index;
}

/* Returns false if the source has no axis that could fill the lanes. */
static inline bool choose_lanes(depthwise_plan *plan, const convolution *given, conv_pass pass)
{
    convolution *conv = &plan->conv;
    *conv = pass == PASS_GRAD_INPUT ? reversed(given) : *given;
    plan->pass = pass;
    plan->source_group = conv->inputs * conv->x.channel;
    const conv_axis *width = &conv->axis[AXIS_W];
    if (width->in == 1)
        conv->x.axis[AXIS_W] = 1;
    const bool has_rows = conv->x.axis[AXIS_W] == 1 && width->stride <= 2;
    plan->lanes = conv->x.channel != 1                    ? PIXELS_IN_LANES
                  : conv->inputs == 1 && conv->groups > 1 ? GROUPS_IN_LANES
                  : conv->inputs >= LANES                 ? INPUTS_IN_LANES
                                                          : PIXELS_IN_LANES;
    const bool is_wide = width->out >= min64(conv->axis[AXIS_H].out, STRIP);
    plan->strip_axis = plan->lanes != PIXELS_IN_LANES && is_wide ? AXIS_W : AXIS_H;
    /* A strip whose vectors lie multiples of 2 kB apart would fall into one or two sets of L1. */
    const bool crowds = conv->groups * width->stride * sizeof(real) % 2048 == 0;
    if (plan->lanes == GROUPS_IN_LANES && conv->outputs * conv->y.channel == 1 && crowds &&
        pass != PASS_GRAD_WEIGHT)
        plan->strip_axis = NO_AXIS;
    if (conv->groups == 1) { /* its outputs can then stand for groups, which all read one source */
        conv->groups = conv->outputs;
        conv->outputs = 1;
        conv->w.group = conv->w.output;
        conv->bias.group = conv->bias.channel;
        plan->source_group = 0;
    }
    return (plan->lanes != PIXELS_IN_LANES || has_rows) && !conv->accumulate &&
           conv_taps(conv) > 0 && unit_vectors(plan) <= MOST_TERMS;
}

static inline void gather_taps(vec *to, const depthwise_plan *plan, const real *from, int64_t lanes)
{
    const convolution *conv = &plan->conv;
    const int64_t taps = conv_taps(conv), step = even_tap_step(conv), together = step ? taps : 1;
    const int64_t lane_step = plan->lanes == GROUPS_IN_LANES ? conv->w.group : conv->w.input;
    for (int64_t tap = 0; tap < taps; tap += together) {
        const real *first = from + (step ? 0 : tap_offset(conv, tap));
        if (plan->lanes != PIXELS_IN_LANES)
            KERNEL(pack_matrix)((real *)(to + tap), LANES, first, step, lane_step, together, lanes);
        else
            for (int64_t i = 0; i < together; i++)
                to[tap + i] = vsplat(first[i * step]);
    }
}

static inline void gather_filters(vec *to, const depthwise_plan *plan, range groups, int64_t output)
{
    const convolution *conv = &plan->conv;
    const filters *w = &conv->w;
    const int64_t taps = conv_taps(conv);
    for (int64_t done = 0; done < groups.count; done += groups_per_unit(plan), to++) {
        const int64_t group = groups.first + done;
        const int64_t lanes =
            plan->lanes == GROUPS_IN_LANES ? min64(groups.count - done, LANES) : LANES;
        const real *filter = (const real *)w->data + group * w->group + output * w->output;
        for (int64_t i = 0; i < unit_inputs(plan); i++, to += taps)
            gather_taps(to, plan, filter + first_input(plan, i) * w->input, lanes);
        for (int64_t tap = 1; plan->lanes == INPUTS_IN_LANES && tap <= taps; tap++)
            to[-tap] = vkeep(mask_between(-conv->inputs & (LANES - 1), LANES), to[-tap]);
        *to = vzero();
        if (conv->bias.data)
            gather_run((real *)to,
                       (const real *)conv->bias.data + group * conv->bias.group +
                           output * conv->bias.channel,
                       plan->lanes == GROUPS_IN_LANES ? conv->bias.group : 0,
                       plan->lanes == INPUTS_IN_LANES ? 1 : lanes);
    }
}

static inline void scatter_filters(const vec *from, const depthwise_plan *plan, range groups,
                                   int64_t output, int64_t slice)
{
    const convolution *conv = &plan->conv;
    const partial_sums *sums = &plan->sums;
    const int64_t taps = conv_taps(conv);
    const bool by_group = plan->lanes == GROUPS_IN_LANES;
    for (int64_t group = 0; group < groups.count; group++) {
        real *to = sums->data + slice * sums->pitch +
                   ((groups.first + group) * conv->outputs + output) * conv->inputs * taps;
        const vec *unit = from + (by_group ? group / LANES : group) * unit_vectors(plan);
        for (int64_t input = 0; input < conv->inputs; input++) {
            const int64_t index = plan->lanes == INPUTS_IN_LANES ? input / LANES : input;
            const int64_t lane = by_group ? group % LANES : input - first_input(plan, index);
            for (const vec *tap = unit + index * taps; tap < unit + (index + 1) * taps;
                 tap++, to++) {
                const real sum = plan->lanes == PIXELS_IN_LANES ? vsum(*tap) : (*tap)[lane];
                *to = sums->in_place ? *to + sums->scale * sum : sum;
            }
        }
    }
}
