/* The strided iterator: visits a view in C order, one evenly spaced run at a time. */
#pragma once

#include "core/cpu.h"
#include "core/view.h"

/* A view's axes, innermost first, merged wherever memory allows. There is at least one. */
typedef struct {
    int rank;
    int64_t size[THNN_MAX_RANK], stride[THNN_MAX_RANK];
} layout;

void layout_of(layout *l, thnn_in t);

typedef struct {
    const layout *axes;
    int64_t offset; /* of the current element from the view's data, in elements */
    int64_t index[THNN_MAX_RANK];
} cursor;

/* Puts the cursor on element number `position`. The view must not be empty. */
static inline void cursor_seek(cursor *at, const layout *l, int64_t position)
{
    at->axes = l;
    at->offset = 0;
    for (int axis = 0; axis < l->rank; axis++) {
        const bool inside = position < l->size[axis];
        at->index[axis] = inside ? position : position % l->size[axis];
        position = inside ? 0 : position / l->size[axis];
        at->offset += at->index[axis] * l->stride[axis];
    }
}

/* How many elements lie ahead at a spacing of cursor_step. */
static inline int64_t cursor_run(const cursor *at) { return at->axes->size[0] - at->index[0]; }
static inline int64_t cursor_step(const cursor *at) { return at->axes->stride[0]; }

/* Moves on by at most cursor_run elements. */
static inline void cursor_advance(cursor *at, int64_t count)
{
    const layout *l = at->axes;
    at->index[0] += count;
    at->offset += count * l->stride[0];
    for (int axis = 0; axis + 1 < l->rank && at->index[axis] == l->size[axis]; axis++) {
        at->index[axis] = 0;
        at->index[axis + 1]++;
        at->offset += l->stride[axis + 1] - l->size[axis] * l->stride[axis];
    }
}

/* From the start of a run, how many whole runs lie ahead at a spacing of cursor_run_step. */
static inline int64_t cursor_runs(const cursor *at)
{
    return at->axes->rank > 1 && at->index[0] == 0 ? at->axes->size[1] - at->index[1] : 1;
}

static inline int64_t cursor_run_step(const cursor *at)
{
    return at->axes->rank > 1 ? at->axes->stride[1] : 0;
}

/* Moves to the end of the last of at most cursor_runs runs. */
static inline void cursor_advance_runs(cursor *at, int64_t runs)
{
    if (runs > 1) {
        at->index[1] += runs - 1;
        at->offset += (runs - 1) * cursor_run_step(at);
    }
    cursor_advance(at, cursor_run(at));
}

/* Copies between views of one dtype and element count that do not overlap, pairing in C order. */
void view_copy(thnn_inout to, thnn_in from);

/* The same for views of one shape that are dense along different axes. Else it returns false. */
DECLARE_ENGINE(bool, copy_transposed, thnn_inout to, thnn_in from);
