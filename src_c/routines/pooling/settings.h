/* From the settings of a pooling routine, as it spells them, to a checked plan. */
#pragma once

#include "core/check.h"
#include "kernels/pooling/pool.h"

typedef struct {
    setting kernel, stride, pad, dilation;
    setting size; /* of the result, where the caller chooses it */
} pool_axis_settings;

typedef struct {
    window_placement placement;
    index_format format;
    bool ceil_mode, count_padding;
    int rank;
    pool_axis_settings axes[3]; /* `rank` of them, outermost first */
    int pixel_axes;             /* of the tensor, after those */
} pool_settings;

/* `pooled` gets the shape of the output. */
thnn_status plan_pooling(call *c, const pool_settings *s, thnn_in input, pool_plan *plan,
                         shape *pooled) MUST_USE;

/* For a tensor with one pooled axis, `axis`, after which come features. */
thnn_status plan_row_pooling(call *c, const pool_axis_settings *s, thnn_in input, int axis,
                             pool_plan *plan, shape *pooled) MUST_USE;

/* The plan of the pooling that gave `input`. `whole` gets the shape of the output. */
thnn_status plan_unpooling(call *c, const pool_settings *s, thnn_in input, pool_plan *plan,
                           shape *whole) MUST_USE;

thnn_status check_plane_sizes(call *c, const pool_plan *plan, thnn_in input) MUST_USE;
thnn_status check_pool_indices(call *c, const pool_plan *plan, thnn_in indices) MUST_USE;
thnn_status check_pool_samples(call *c, const pool_plan *plan, thnn_in input,
                               thnn_in samples) MUST_USE;
