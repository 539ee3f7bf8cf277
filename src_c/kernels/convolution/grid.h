/* Cuts the frames, rows and columns of a convolution's output into boxes. */
#pragma once

#include "core/partition.h"

typedef struct {
    int64_t frames, rows, columns;
} box;

typedef struct {
    range frames, rows, columns;
} patch;

typedef struct {
    box whole, parts;
    int64_t column_unit;
} patch_grid;

/* Patches of at most about `area`, which span whole rows unless `least_rows` of them are too many,
 * and whole frames if they can. The first patch is the largest on every axis. */
static inline patch_grid cut_into_patches(box whole, int64_t area, int64_t least_rows,
                                          int64_t column_unit)
{
    box parts = {whole.frames, 1, 1};
    const int64_t widest = max64(area / min64(least_rows, whole.rows), column_unit);
    if (whole.columns > widest)
        parts.columns = ceil_div(ceil_div(whole.columns, column_unit), widest / column_unit);
    if (whole.rows * whole.columns > area)
        parts.rows = ceil_div(whole.rows, max64(area / ceil_div(whole.columns, parts.columns), 1));
    else
        parts.frames = ceil_div(whole.frames, area / (whole.rows * whole.columns));
    return (patch_grid){whole, parts, column_unit};
}

/* Multiplies the number of patches by `factor`, as far as the outermost axis that allows it. */
static inline void refine_grid(patch_grid *grid, int64_t factor)
{
    box *parts = &grid->parts;
    if (parts->frames * factor <= grid->whole.frames)
        parts->frames *= factor;
    else if (parts->rows * factor <= grid->whole.rows)
        parts->rows *= factor;
    else
        parts->columns =
            min64(parts->columns * factor, ceil_div(grid->whole.columns, grid->column_unit));
}

/* The same, as far as it can be done without cutting columns. */
static inline void refine_rows(patch_grid *grid, int64_t factor)
{
    const int64_t columns = grid->parts.columns;
    refine_grid(grid, factor);
    grid->parts.columns = columns;
}

static inline int64_t patch_count(const patch_grid *grid)
{
    return grid->parts.frames * grid->parts.rows * grid->parts.columns;
}

static inline patch patch_at(const patch_grid *grid, int64_t index)
{
    const box *whole = &grid->whole, *parts = &grid->parts;
    const int64_t column = next_digit(&index, parts->columns),
                  row = next_digit(&index, parts->rows);
    return (patch){share(whole->frames, 1, parts->frames, index),
                   share(whole->rows, 1, parts->rows, row),
                   share(whole->columns, grid->column_unit, parts->columns, column)};
}

static inline int64_t patch_area(const patch *p)
{
    return p->frames.count * p->rows.count * p->columns.count;
}
