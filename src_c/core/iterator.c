#include "core/iterator.h"

#include "core/parallel.h"

void layout_of(layout *l, thnn_in t)
{
    int last = 0;
    l->size[0] = l->stride[0] = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (t->size[axis] == 1)
            continue;
        if (t->stride[axis] == l->size[last] * l->stride[last]) {
            l->size[last] *= t->size[axis];
            continue;
        }
        last += l->size[last] != 1;
        l->size[last] = t->size[axis];
        l->stride[last] = t->stride[axis];
    }
    l->rank = last + 1;
}

typedef struct {
    thnn_in to, from;
    layout to_axes, from_axes;
} copy_job;

INLINE void copy_elements(const copy_job *job, int64_t begin, int64_t end, int64_t bytes)
{
    cursor to, from;
    cursor_seek(&to, &job->to_axes, begin);
    cursor_seek(&from, &job->from_axes, begin);
    const int64_t to_step = cursor_step(&to) * bytes, from_step = cursor_step(&from) * bytes;
    while (begin < end) {
        const int64_t run = min64(end - begin, min64(cursor_run(&to), cursor_run(&from)));
        char *target = (char *)job->to->data + to.offset * bytes;
        const char *source = (const char *)job->from->data + from.offset * bytes;
        if (to_step == bytes && from_step == bytes)
            memcpy(target, source, (size_t)(run * bytes));
        else
            for (int64_t i = 0; i < run; i++)
                memcpy(target + i * to_step, source + i * from_step, (size_t)bytes);
        cursor_advance(&to, run);
        cursor_advance(&from, run);
        begin += run;
    }
}

static void copy_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const copy_job *job = context;
    if (element_bytes(job->to->dtype) == 4)
        copy_elements(job, begin, end, 4);
    else
        copy_elements(job, begin, end, 8);
}

void view_copy(thnn_inout to, thnn_in from)
{
    const thnn_dtype as_real = element_bytes(to->dtype) == 4 ? THNN_FLOAT32 : THNN_FLOAT64;
    if (same_shape(to, from) && DISPATCH(copy_transposed, as_real)(to, from))
        return;
    copy_job job = {.to = to, .from = from};
    layout_of(&job.to_axes, to);
    layout_of(&job.from_axes, from);
    parallel_for(count_of(to), 1, copy_task, &job);
}
