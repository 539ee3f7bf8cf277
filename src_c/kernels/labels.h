/* What the engines of losses over classes share. */
#pragma once

#include "core/cpu.h"
#include "core/parallel.h"
#include "core/view.h"

/* Scores of shape (C,) or (N, C, ...), with dense targets and dense or absent class weights. */
typedef struct {
    thnn_in input, target, weights;
    int64_t ignored; /* a target that the likelihood skips */
} labelled;

static inline int class_axis(thnn_in input) { return input->rank > 1; }
static inline int64_t class_count(thnn_in input) { return input->size[class_axis(input)]; }
static inline int64_t sample_count(thnn_in input) { return input->rank > 1 ? input->size[0] : 1; }

static inline bool is_stray(int64_t label, int64_t classes, int64_t exempt)
{
    return ((uint64_t)label >= (uint64_t)classes) & (label != exempt);
}

DECLARE_ENGINE(int64_t, count_strays, const int64_t *labels, int64_t n, int64_t classes,
               int64_t exempt);

typedef struct {
    double loss, weight;
} tally;

typedef tally tally_task(const void *context, int64_t begin, int64_t end);

/* Adds up ranges of items in parallel. The ranges and their order follow from the arguments. */
DECLARE_ENGINE(tally, parallel_tally, int64_t items, double cycles_each, tally_task *run,
               const void *context);
