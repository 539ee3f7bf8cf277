#include "routines/convolution/columns.h"

#include "kernels/map.h"

thnn_tensor with_batch_axis(const conv_geometry *g, thnn_in t)
{
    thnn_tensor view = *t;
    if (!g->batched)
        view_insert_axis(&view, 0, 1, 0);
    return view;
}

thnn_tensor split_columns(const conv_geometry *g, thnn_tensor matrices)
{
    const conv_axis *height = &g->axis[AXIS_H], *width = &g->axis[AXIS_W];
    view_split_axis(&matrices, 2, height->out, width->out);
    view_split_axis(&matrices, 1, g->channels, height->kernel * width->kernel);
    view_split_axis(&matrices, 2, height->kernel, width->kernel);
    return matrices;
}

/* Narrows both views to the pixels at which `tap` lies inside the image, along one axis. */
static void narrow_to_tap(const conv_axis *axis, int64_t tap, thnn_tensor *image, int image_axis,
                          thnn_tensor *columns)
{
    const int64_t origin = tap * axis->dilation - axis->pad;
    const int64_t first = clamp64(ceil_div(-origin, axis->stride), 0, axis->out);
    const int64_t count =
        clamp64(ceil_div(axis->in - origin, axis->stride), first, axis->out) - first;
    view_slice(image, image_axis, origin + first * axis->stride, count, axis->stride);
    view_slice(columns, image_axis, tap, 1, 1);
    view_slice(columns, image_axis + 2, first, count, 1);
}

static void for_each_tap(const conv_geometry *g, thnn_in image, thnn_in columns, bool unfolding)
{
    for (int64_t h = 0; count_of(columns) > 0 && h < g->axis[AXIS_H].kernel; h++)
        for (int64_t w = 0; w < g->axis[AXIS_W].kernel; w++) {
            thnn_tensor pixels = *image, row = *columns;
            narrow_to_tap(&g->axis[AXIS_H], h, &pixels, 2, &row);
            narrow_to_tap(&g->axis[AXIS_W], w, &pixels, 3, &row);
            view_remove_axis(&row, 2);
            view_remove_axis(&row, 2);
            if (unfolding)
                DISPATCH(map, image->dtype)(&row, EXPRESSION(identity, {&pixels}));
            else
                DISPATCH(map, image->dtype)(&pixels, EXPRESSION(addition, {&pixels, &row}));
        }
}

void unfold_image(const conv_geometry *g, thnn_in image, thnn_inout columns)
{
    if (g->axis[AXIS_H].pad > 0 || g->axis[AXIS_W].pad > 0)
        DISPATCH(map, image->dtype)(columns, EXPRESSION(constant, .settings = {0}));
    for_each_tap(g, image, columns, true);
}

void add_columns_to_image(const conv_geometry *g, thnn_inout image, thnn_in columns)
{
    for_each_tap(g, image, columns, false);
}
