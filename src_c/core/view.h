/* Shapes, and questions about strided views. Nothing here touches an element. */
#pragma once

#include "core/base.h"

typedef struct {
    int rank;
    int64_t size[THNN_MAX_RANK];
} shape;

/* SHAPE(n, c) is a pointer to the shape (n, c). */
#define SHAPE(...) (&(const shape){LENGTH(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline void shape_append(shape *s, int64_t size) { s->size[s->rank++] = size; }

static inline shape shape_of(thnn_in t)
{
    shape s;
    s.rank = t->rank;
    memcpy(s.size, t->size, sizeof s.size);
    return s;
}

static inline bool has_sizes(thnn_in t, int rank, const int64_t *size)
{
    if (t->rank != rank)
        return false;
    for (int axis = 0; axis < rank; axis++)
        if (t->size[axis] != size[axis])
            return false;
    return true;
}

static inline bool has_shape(thnn_in t, const shape *s) { return has_sizes(t, s->rank, s->size); }
static inline bool same_shape(thnn_in a, thnn_in b) { return has_sizes(a, b->rank, b->size); }

/* The product of the sizes of axes `first` to `end - 1`. */
static inline int64_t count_axes(thnn_in t, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= t->size[axis];
    return count;
}

static inline int64_t count_of(thnn_in t) { return count_axes(t, 0, t->rank); }

static inline int64_t element_bytes(thnn_dtype dtype) { return dtype == THNN_FLOAT32 ? 4 : 8; }

/* Whether the view is C-contiguous. */
static inline bool is_dense(thnn_in t)
{
    int64_t expected = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (t->size[axis] != 1 && t->stride[axis] != expected)
            return false;
        expected *= t->size[axis];
    }
    return true;
}

/* Views derived from views. Each changes `t` itself, so start from a copy. */
void view_make_dense(thnn_tensor *t, void *data);
void view_insert_axis(thnn_tensor *t, int axis, int64_t size, int64_t stride);
void view_remove_axis(thnn_tensor *t, int axis); /* keeps index 0 */
void view_swap_axes(thnn_tensor *t, int a, int b);
void view_move_axis(thnn_tensor *t, int from, int to);
void view_split_axis(thnn_tensor *t, int axis, int64_t outer, int64_t inner);
/* Keeps `count` indices of an axis, `step` apart, from `first` on. */
void view_slice(thnn_tensor *t, int axis, int64_t first, int64_t count, int64_t step);

/* A shape as Python prints it, for messages. */
typedef struct {
    char text[THNN_MAX_RANK * 22 + 4];
} shape_text;

shape_text format_shape(int rank, const int64_t *size);
#define SHAPE_TEXT(s) (format_shape((s)->rank, (s)->size).text)

const char *dtype_name(thnn_dtype dtype);
