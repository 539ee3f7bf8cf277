/* Copies between layouts, such as channels first and channels last, in squares that fit in L1. */
#include "core/iterator.h"
#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/gemm/pack.h"

enum { SQUARE_ELEMENTS = 4096, SIDE = 64 };

/* Rows are dense in `from`, and columns in `to`. */
typedef struct {
    thnn_in to, from;
    layout to_rest, from_rest;
    int64_t rows, columns, height, width, to_step, from_step;
} job;

static void copy_squares(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    for (int64_t item = begin; item < end; item++) {
        int64_t rest = item;
        const range columns =
            part_of(j->columns, j->width, next_digit(&rest, ceil_div(j->columns, j->width)));
        const range rows =
            part_of(j->rows, j->height, next_digit(&rest, ceil_div(j->rows, j->height)));
        cursor to, from;
        cursor_seek(&to, &j->to_rest, rest);
        cursor_seek(&from, &j->from_rest, rest);
        KERNEL(transpose_matrix)(
            (real *)j->to->data + to.offset + rows.first * j->to_step + columns.first, j->to_step,
            (real *)j->from->data + from.offset + columns.first * j->from_step + rows.first,
            j->from_step, rows.count, columns.count);
    }
}

static int dense_axis(thnn_in t)
{
    int axis = t->rank - 1;
    while (axis >= 0 && (t->stride[axis] != 1 || t->size[axis] == 1))
        axis--;
    return axis;
}

bool KERNEL(copy_transposed)(thnn_inout given_to, thnn_in given_from)
{
    thnn_tensor to = *given_to, from = *given_from;
    for (int axis = to.rank - 1; axis > 0; axis--)
        if (to.stride[axis - 1] == to.size[axis] * to.stride[axis] &&
            from.stride[axis - 1] == to.size[axis] * from.stride[axis]) {
            from.size[axis] = to.size[axis] *= to.size[axis - 1];
            view_remove_axis(&to, axis - 1);
            view_remove_axis(&from, axis - 1);
        }
    const int down = dense_axis(&from), across = dense_axis(&to);
    if (down < 0 || across < 0 || down == across || to.size[down] * to.size[across] < 2 * LANES)
        return false;

    job j = {given_to,
             given_from,
             .rows = to.size[down],
             .columns = to.size[across],
             .to_step = to.stride[down],
             .from_step = from.stride[across]};
    j.height = max64(SIDE, round_up(SQUARE_ELEMENTS / j.columns, LANES));
    j.width = max64(SIDE, round_up(SQUARE_ELEMENTS / j.rows, LANES));
    to.size[down] = to.size[across] = from.size[down] = from.size[across] = 1;
    layout_of(&j.to_rest, &to);
    layout_of(&j.from_rest, &from);
    parallel_for(count_of(&to) * ceil_div(j.rows, j.height) * ceil_div(j.columns, j.width),
                 (double)(min64(j.rows, j.height) * min64(j.columns, j.width)), copy_squares, &j);
    return true;
}
