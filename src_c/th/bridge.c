#include "th/bridge.h"

#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif

void bridge_open(bridge *b, thnn_dtype dtype)
{
    b->dtype = dtype;
    b->count = 0;
    b->misfit = NULL;
    b->alias = NULL;
    b->out_of_memory = b->has_lowered = false;
#ifdef _OPENMP
    omp_set_num_threads(host()->threads()); /* a wheel has an OpenMP of its own */
#endif
}

static bool note_misfit(thnn_tensor *view, int rank, const int64_t *size)
{
    bridge *b = view->owner;
    b->misfit = (bridged *)view;
    b->wanted.rank = rank;
    memcpy(b->wanted.size, size, (size_t)rank * sizeof *size);
    return false;
}

bool require_shape(thnn_tensor *view, const shape *wanted)
{
    return has_shape(view, wanted) || note_misfit(view, wanted->rank, wanted->size);
}

static thnn_tensor *view_of(bridge *b, th_tensor *tensor, thnn_dtype dtype)
{
    if (!tensor)
        return NULL;
    bridged *a = &b->arguments[b->count++];
    *a = (bridged){{.dtype = dtype, .rank = 1, .resize = note_misfit, .owner = b}, tensor, false};
    if (tensor->rank == 0)
        return &a->view;
    if (tensor->storage && tensor->storage->data)
        a->view.data = tensor->storage->data + tensor->offset * element_bytes(dtype);
    a->view.rank = tensor->rank; /* the routine refuses too many */
    const size_t bytes = (size_t)min64(tensor->rank, THNN_MAX_RANK) * sizeof(int64_t);
    memcpy(a->view.size, tensor->size, bytes);
    memcpy(a->view.stride, tensor->stride, bytes);
    return &a->view;
}

thnn_tensor *reals(bridge *b, th_tensor *tensor) { return view_of(b, tensor, b->dtype); }
thnn_tensor *integers(bridge *b, th_tensor *tensor) { return view_of(b, tensor, THNN_INT64); }

thnn_tensor *temporary(bridge *b, thnn_dtype dtype, int rank, const int64_t *size)
{
    int64_t bytes = element_bytes(dtype);
    for (int axis = 0; axis < rank; axis++)
        bytes = capped_product(bytes, size[axis]);
    bridged *a = &b->arguments[b->count++];
    *a = (bridged){.view = thnn_dense(malloc((size_t)bytes + 1), dtype, rank, size)};
    b->out_of_memory |= !a->view.data;
    return &a->view;
}

thnn_tensor *result_of(bridge *b, th_tensor *result, th_tensor *source, bool inplace)
{
    if (!inplace || !result || !source)
        return reals(b, result);
    b->alias = result;
    b->original = source;
    thnn_tensor *view = reals(b, source);
    view->resize = NULL;
    return view;
}

thnn_in one(const bridge *b)
{
    static float narrow = 1;
    static double wide = 1;
    static const thnn_tensor ones[] = {{&narrow, THNN_FLOAT32, 1, .size = {1}},
                                       {&wide, THNN_FLOAT64, 1, .size = {1}}};
    return &ones[b->dtype];
}

static void rows_from(thnn_in view, int axis, char *first, row_visitor *visit, void *context)
{
    if (axis == view->rank - 1) {
        visit(context, first, view->size[axis], view->stride[axis]);
        return;
    }
    for (int64_t i = 0; i < view->size[axis]; i++)
        rows_from(view, axis + 1, first + i * view->stride[axis] * element_bytes(view->dtype),
                  visit, context);
}

void each_row(thnn_in view, row_visitor *visit, void *context)
{
    if (view->data)
        rows_from(view, 0, view->data, visit, context);
}

typedef struct {
    thnn_dtype dtype;
    char *next;
    int64_t columns;
} lowering;

static void lower_row(void *context, void *row, int64_t length, int64_t step)
{
    lowering *l = context;
    const int64_t columns = l->columns;
#define LOWER(type) \
    for (int64_t i = 0; i < length; i++) \
    ((type *)l->next)[i] = ((type *)row)[i * step] - (i < columns)
    if (l->dtype == THNN_INT64)
        LOWER(uint64_t); /* which may wrap around */
    else if (l->dtype == THNN_FLOAT32)
        LOWER(float);
    else
        LOWER(double);
    l->next += length * element_bytes(l->dtype);
}

thnn_in lowered(bridge *b, thnn_in view, int64_t columns)
{
    if (!view || !view->data || view->rank > THNN_MAX_RANK)
        return view;
    thnn_in copy = temporary(b, view->dtype, view->rank, view->size);
    if (copy->data)
        each_row(view, lower_row, &(lowering){view->dtype, copy->data, columns});
    b->has_lowered = true;
    return copy;
}

thnn_tensor *raised(thnn_tensor *view)
{
    if (view)
        ((bridged *)view)->is_raised = true;
    return view;
}

static void raise_row(UNUSED void *context, void *row, int64_t length, int64_t step)
{
    for (int64_t i = 0; i < length; i++)
        ((int64_t *)row)[i * step]++;
}

#define RAISE(...) host()->error("thnn", 0, __VA_ARGS__)

static bool refit(bridge *b)
{
    const th_tensor *tensor = b->misfit->tensor;
    host()->resize[b->misfit->view.dtype](b->misfit->tensor, b->wanted.rank, b->wanted.size, NULL);
    if (tensor->rank == b->wanted.rank && tensor->storage && tensor->storage->data)
        return true;
    RAISE("a result would be empty, or its tensor has no storage");
    return false;
}

bool bridge_close(bridge *b, thnn_status status)
{
    for (bridged *a = b->arguments; a < b->arguments + b->count; a++)
        if (!a->tensor)
            free(a->view.data);
        else if (a->is_raised && status == THNN_OK)
            each_row(&a->view, raise_row, NULL);

    if (b->out_of_memory)
        RAISE("out of memory for a copy of indices");
    else if (b->misfit)
        return refit(b);
    else if (status != THNN_OK)
        RAISE("%s%s", thnn_last_error(),
              status == THNN_INDEX_ERROR && b->has_lowered
                  ? " (here indices count from 0, so add 1)"
                  : "");
    else if (b->alias)
        host()->set[b->dtype](b->alias, b->original);
    return false;
}
