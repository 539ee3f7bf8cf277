/* Whether views share memory. */
#pragma once

#include "core/view.h"

/* The addresses from a view's lowest byte to just past its highest. Empty for an empty view. */
typedef struct {
    uintptr_t begin, end;
} extent;

static inline extent extent_of(thnn_in t)
{
    int64_t below = 0, above = 1;
    for (int axis = 0; axis < t->rank; axis++) {
        if (t->size[axis] == 0)
            return (extent){0, 0};
        const int64_t reach = (t->size[axis] - 1) * t->stride[axis];
        below += min64(reach, 0);
        above += max64(reach, 0);
    }
    const int64_t bytes = element_bytes(t->dtype);
    const uintptr_t data = (uintptr_t)t->data;
    return (extent){data + (uintptr_t)(below * bytes), data + (uintptr_t)(above * bytes)};
}

static inline bool extents_meet(extent a, extent b) { return a.begin < b.end && b.begin < a.end; }

/* Whether both views visit the same addresses in the same order. */
bool same_elements(thnn_in a, thnn_in b);

/* Exact, though slow where the strides alone leave doubt: whether any address occurs twice in
 * `a`, or, if `b` is not NULL, in both views. Fails only for lack of memory. */
thnn_status find_collision(thnn_in a, thnn_in b, bool *found) MUST_USE;
