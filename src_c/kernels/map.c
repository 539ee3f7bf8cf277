#include "core/parallel.h"
#include "kernels/formula.h"
#include "kernels/streams.h"

static inline vec identity(vec x) { return x; }
static inline vec affine(vec x, vec factor, vec shift) { return vfma(x, factor, shift); }
static inline vec addition(vec x, vec y) { return x + y; }
static inline vec difference(vec x, vec y) { return x - y; }
static inline vec product(vec x, vec y) { return x * y; }
static inline vec quotient(vec x, vec y) { return x / y; }
static inline vec larger(vec x, vec y) { return vselect(visnan(x), x, vmax(x, y)); }
static inline vec smaller(vec x, vec y) { return vselect(visnan(x), x, vmin(x, y)); }
static inline vec constant(vec value) { return value; }
FORMULA(identity, 1, 0, CHEAP);
FORMULA(affine, 1, 2, CHEAP);
FORMULA(addition, 2, 0, CHEAP);
FORMULA(difference, 2, 0, CHEAP);
FORMULA(product, 2, 0, CHEAP);
FORMULA(quotient, 2, 0, COSTLY);
FORMULA(larger, 2, 0, CHEAP);
FORMULA(smaller, 2, 0, CHEAP);
FORMULA(constant, 0, 1, CHEAP);

static void write_next(cursor *at, real *data, int64_t n, const real *values)
{
    for (int64_t done = 0, run; done < n; done += run) {
        run = min64(n - done, cursor_run(at));
        scatter_run(data + at->offset, cursor_step(at), values + done, run);
        cursor_advance(at, run);
    }
}

/* An output that bypasses the caches need not be read before it is written, unless it is an input
 * too. That pays once the operands together outgrow a typical last cache. */
static bool is_beyond_cache(const streams *s)
{
    enum { LAST_CACHE_BYTES = 32 << 20 };
    const int out = s->count - 1;
    bool beyond = s->elements * s->count * (int64_t)sizeof(real) > LAST_CACHE_BYTES;
    for (int i = 0; i < out; i++)
        beyond &= s->data[i] != s->data[out];
    return beyond;
}

static void map_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const streams *s = context;
    const int out = s->count - 1;
    _Alignas(CACHE_LINE) real buffers[MAX_STREAMS][BLOCK];
    cursor at[MAX_STREAMS];
    for (int i = 0; i < s->count; i++)
        cursor_seek(&at[i], &s->axes[i], begin);

    map_block block;
    block.beyond_cache = is_beyond_cache(s);
    for (; begin < end; begin += block.rows * block.length) {
        size_block(&block, s, at, end - begin);
        for (int i = 0; i < out; i++)
            read_block(&block, i, &at[i], s->data[i], buffers[i]);
        const bool in_place = has_rows(&s->axes[out]);
        if (in_place)
            take_rows(&block, out, &at[out], s->data[out]);
        else
            use_buffer(&block, out, buffers[out]);
        s->formula->apply(&block, s->settings);
        if (!in_place)
            write_next(&at[out], s->data[out], block.rows * block.length, buffers[out]);
    }
}

/* Tensors of one shape may be visited in any order, so follow the memory of the last. Tensors
 * that are all transposed or reversed alike then become dense. */
static void follow_memory(thnn_in *tensors, thnn_tensor *copies, int count)
{
    const thnn_in last = tensors[count - 1];
    if (is_dense(last))
        return;
    for (int i = 0; i < count; i++)
        if (!same_shape(tensors[i], last))
            return;
    const thnn_tensor *leader = last;
    for (int i = 0; i < count; i++) {
        copies[i] = *tensors[i];
        leader = tensors[i] = &copies[i];
    }
    for (int axis = 0; axis < leader->rank; axis++) {
        const int64_t size = leader->size[axis];
        for (int i = 0; i < count && leader->stride[axis] < 0; i++)
            view_slice(&copies[i], axis, size - 1, size, -1);
        for (int at = axis; at > 0 && leader->stride[at - 1] < leader->stride[at]; at--)
            for (int i = 0; i < count; i++)
                view_swap_axes(&copies[i], at - 1, at);
    }
}

void KERNEL(map)(thnn_inout output, const expression *e)
{
    const int inputs = formula_of(e)->inputs;
    thnn_in tensors[MAX_STREAMS];
    thnn_tensor copies[MAX_STREAMS];
    memcpy(tensors, e->inputs, sizeof e->inputs);
    tensors[inputs] = output;
    follow_memory(tensors, copies, inputs + 1);

    streams s;
    open_streams(&s, e, tensors, inputs + 1);
    parallel_for(s.elements, cycles_per_element(&s), map_task, &s);
}
