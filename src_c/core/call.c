#include "core/call.h"

#include <stdlib.h>

#include "core/check.h"
#include "core/cpu.h"
#include "core/iterator.h"
#include "core/overlap.h"

_Thread_local bool rehearsing;

static thnn_status check_dtype(call *c, const char *name, thnn_dtype dtype, unsigned flags)
{
    if (flags & INDICES)
        return dtype == THNN_INT64
                   ? THNN_OK
                   : FAIL(TYPE, "%s is %s, expected int64", name, dtype_name(dtype));
    if (c->dtype_operand)
        return dtype == c->dtype ? THNN_OK
                                 : FAIL(TYPE, "%s is %s, expected %s like %s", name,
                                        dtype_name(dtype), dtype_name(c->dtype), c->dtype_operand);
    if (dtype != THNN_FLOAT32 && dtype != THNN_FLOAT64)
        return FAIL(TYPE, "%s is %s, expected float32 or float64", name, dtype_name(dtype));
    c->dtype = dtype;
    c->dtype_operand = name;
    return THNN_OK;
}

static thnn_status set_shape(call *c, operand *o, int rank, const int64_t *size)
{
    o->view.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        o->view.size[axis] = size[axis];
    return check_limits(c, o->name, rank, size);
}

/* Takes over the caller's memory, for a view whose shape is set. */
static thnn_status set_memory(call *c, operand *o)
{
    thnn_tensor *view = &o->view;
    bool empty = false;
    for (int axis = 0; axis < view->rank; axis++) {
        /* The stride of an axis of length 1 is arbitrary, and must not overflow later. */
        const int64_t stride = view->size[axis] > 1 ? o->given->stride[axis] : 0;
        if (stride < -THNN_MAX_ELEMENTS ||
            capped_product(view->size[axis] - 1, abs64(stride)) > THNN_MAX_ELEMENTS)
            return FAIL(VALUE, "%s has strides that span over 2**48 elements", o->name);
        view->stride[axis] = stride;
        empty |= view->size[axis] == 0;
    }
    view->data = o->given->data;
    if (empty)
        view_make_dense(view, view->data);
    else if (!view->data)
        return FAIL(VALUE, "%s has shape %s but no data", o->name, SHAPE_TEXT(view));
    else if ((uintptr_t)view->data & (uintptr_t)(element_bytes(view->dtype) - 1))
        return FAIL(VALUE, "%s is not aligned to its element size", o->name);
    return THNN_OK;
}

/* Checks all that does not depend on the shape, and appends the operand. */
static thnn_status add_operand(call *c, const char *name, thnn_in given, role role, unsigned flags)
{
    if (!given)
        return FAIL(TYPE, "%s is missing, expected a tensor", name);
    TRY(check_dtype(c, name, given->dtype, flags));
    if (given->rank < 0 || given->rank > THNN_MAX_RANK)
        return FAIL(VALUE, "%s has %d axes, expected 0 to %d", name, given->rank, THNN_MAX_RANK);
    if (role != ROLE_READ && given->read_only)
        return FAIL(VALUE, "%s is read-only, but has to be written", name);

    operand *o = &c->operands[c->count++];
    o->view.dtype = given->dtype;
    o->given = given;
    o->name = name;
    o->flags = flags;
    o->role = role;
    o->resized = o->staged = false;
    o->temporary = NULL;
    return THNN_OK;
}

static thnn_status add_as_it_is(call *c, const char *name, thnn_in *tensor, role role,
                                unsigned flags)
{
    if (!*tensor && flags & OPTIONAL)
        return THNN_OK;
    TRY(add_operand(c, name, *tensor, role, flags));
    operand *o = &c->operands[c->count - 1];
    *tensor = &o->view;
    TRY(set_shape(c, o, o->given->rank, o->given->size));
    return set_memory(c, o);
}

thnn_status call_reads(call *c, const char *name, thnn_in *tensor, unsigned flags)
{
    return add_as_it_is(c, name, tensor, ROLE_READ, flags);
}

thnn_status call_updates(call *c, const char *name, thnn_inout *tensor, unsigned flags)
{
    return add_as_it_is(c, name, tensor, ROLE_UPDATE, flags);
}

thnn_status call_writes(call *c, const char *name, thnn_out *tensor, int rank, const int64_t *size,
                        unsigned flags)
{
    if (!*tensor && flags & OPTIONAL)
        return THNN_OK;
    TRY(add_operand(c, name, *tensor, ROLE_WRITE, flags));
    operand *o = &c->operands[c->count - 1];
    *tensor = &o->view;
    TRY(set_shape(c, o, rank, size));
    /* A zeroed view has the shape of a scalar, but no memory for one. */
    const bool unallocated = o->given->resize && !o->given->data && count_of(&o->view) > 0;
    if (same_shape(o->given, &o->view) && !unallocated)
        return set_memory(c, o);
    if (!o->given->resize)
        return FAIL(VALUE, "%s has shape %s, expected %s", name, SHAPE_TEXT(o->given),
                    SHAPE_TEXT(&o->view));
    if (o->given->data) { /* the memory that it gives up is searched for other operands */
        TRY(set_shape(c, o, o->given->rank, o->given->size));
        TRY(set_memory(c, o));
        TRY(set_shape(c, o, rank, size));
    }
    o->resized = true;
    return THNN_OK;
}

static thnn_status out_of_memory(call *c, const operand *o)
{
    return FAIL(MEMORY, "out of memory for %s of shape %s", o->name, SHAPE_TEXT(&o->view));
}

/* An operand with its axes in the order in which they are to lie in memory. */
static thnn_tensor arranged(const call *c, const operand *o)
{
    thnn_tensor view = o->view;
    if (o->flags & IMAGES && c->channel_axis >= 0)
        view_move_axis(&view, c->channel_axis, view.rank - 1);
    return view;
}

static bool is_arranged(const call *c, const operand *o)
{
    if (!(o->flags & IMAGES) || c->channel_axis < 0)
        return is_dense(&o->view);
    const thnn_tensor view = arranged(c, o);
    return is_dense(&view);
}

int64_t call_choose_order(call *c, int channel_axis)
{
    bool all_dense = true;
    for (const operand *o = c->operands; o < c->operands + c->count; o++)
        all_dense &= !(o->flags & IMAGES) || o->resized || is_dense(&o->view);
    if (all_dense)
        return 1;
    int64_t saved = 0, channels = 1;
    c->channel_axis = channel_axis;
    for (const operand *o = c->operands; o < c->operands + c->count; o++)
        if (o->flags & IMAGES) {
            channels = o->view.size[channel_axis];
            saved +=
                count_of(&o->view) * (o->resized ? -1 : is_arranged(c, o) - is_dense(&o->view));
        }
    c->channel_axis = saved > 0 ? channel_axis : -1;
    return saved > 0 ? channels : 1;
}

/* Moves an operand to dense temporary memory. It follows the batch, so it is not kept. */
static thnn_status stage(call *c, operand *o)
{
    if (o->staged)
        return THNN_OK;
    const int64_t bytes = count_of(&o->view) * element_bytes(o->view.dtype);
    if (posix_memalign(&o->temporary, CACHE_LINE, (size_t)max64(bytes, 1)) != 0)
        return out_of_memory(c, o);
    o->staged = c->has_temporaries = true;
    const thnn_tensor original = o->view;
    o->view = arranged(c, o);
    view_make_dense(&o->view, o->temporary);
    if (o->flags & IMAGES && c->channel_axis >= 0)
        view_move_axis(&o->view, o->view.rank - 1, c->channel_axis);
    if (o->role != ROLE_WRITE)
        view_copy(&o->view, &original);
    return THNN_OK;
}

thnn_status call_pack(call *c, thnn_in input)
{
    return !input || is_arranged(c, (const operand *)input) ? THNN_OK : stage(c, (operand *)input);
}

/* No answer is right if two results share an address. `other` may be NULL. */
static thnn_status refuse_collision(call *c, const operand *o, const operand *other)
{
    bool found;
    if (find_collision(&o->view, other ? &other->view : NULL, &found) != THNN_OK)
        return out_of_memory(c, o);
    return found ? FAIL(VALUE, "%s overlaps %s, expected separate memory for every result", o->name,
                        other ? other->name : "itself")
                 : THNN_OK;
}

static bool may_coincide(const operand *a, const operand *b)
{
    return a->flags & b->flags & ELEMENTWISE && same_elements(&a->view, &b->view);
}

static thnn_status resize(call *c, operand *o)
{
    thnn_out given = (thnn_out)o->given;
    if (!given->resize(given, o->view.rank, o->view.size))
        return out_of_memory(c, o);
    /* Conventions differ on the strides of an empty block, and any will do. */
    if (!same_shape(given, &o->view) || (count_of(given) > 0 && !is_dense(given)))
        return FAIL(VALUE, "resizing %s did not give a C-contiguous block of shape %s", o->name,
                    SHAPE_TEXT(&o->view));
    o->resized = false;
    return set_memory(c, o);
}

/* Refuses results that collide, and copies the inputs that a result would overwrite. Outputs that
 * await resizing have no memory yet, and are left out. */
static thnn_status separate(call *c)
{
    extent extents[MAX_OPERANDS];
    for (int i = 0; i < c->count; i++)
        extents[i] = c->operands[i].resized ? (extent){0, 0} : extent_of(&c->operands[i].view);

    for (int i = 0; i < c->count; i++) {
        operand *result = &c->operands[i];
        if (result->role == ROLE_READ || result->resized)
            continue;
        if (!is_dense(&result->view))
            TRY(refuse_collision(c, result, NULL));
        for (int j = 0; j < c->count; j++) {
            operand *other = &c->operands[j];
            if (j == i || !extents_meet(extents[i], extents[j]) || may_coincide(result, other))
                continue;
            if (other->role == ROLE_READ)
                TRY(stage(c, other));
            else if (j < i)
                TRY(refuse_collision(c, result, other));
        }
    }
    return THNN_OK;
}

/* An output that awaits resizing may have no memory, and then its shape means nothing. */
static extent given_extent(const operand *o)
{
    return o->given->data ? extent_of(o->given) : (extent){0, 0};
}

/* Resizing may free an output's old memory, so no other operand may still need it. */
static thnn_status vacate(call *c, const operand *output)
{
    const extent old = given_extent(output);
    for (int i = 0; i < c->count; i++) {
        operand *other = &c->operands[i];
        if (other == output)
            continue;
        const bool shared = other->given == output->given || extents_meet(old, given_extent(other));
        if (shared && other->role != ROLE_READ)
            return FAIL(VALUE, "%s has to be resized, but shares its memory with %s", output->name,
                        other->name);
        if (shared)
            TRY(stage(c, other));
    }
    return THNN_OK;
}

thnn_status call_start(call *c)
{
    if (isa_refused)
        return report_bad_isa(c->routine);
    operand *const end = c->operands + c->count;

    TRY(separate(c));
    bool resizing = false;
    for (operand *o = c->operands; o < end; o++)
        if (o->resized) {
            resizing = true;
            TRY(vacate(c, o));
        }
    if (resizing) {
        for (operand *o = c->operands; o < end; o++)
            if (o->resized)
                TRY(resize(c, o));
        TRY(separate(c));
    }
    if (rehearsing)
        return REHEARSED;

    for (operand *o = c->operands; o < end; o++)
        if (o->flags & (DENSE | IMAGES) && !is_arranged(c, o))
            TRY(stage(c, o));
    return THNN_OK;
}

thnn_status call_finish(call *c, thnn_status status)
{
    if (status != THNN_OK)
        return FAIL(MEMORY, "out of memory for work space");
    for (int i = 0; c->has_temporaries && i < c->count; i++) {
        const operand *o = &c->operands[i];
        if (o->staged && o->role != ROLE_READ)
            view_copy(o->given, &o->view);
    }
    return THNN_OK;
}

void call_close(call *c)
{
    for (int i = 0; c->has_temporaries && i < c->count; i++)
        if (c->operands[i].staged)
            free(c->operands[i].temporary);
}
