/* Walks the operands of an expression together, in blocks of dense rows. */
#pragma once

#include "core/iterator.h"
#include "kernels/map.h"
#include "kernels/strided.h"

enum {
    BLOCK = 4096 / sizeof(real), /* what has no dense rows passes through L1 in blocks this long */
    SPLAT = MAP_REPEAT * LANES,
    MAX_STREAMS = MAP_MAX_INPUTS + 1,
};

/* An expression's inputs, and then its output if it has one. */
typedef struct {
    const formula *formula;
    const double *settings;
    int count;
    int64_t elements;
    real *data[MAX_STREAMS];
    layout axes[MAX_STREAMS];
} streams;

static inline const formula *formula_of(const expression *e)
{
    return e->builds[2 * active_isa + REAL_DTYPE];
}

static inline void open_streams(streams *s, const expression *e, const thnn_in *tensors, int count)
{
    s->formula = formula_of(e);
    s->settings = e->settings;
    s->count = count;
    s->elements = count_of(tensors[0]);
    for (int i = 0; i < count; i++) {
        s->data[i] = tensors[i]->data;
        layout_of(&s->axes[i], tensors[i]);
    }
}

/* Whether runs are used where they lie: long enough, and dense or all one value. */
static inline bool has_rows(const layout *l)
{
    return l->stride[0] == 1 ? l->rank == 1 || l->size[0] >= LANES
                             : l->stride[0] == 0 && l->size[0] >= 2 * LANES;
}

static inline double cycles_per_element(const streams *s)
{
    const double line_cycles = 3; /* to or from L2, which is what bounds a cheap formula */
    double cycles = (double)s->formula->cycles / LANES +
                    line_cycles * s->count * (double)sizeof(real) / CACHE_LINE;
    for (int i = 0; i < s->count; i++)
        cycles += has_rows(&s->axes[i]) ? 0 : 0.5;
    return cycles;
}

/* The largest block of at most n elements that all streams can supply next. */
static inline void size_block(map_block *block, const streams *s, const cursor *at, int64_t n)
{
    for (int i = 0; i < s->count; i++)
        n = has_rows(&s->axes[i]) ? n : min64(n, BLOCK);
    int64_t length = n;
    for (int i = 0; i < s->count; i++)
        length = has_rows(&s->axes[i]) ? min64(length, cursor_run(&at[i])) : length;
    int64_t rows = length == n ? 1 : n / length;
    for (int i = 0; i < s->count && rows > 1; i++) {
        const int64_t run = cursor_run(&at[i]);
        if (has_rows(&s->axes[i]))
            rows = min64(rows, run == length ? cursor_runs(&at[i]) : run / length);
        if (cursor_step(&at[i]) == 0)
            rows = min64(rows, BLOCK / SPLAT);
    }
    block->rows = rows;
    block->length = length;
}

/* Points stream `i` of the block at its rows, which it must have, and moves past them. */
static inline void take_rows(map_block *block, int i, cursor *at, real *data)
{
    block->data[i] = data + at->offset;
    if (cursor_run(at) == block->length) {
        block->row_step[i] = cursor_run_step(at);
        cursor_advance_runs(at, block->rows);
    } else {
        block->row_step[i] = block->length * cursor_step(at);
        cursor_advance(at, block->rows * block->length);
    }
}

static inline void use_buffer(map_block *block, int i, real *buffer)
{
    block->data[i] = buffer;
    block->row_step[i] = block->length;
}

/* Gathers whole runs, of at most `left` elements in all, and returns how many elements that is. */
static inline int64_t gather_short_runs(real *buffer, cursor *at, const real *data, int64_t left)
{
    const int64_t length = cursor_run(at), runs = min64(cursor_runs(at), left / length),
                  step = cursor_run_step(at);
    const real *first = data + at->offset;
    if (cursor_step(at) == 0) {
        for (int64_t run = 0; run < runs; run++)
            gather_run(buffer + run * length, first + run * step, 0, length);
    } else {
        for (int64_t i = 0; i < length; i++)
            for (int64_t run = 0; run < runs; run++)
                buffer[run * length + i] = first[i * cursor_step(at) + run * step];
    }
    cursor_advance_runs(at, runs);
    return runs * length;
}

/* Supplies input `i` of the block, from its own memory if it can and else through `buffer`. */
static inline void read_block(map_block *block, int i, cursor *at, real *data, real *buffer)
{
    block->repeats[i] = has_rows(at->axes) && cursor_step(at) == 0;
    if (!has_rows(at->axes)) {
        use_buffer(block, i, buffer);
        for (int64_t left = block->rows * block->length, run; left > 0;
             left -= run, buffer += run) {
            run = min64(left, cursor_run(at));
            if ((run < LANES || cursor_step(at) == 0) && cursor_runs(at) > 1 && left >= 2 * run) {
                run = gather_short_runs(buffer, at, data, left);
                continue;
            }
            gather_run(buffer, data + at->offset, cursor_step(at), run);
            cursor_advance(at, run);
        }
        return;
    }
    take_rows(block, i, at, data);
    if (block->repeats[i]) {
        const real *values = block->data[i];
        for (int64_t row = 0; row < block->rows; row++)
            gather_run(buffer + row * SPLAT, values + row * block->row_step[i], 0, SPLAT);
        block->data[i] = buffer;
        block->row_step[i] = SPLAT;
    }
}
