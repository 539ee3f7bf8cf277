#include "routines/pooling/settings.h"

static const pool_axis UNIT_AXIS = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};

/* Leaves `value` alone if the routine has no such setting. */
static thnn_status take(call *c, setting s, int64_t lowest, int64_t highest, int64_t *value)
{
    if (!s.name)
        return THNN_OK;
    *value = s.value;
    return check_range(c, s.name, s.value, lowest, highest);
}

static thnn_status plan_sliding(call *c, const pool_settings *all, const pool_axis_settings *s,
                                pool_axis *a)
{
    const int64_t widest = all->format == INDEX_PACKED ? POOL_MAX_PACKED_KERNEL : THNN_MAX_SETTING;
    TRY(take(c, s->kernel, 1, widest, &a->kernel));
    TRY(take(c, s->stride, 1, THNN_MAX_SETTING, &a->stride));
    TRY(take(c, s->dilation, 1, THNN_MAX_SETTING, &a->dilation));
    TRY(take(c, s->pad, 0, THNN_MAX_SETTING, &a->pad));
    if (a->pad > a->kernel / 2)
        return FAIL(VALUE, "%s is %" PRId64 ", expected at most half of %s, which is %" PRId64,
                    s->pad.name, a->pad, s->kernel.name, a->kernel);

    const int64_t extent = (a->kernel - 1) * a->dilation + 1;
    a->out = window_count(a->in, extent, a->stride, a->pad, all->ceil_mode);
    if (a->out < 1)
        return FAIL(VALUE,
                    "%s is %" PRId64 " and spans %" PRId64 " elements, but input has only %" PRId64
                    " on that axis%s",
                    s->kernel.name, a->kernel, extent, a->in + 2 * a->pad,
                    a->pad ? ", padding included" : "");
    a->out -= (a->out - 1) * a->stride >= a->in + a->pad;

    /* Taps can only straddle the whole input where there is room for just one window. */
    const tap_range first = sliding_taps(a, 0);
    if (first.begin >= first.end)
        return FAIL(VALUE, "%s is %" PRId64 ", which puts every tap of a window outside input",
                    s->dilation.name, a->dilation);
    return THNN_OK;
}

static thnn_status plan_fractional(call *c, const pool_axis_settings *s, pool_axis *a)
{
    TRY(take(c, s->kernel, 1, a->in, &a->kernel));
    TRY(take(c, s->size, 1, THNN_MAX_SETTING, &a->out));
    if (a->out + a->kernel - 1 > a->in)
        return FAIL(VALUE,
                    "%s is %" PRId64 ", but an input axis of %" PRId64 " has room for only %" PRId64
                    " windows when %s is %" PRId64,
                    s->size.name, a->out, a->in, a->in - a->kernel + 1, s->kernel.name, a->kernel);
    return THNN_OK;
}

static int first_axis(const pool_settings *s, thnn_in input)
{
    return input->rank - s->pixel_axes - s->rank;
}

static thnn_status start_plan(call *c, const pool_settings *s, thnn_in input, pool_plan *plan)
{
    TRY(check_rank(c, input, s->rank + 1, s->rank + 2));
    TRY(check_filled(c, input, first_axis(s, input)));
    *plan = (pool_plan){.placement = s->placement,
                        .format = s->format,
                        .count_padding = s->count_padding,
                        .rank = s->rank,
                        .planes = count_axes(input, 0, first_axis(s, input)),
                        .inner = 1,
                        .axis = {UNIT_AXIS, UNIT_AXIS, UNIT_AXIS}};
    return THNN_OK;
}

thnn_status check_plane_sizes(call *c, const pool_plan *plan, thnn_in input)
{
    if (pool_plane_in(plan) <= POOL_MAX_PLANE && pool_plane_out(plan) <= POOL_MAX_PLANE)
        return THNN_OK;
    return FAIL(VALUE,
                "input has shape %s, and a plane of it or of the output would have over 2**31 - 1 "
                "elements",
                SHAPE_TEXT(input));
}

thnn_status plan_pooling(call *c, const pool_settings *s, thnn_in input, pool_plan *plan,
                         shape *pooled)
{
    TRY(start_plan(c, s, input, plan));
    *pooled = shape_of(input);
    for (int i = 0; i < s->rank; i++) {
        pool_axis *a = &plan->axis[3 - s->rank + i];
        int64_t *size = &pooled->size[first_axis(s, input) + i];
        a->in = *size;
        if (s->placement == WINDOWS_SLIDING)
            TRY(plan_sliding(c, s, &s->axes[i], a));
        else if (s->placement == WINDOWS_FRACTIONAL)
            TRY(plan_fractional(c, &s->axes[i], a));
        else
            TRY(take(c, s->axes[i].size, 1, THNN_MAX_SETTING, &a->out));
        *size = a->out;
    }
    return check_plane_sizes(c, plan, input);
}

thnn_status plan_row_pooling(call *c, const pool_axis_settings *s, thnn_in input, int axis,
                             pool_plan *plan, shape *pooled)
{
    TRY(check_filled(c, input, axis));
    *plan = (pool_plan){.format = INDEX_ROW,
                        .rank = 2,
                        .planes = count_axes(input, 0, axis),
                        .inner = 1,
                        .axis = {UNIT_AXIS, UNIT_AXIS, UNIT_AXIS}};
    plan->axis[1].in = input->size[axis];
    plan->axis[2].in = plan->axis[2].out = count_axes(input, axis + 1, input->rank);
    TRY(plan_sliding(c, &(pool_settings){.format = INDEX_ROW}, s, &plan->axis[1]));
    *pooled = shape_of(input);
    pooled->size[axis] = plan->axis[1].out;
    return THNN_OK;
}

thnn_status plan_unpooling(call *c, const pool_settings *s, thnn_in input, pool_plan *plan,
                           shape *whole)
{
    TRY(start_plan(c, s, input, plan));
    *whole = shape_of(input);
    for (int i = 0; i < s->rank; i++) {
        pool_axis *a = &plan->axis[3 - s->rank + i];
        int64_t *size = &whole->size[first_axis(s, input) + i];
        a->out = *size;
        a->kernel = POOL_MAX_PACKED_KERNEL; /* unknown, so any tap will do */
        TRY(take(c, s->axes[i].size, 1, THNN_MAX_SETTING, &a->in));
        TRY(take(c, s->axes[i].stride, 1, THNN_MAX_SETTING, &a->stride));
        TRY(take(c, s->axes[i].pad, 0, THNN_MAX_SETTING, &a->pad));
        *size = a->in;
    }
    return check_plane_sizes(c, plan, input);
}

thnn_status check_pool_indices(call *c, const pool_plan *plan, thnn_in indices)
{
    TRY(call_pack(c, indices));
    int64_t at;
    if (DISPATCH(pool_find_bad_index, c->dtype)(plan, indices->data, &at) != THNN_OK)
        return FAIL(MEMORY, "out of memory for work space");
    if (at < 0)
        return THNN_OK;
    const int64_t index = ((const int64_t *)indices->data)[at];
    const int64_t windows = pool_plane_out(plan),
                  pixel = at / plan->inner; /* to tell it in C order */
    at = (pixel / windows * plan->inner + at % plan->inner) * windows + pixel % windows;
    if (plan->format == INDEX_PACKED)
        return FAIL(INDEX,
                    "indices holds %" PRId64 " at flat position %" PRId64
                    ", expected t | h << 8 | w << 16 for a tap of that window inside the volume",
                    index, at);
    const int64_t limit = plan->format == INDEX_ROW ? plan->axis[1].kernel : pool_plane_in(plan);
    return FAIL(INDEX,
                "indices holds %" PRId64 " at flat position %" PRId64 ", expected 0 to %" PRId64,
                index, at, limit - 1);
}

thnn_status check_pool_samples(call *c, const pool_plan *plan, thnn_in input, thnn_in samples)
{
    const int channels = input->rank - plan->rank - 1;
    CHECK_SHAPE(samples, SHAPE(count_axes(input, 0, channels), input->size[channels], plan->rank));
    TRY(call_pack(c, samples));
    for (int64_t i = 0; i < plan->planes * plan->rank; i++) {
        const double sample = c->dtype == THNN_FLOAT32 ? ((const float *)samples->data)[i]
                                                       : ((const double *)samples->data)[i];
        if (!(sample >= 0 && sample <= 1))
            return FAIL(VALUE, "%s holds %g, expected 0 to 1", name_of(samples), sample);
    }
    return THNN_OK;
}
