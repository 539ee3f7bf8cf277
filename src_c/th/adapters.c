#include "th/adapters.h"

#include "routines/steps.h"

static bool is_usable(thnn_in view) { return view && view->data && view->rank <= THNN_MAX_RANK; }

thnn_in shaped_like(thnn_tensor *view, const th_tensor *like)
{
    if (!is_usable(view) || !is_dense(view) || !like || like->rank < 1 ||
        like->rank > THNN_MAX_RANK)
        return view;
    const thnn_tensor other = thnn_dense(view->data, view->dtype, like->rank, like->size);
    if (count_of(&other) == count_of(view))
        *view = other;
    return view;
}

thnn_in as_batch(thnn_tensor *view)
{
    if (view && view->rank == 1)
        *view = (thnn_tensor){view->data, view->dtype, 2, .size = {1, view->size[0]},
                              .stride = {0, view->stride[0]}};
    return view;
}

thnn_in depthwise_filters(thnn_tensor *weight, int64_t kH, int64_t kW)
{
    if (!weight || weight->rank != 2 || kH < 1 || kW < 1 || weight->size[1] % (kH * kW))
        return weight;
    const int64_t *size = weight->size, *stride = weight->stride;
    *weight = (thnn_tensor){weight->data, weight->dtype, 4,
                            .size = {size[0], size[1] / (kH * kW), kH, kW},
                            .stride = {stride[0], stride[1] * kH * kW, stride[1] * kW, stride[1]}};
    return weight;
}

typedef struct {
    thnn_dtype dtype;
    void *generator;
    double lower, upper;
} drawing;

/* Turns inputs into their slopes. */
static void draw_row(void *context, void *row, int64_t length, int64_t step)
{
    const drawing *d = context;
    for (int64_t at = 0; length--; at += step) {
        const double x = d->dtype == THNN_FLOAT32 ? ((float *)row)[at] : ((double *)row)[at];
        const double slope = x <= 0 ? host()->uniform(d->generator, d->lower, d->upper) : 1;
        if (d->dtype == THNN_FLOAT32)
            ((float *)row)[at] = (float)slope;
        else
            ((double *)row)[at] = slope;
    }
}

thnn_status random_relu(bridge *b, thnn_in input, thnn_out output, thnn_out noise, double lower,
                        double upper, bool train, bool inplace, void *generator)
{
    enum { MULTIPLY = 2 };
    if (!train || !generator || !(lower <= upper))
        return thnn_RReLU_updateOutput(input, output, noise, lower, upper, train, inplace, NULL);
    /* Both are sized first, since another attempt would draw again. */
    TRY(thnn_private_Copy_updateOutput(input, noise));
    TRY(thnn_private_Copy_updateOutput(input, output));
    each_row(noise, draw_row, &(drawing){b->dtype, generator, lower, upper});
    return thnn_private_Arithmetic_updateOutput(output, noise, output, MULTIPLY);
}

/* Converts between dense places in a plane, and the dense pairs of Torch7. */
static void convert_places(thnn_in places, int64_t *pairs, const int64_t *plane, bool to_pairs)
{
    const int64_t count = count_of(places), *pooled = places->size + places->rank - 2;
    int64_t *place = places->data, *row = pairs, *column = pairs + count;
    for (int64_t i = 0; i < count; i++) {
        const int64_t top = i / pooled[1] % pooled[0] * plane[0] / pooled[0];
        const int64_t left = i % pooled[1] * plane[1] / pooled[1];
        if (to_pairs) {
            row[i] = place[i] / plane[1] - top + 1;
            column[i] = place[i] % plane[1] - left + 1;
        } else {
            const bool inside = row[i] > 0 && row[i] <= plane[0] - top && column[i] > 0 &&
                                column[i] <= plane[1] - left;
            place[i] = inside ? (top + row[i] - 1) * plane[1] + left + column[i] - 1 : -1;
        }
    }
}

thnn_status adaptive_maxima(bridge *b, thnn_in input, thnn_out output, thnn_out indices,
                            int64_t osizeW, int64_t osizeH)
{
    if (!is_usable(input) || input->rank < 3 || input->rank > 4 || !indices || osizeW < 1 ||
        osizeH < 1)
        return thnn_SpatialAdaptiveMaxPooling_updateOutput(input, output, indices, osizeW, osizeH);
    shape pairs = {1, {2}};
    for (int axis = 0; axis < input->rank - 2; axis++)
        shape_append(&pairs, input->size[axis]);
    shape_append(&pairs, osizeH);
    shape_append(&pairs, osizeW);
    if (!require_shape(indices, &pairs))
        return THNN_MEMORY_ERROR;
    /* If they are not dense, the routine refuses their shape. */
    thnn_out places =
        is_dense(indices) ? temporary(b, THNN_INT64, input->rank, pairs.size + 1) : indices;
    places->resize = NULL;
    TRY(thnn_SpatialAdaptiveMaxPooling_updateOutput(input, output, places, osizeW, osizeH));
    convert_places(places, indices->data, input->size + input->rank - 2, true);
    return THNN_OK;
}

thnn_in adaptive_places(bridge *b, thnn_in indices, const th_tensor *input)
{
    if (!is_usable(indices) || !is_dense(indices) || indices->size[0] != 2 || !input ||
        input->rank < 2 || indices->rank != input->rank + 1)
        return indices;
    thnn_in places = temporary(b, THNN_INT64, input->rank, indices->size + 1);
    if (places->data)
        convert_places(places, indices->data, input->size + input->rank - 2, false);
    return places;
}
