#include "core/check.h"

thnn_status check_rank(call *c, thnn_in t, int lowest, int highest)
{
    if (!t || (t->rank >= lowest && t->rank <= highest))
        return THNN_OK;
    if (lowest == highest)
        return FAIL(VALUE, "%s has shape %s, expected %d-d", name_of(t), SHAPE_TEXT(t), lowest);
    return FAIL(VALUE, "%s has shape %s, expected %d-d %s %d-d", name_of(t), SHAPE_TEXT(t), lowest,
                highest == lowest + 1 ? "or" : "to", highest);
}

thnn_status check_sizes(call *c, thnn_in t, int rank, const int64_t *size)
{
    if (!t || has_sizes(t, rank, size))
        return THNN_OK;
    return FAIL(VALUE, "%s has shape %s, expected %s", name_of(t), SHAPE_TEXT(t),
                format_shape(rank, size).text);
}

thnn_status check_count(call *c, thnn_in t, int64_t count)
{
    if (!t || count_of(t) == count)
        return THNN_OK;
    return FAIL(VALUE, "%s has shape %s, expected %" PRId64 " element%s", name_of(t), SHAPE_TEXT(t),
                count, count == 1 ? "" : "s");
}

thnn_status check_filled(call *c, thnn_in t, int first_axis)
{
    for (int axis = first_axis; t && axis < t->rank; axis++)
        if (t->size[axis] == 0)
            return FAIL(VALUE, "%s has shape %s, expected axis %d not to be empty", name_of(t),
                        SHAPE_TEXT(t), axis);
    return THNN_OK;
}

thnn_status check_range(call *c, const char *name, int64_t value, int64_t lowest, int64_t highest)
{
    if (value >= lowest && value <= highest)
        return THNN_OK;
    if (lowest == highest)
        return FAIL(VALUE, "%s is %" PRId64 ", expected %" PRId64, name, value, lowest);
    return FAIL(VALUE, "%s is %" PRId64 ", expected %" PRId64 " to %" PRId64, name, value, lowest,
                highest);
}

thnn_status check_axis(call *c, const char *name, int64_t *axis, thnn_in t)
{
    if (*axis < -t->rank || *axis >= t->rank)
        return FAIL(VALUE, "%s is %" PRId64 ", expected an axis of %s, which has shape %s", name,
                    *axis, name_of(t), SHAPE_TEXT(t));
    *axis += *axis < 0 ? t->rank : 0;
    return THNN_OK;
}
