#include "core/view.h"

#include <inttypes.h>
#include <stdio.h>

void view_make_dense(thnn_tensor *t, void *data)
{
    t->data = data;
    int64_t stride = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        t->stride[axis] = stride;
        stride = capped_product(stride, max64(t->size[axis], 1));
    }
}

thnn_tensor thnn_dense(void *data, thnn_dtype dtype, int rank, const int64_t *size)
{
    thnn_tensor t = {.dtype = dtype, .rank = rank};
    if (rank >= 0 && rank <= THNN_MAX_RANK) {
        for (int axis = 0; axis < rank; axis++)
            t.size[axis] = size[axis];
        view_make_dense(&t, data);
    }
    return t;
}

void view_insert_axis(thnn_tensor *t, int axis, int64_t size, int64_t stride)
{
    for (int later = t->rank++; later > axis; later--) {
        t->size[later] = t->size[later - 1];
        t->stride[later] = t->stride[later - 1];
    }
    t->size[axis] = size;
    t->stride[axis] = stride;
}

void view_remove_axis(thnn_tensor *t, int axis)
{
    for (t->rank--; axis < t->rank; axis++) {
        t->size[axis] = t->size[axis + 1];
        t->stride[axis] = t->stride[axis + 1];
    }
}

void view_swap_axes(thnn_tensor *t, int a, int b)
{
    const int64_t size = t->size[a], stride = t->stride[a];
    t->size[a] = t->size[b];
    t->stride[a] = t->stride[b];
    t->size[b] = size;
    t->stride[b] = stride;
}

void view_move_axis(thnn_tensor *t, int from, int to)
{
    for (const int step = to > from ? 1 : -1; from != to; from += step)
        view_swap_axes(t, from, from + step);
}

void view_split_axis(thnn_tensor *t, int axis, int64_t outer, int64_t inner)
{
    t->size[axis] = inner;
    view_insert_axis(t, axis, outer, inner * t->stride[axis]);
}

void view_slice(thnn_tensor *t, int axis, int64_t first, int64_t count, int64_t step)
{
    if (count > 0 && t->data)
        t->data = (char *)t->data + first * t->stride[axis] * element_bytes(t->dtype);
    t->size[axis] = count;
    if (count > 1)
        t->stride[axis] *= step;
}

shape_text format_shape(int rank, const int64_t *size)
{
    shape_text s = {"("};
    char *end = s.text + 1;
    for (int axis = 0; axis < rank; axis++)
        end += sprintf(end, axis ? ", %" PRId64 : "%" PRId64, size[axis]);
    strcpy(end, rank == 1 ? ",)" : ")");
    return s;
}

const char *dtype_name(thnn_dtype dtype)
{
    static const char *const names[] = {"float32", "float64", "int64"};
    return (unsigned)dtype <= THNN_INT64 ? names[dtype] : "an unknown dtype";
}
