/* Checks that many routines make. Tensors must have been named to the call; NULL passes. */
#pragma once

#include <inttypes.h>

#include "core/call.h"

/* An integer argument with its name, for messages. Without a name it is absent. */
typedef struct {
    const char *name;
    int64_t value;
} setting;

#define NAMED(argument) {#argument, argument}

/* Naming an operand makes this check. A shape that is computed with before then needs it too. */
MUST_USE static inline thnn_status check_limits(call *c, const char *name, int rank,
                                                const int64_t *size)
{
    int64_t bound = 1;
    bool negative = false;
    for (int axis = 0; axis < rank; axis++) {
        negative |= size[axis] < 0;
        bound = capped_product(bound, max64(size[axis], 1));
    }
    if (negative || bound > THNN_MAX_ELEMENTS)
        return FAIL(VALUE, "%s cannot have shape %s: the limits are 0 and 2**48 elements", name,
                    format_shape(rank, size).text);
    return THNN_OK;
}

thnn_status check_rank(call *c, thnn_in t, int lowest, int highest) MUST_USE;
thnn_status check_sizes(call *c, thnn_in t, int rank, const int64_t *size) MUST_USE;
thnn_status check_count(call *c, thnn_in t, int64_t count) MUST_USE;

/* Refuses a length of 0 on any axis from `first_axis` on. */
thnn_status check_filled(call *c, thnn_in t, int first_axis) MUST_USE;

thnn_status check_range(call *c, const char *name, int64_t value, int64_t lowest,
                        int64_t highest) MUST_USE;

/* Checks an axis of `t`, and turns one that counts from the end into one that does not. */
thnn_status check_axis(call *c, const char *name, int64_t *axis, thnn_in t) MUST_USE;

/* `like` points to a shape, or to a tensor whose shape `tensor` must have. */
#define CHECK_SHAPE(tensor, like) TRY(check_sizes(c, tensor, (like)->rank, (like)->size))
