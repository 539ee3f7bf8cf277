/* The passes that the pooling routines of every rank and placement share. */
#pragma once

#include "routines/pooling/settings.h"

static thnn_status plan_forward(call *c, const pool_settings *s, thnn_in input, pool_plan *plan,
                                shape *pooled)
{
    if (s->format != INDEX_ROW)
        return plan_pooling(c, s, input, plan, pooled);
    TRY(check_rank(c, input, 2, 3));
    TRY(plan_row_pooling(c, s->axes, input, input->rank - 2, plan, pooled));
    return check_plane_sizes(c, plan, input);
}

/* Adaptive pooling learns its sizes from gradOutput. */
static thnn_status plan_backward(call *c, pool_settings *s, thnn_in input, thnn_in gradOutput,
                                 pool_plan *plan)
{
    if (s->placement == WINDOWS_ADAPTIVE) {
        TRY(check_rank(c, input, s->rank + 1, s->rank + 2));
        TRY(check_rank(c, gradOutput, input->rank, input->rank));
        for (int i = 0; i < s->rank; i++)
            s->axes[i].size = (setting){"the length of an axis of gradOutput",
                                        gradOutput->size[input->rank - s->rank + i]};
    }
    shape pooled;
    TRY(plan_forward(c, s, input, plan, &pooled));
    CHECK_SHAPE(gradOutput, &pooled);
    return THNN_OK;
}

/* Fractional windows differ from plane to plane, and rows have their features last already. */
static void choose_order(call *c, pool_plan *plan, thnn_in images)
{
    if (plan->placement == WINDOWS_FRACTIONAL || plan->format == INDEX_ROW)
        return;
    plan->inner = call_choose_order(c, images->rank - plan->rank - 1);
    plan->planes /= plan->inner;
}

static thnn_status max_forward(call *c, const pool_settings *s, thnn_in input, thnn_out output,
                               thnn_out indices, thnn_in randomSamples)
{
    pool_plan plan;
    shape pooled;
    READS(input, IMAGES);
    TRY(plan_forward(c, s, input, &plan, &pooled));
    if (s->placement == WINDOWS_FRACTIONAL) {
        READS(randomSamples, DENSE);
        TRY(check_pool_samples(c, &plan, input, randomSamples));
    }
    WRITES(output, &pooled, IMAGES);
    WRITES(indices, &pooled, IMAGES | INDICES);
    choose_order(c, &plan, input);
    TRY(call_start(c));
    plan.samples = randomSamples ? randomSamples->data : NULL;
    return call_finish(
        c, DISPATCH(pool_max, c->dtype)(&plan, input->data, output->data, indices->data));
}

static thnn_status max_pixels_forward(call *c, const pool_settings *s, thnn_in input,
                                      thnn_out output)
{
    pool_plan plan;
    shape pooled;
    READS(input, DENSE);
    TRY(check_rank(c, input, 4, 4));
    TRY(plan_pooling(c, s, input, &plan, &pooled));
    WRITES(output, &pooled, DENSE);
    TRY(call_start(c));
    plan.inner = input->size[3];
    return call_finish(c, DISPATCH(pool_max, c->dtype)(&plan, input->data, output->data, NULL));
}

/* The end of every pass that follows indices. All three tensors have been named to the call. */
static thnn_status follow_indices(call *c, pool_plan *plan, index_move move, thnn_in indices,
                                  thnn_in from, thnn_out to)
{
    choose_order(c, plan, indices);
    if (!rehearsing) /* there are no indices yet */
        TRY(check_pool_indices(c, plan, indices));
    TRY(call_start(c));
    return call_finish(
        c, DISPATCH(pool_move, c->dtype)(plan, move, indices->data, from->data, to->data));
}

static thnn_status max_backward(call *c, pool_settings *s, thnn_in input, thnn_in gradOutput,
                                thnn_out gradInput, thnn_in indices)
{
    pool_plan plan;
    READS(input, ANY_STRIDES);
    READS(gradOutput, IMAGES);
    READS(indices, IMAGES | INDICES);
    TRY(plan_backward(c, s, input, gradOutput, &plan));
    CHECK_SHAPE(indices, gradOutput);
    WRITES(gradInput, input, IMAGES);
    return follow_indices(c, &plan, MOVE_ADD, indices, gradOutput, gradInput);
}

static thnn_status average_forward(call *c, const pool_settings *s, thnn_in input, thnn_out output)
{
    pool_plan plan;
    shape pooled;
    READS(input, IMAGES);
    TRY(plan_forward(c, s, input, &plan, &pooled));
    WRITES(output, &pooled, IMAGES);
    choose_order(c, &plan, input);
    TRY(call_start(c));
    return call_finish(c, DISPATCH(pool_average, c->dtype)(&plan, input->data, output->data));
}

static thnn_status average_backward(call *c, pool_settings *s, thnn_in input, thnn_in gradOutput,
                                    thnn_out gradInput)
{
    pool_plan plan;
    READS(input, ANY_STRIDES);
    READS(gradOutput, IMAGES);
    TRY(plan_backward(c, s, input, gradOutput, &plan));
    WRITES(gradInput, input, IMAGES);
    choose_order(c, &plan, input);
    TRY(call_start(c));
    return call_finish(
        c, DISPATCH(pool_average_backward, c->dtype)(&plan, gradOutput->data, gradInput->data));
}

static thnn_status unpool_forward(call *c, const pool_settings *s, thnn_in input, thnn_out output,
                                  thnn_in indices)
{
    pool_plan plan;
    shape whole;
    READS(input, IMAGES);
    READS(indices, IMAGES | INDICES);
    TRY(plan_unpooling(c, s, input, &plan, &whole));
    CHECK_SHAPE(indices, input);
    WRITES(output, &whole, IMAGES);
    return follow_indices(c, &plan, MOVE_ASSIGN, indices, input, output);
}

static thnn_status unpool_backward(call *c, const pool_settings *s, thnn_in input,
                                   thnn_in gradOutput, thnn_out gradInput, thnn_in indices)
{
    pool_plan plan;
    shape whole;
    READS(input, ANY_STRIDES);
    READS(gradOutput, IMAGES);
    READS(indices, IMAGES | INDICES);
    TRY(plan_unpooling(c, s, input, &plan, &whole));
    CHECK_SHAPE(gradOutput, &whole);
    CHECK_SHAPE(indices, input);
    WRITES(gradInput, input, IMAGES);
    return follow_indices(c, &plan, MOVE_GATHER, indices, gradOutput, gradInput);
}
