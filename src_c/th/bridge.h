/* One call from a host, whose tensors become views:
 *
 *     bridge b;
 *     do
 *         bridge_open(&b, dtype);
 *     while (bridge_close(&b, thnn_Abs_updateOutput(reals(&b, input), reals(&b, output))));
 *
 * TH leaves by a long jump if it fails, so it is never asked to resize while anything is held.
 * An output of the wrong shape ends the attempt instead. It is resized, and the call is made anew.
 */
#pragma once

#include "core/view.h"
#include "th/host.h"

typedef struct {
    thnn_tensor view;
    th_tensor *tensor; /* NULL for memory of the bridge's own */
    bool is_raised;
} bridged;

typedef struct {
    thnn_dtype dtype;
    int count;
    bridged arguments[16];
    bridged *misfit; /* which is to get the shape `wanted` */
    shape wanted;
    th_tensor *alias, *original;
    bool out_of_memory, has_lowered;
} bridge;

void bridge_open(bridge *b, thnn_dtype dtype);

/* Returns whether to try again. It raises a failure through TH, once all is released. */
bool bridge_close(bridge *b, thnn_status status);

/* These give NULL for NULL, and so do the functions of views below. */
thnn_tensor *reals(bridge *b, th_tensor *tensor);
thnn_tensor *integers(bridge *b, th_tensor *tensor);

/* Dense memory that lasts until the bridge closes. It has no data if there is none to be had. */
thnn_tensor *temporary(bridge *b, thnn_dtype dtype, int rank, const int64_t *size);

/* Ends the attempt unless a view of the host's has this shape. */
bool require_shape(thnn_tensor *view, const shape *wanted);

/* For a routine that may work in place. The result then becomes its source, as in THNN. */
thnn_tensor *result_of(bridge *b, th_tensor *result, th_tensor *source, bool inplace);

/* A tensor that holds the number 1. */
thnn_in one(const bridge *b);

/* For indices that count from 1: a copy in which the first `columns` of each row count from 0, and
 * an output that has 1 added after the call. */
thnn_in lowered(bridge *b, thnn_in view, int64_t columns);
thnn_tensor *raised(thnn_tensor *view);

#define ALL_COLUMNS INT64_MAX

/* Calls `visit` for each row along the last axis, in C order. */
typedef void row_visitor(void *context, void *row, int64_t length, int64_t step);
void each_row(thnn_in view, row_visitor *visit, void *context);
