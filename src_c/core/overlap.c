#include "core/overlap.h"

#include <stdlib.h>

#include "core/iterator.h"

bool same_elements(thnn_in a, thnn_in b)
{
    if (a->data != b->data || a->dtype != b->dtype)
        return false;
    layout first, second;
    layout_of(&first, a);
    layout_of(&second, b);
    const size_t bytes = (size_t)first.rank * sizeof(int64_t);
    return first.rank == second.rank && memcmp(first.size, second.size, bytes) == 0 &&
           memcmp(first.stride, second.stride, bytes) == 0;
}

/* True of every slice and transpose: each axis steps over all the finer ones together. */
static bool axes_nest(thnn_in t)
{
    for (int axis = 0; axis < t->rank; axis++) {
        const int64_t step = abs64(t->stride[axis]);
        int64_t finer = 0;
        for (int other = 0; other < t->rank; other++)
            if (other != axis && abs64(t->stride[other]) <= step)
                finer += (t->size[other] - 1) * abs64(t->stride[other]);
        if (t->size[axis] > 1 && step <= finer)
            return false;
    }
    return true;
}

enum { WORD = 4 }; /* bytes to a mark: the smallest element */

/* Marks the words of `t`, and stops at one that is marked already. */
static bool mark_until_taken(uint8_t *marks, uintptr_t origin, thnn_in t)
{
    const int64_t words = element_bytes(t->dtype) / WORD;
    const int64_t first = (int64_t)((uintptr_t)t->data - origin) / WORD;
    layout axes;
    cursor at;
    layout_of(&axes, t);
    cursor_seek(&at, &axes, 0);
    for (int64_t left = count_of(t); left > 0; left--, cursor_advance(&at, 1))
        for (int64_t part = 0; part < words; part++) {
            const int64_t word = first + at.offset * words + part;
            const uint8_t bit = (uint8_t)(1 << word % 8);
            if (marks[word / 8] & bit)
                return true;
            marks[word / 8] |= bit;
        }
    return false;
}

thnn_status find_collision(thnn_in a, thnn_in b, bool *found)
{
    *found = false;
    const extent first = extent_of(a), second = b ? extent_of(b) : first;
    if (!extents_meet(first, second) || (!b && axes_nest(a)))
        return THNN_OK;

    const uintptr_t begin = first.begin < second.begin ? first.begin : second.begin;
    const uintptr_t end = first.end > second.end ? first.end : second.end;
    uint8_t *marks = calloc((end - begin) / (8 * WORD) + 1, 1);
    if (!marks)
        return THNN_MEMORY_ERROR;
    *found = mark_until_taken(marks, begin, a) || (b && mark_until_taken(marks, begin, b));
    free(marks);
    return THNN_OK;
}
