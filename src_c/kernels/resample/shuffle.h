/* Resampling along the last axis. Its taps are turned into a program of lane shuffles, which then
 * runs on every row. A program has a fixed capacity, so a long row takes several in turn. */
#pragma once

#include "core/partition.h"
#include "kernels/resample/taps.h"

enum {
    MAX_SHUFFLES = 16384 / VECTOR_BYTES,
    MAX_SPAN = 4096 / sizeof(real), /* of the source positions that one program reads */
};

/* A vector of the target row: the sum of the shuffles since the previous column's. */
typedef struct {
    int64_t position, shuffles_end;
} column;

typedef struct {
    /* A shuffle loads a vector at its window, picks its lanes, and weighs them. Lanes of weight 0
     * take no part, whatever they hold. */
    struct {
        ivec lanes;
        vec weights;
    } shuffles[MAX_SHUFFLES];
    int64_t windows[MAX_SHUFFLES]; /* from span.first */
    column columns[MAX_SHUFFLES];
    int column_count;
    bool resumes; /* whether the first column adds to what the previous program stored */
    range span;
    /* The middle of a padded row, if it is long, is copied without shuffles from `middle_from`. */
    range middle;
    int64_t middle_from; /* from span.first */
} shuffle_program;

/* How far the programs so far have come through a part of the row. */
typedef struct {
    int64_t position, end;
    bool amid_column;
    taps lane_taps[LANES];
    int64_t taken[LANES];
} shuffle_cursor;

/* The part is the whole row, or at least a vector long. */
INLINE void start_part(shuffle_cursor *cursor, range part)
{
    cursor->position = part.first;
    cursor->end = part.first + part.count;
    cursor->amid_column = false;
}

/* Writes the next program, or returns false at the end of the part. */
bool KERNEL(next_program)(const resampling *map, shuffle_cursor *cursor, shuffle_program *program);

/* Makes `count` consecutive target rows. Each source points at the span of its row. */
void KERNEL(run_program)(const resampling *map, const shuffle_program *program,
                         const real *const *sources, real *target, int64_t count);
