/* Padding and upsampling. Each is a sparse linear map that treats every axis on its own, and its
 * gradient is the transpose of that map. Lower ranks are 3-d with leading axes of length 1. */
#pragma once

#include "core/cpu.h"

typedef enum {
    RESAMPLE_REFLECT,
    RESAMPLE_REPLICATE,
    RESAMPLE_NEAREST,
    RESAMPLE_LINEAR,  /* corner on corner */
    RESAMPLE_CENTRED, /* linear too, but edge on edge */
} resample_rule;

typedef struct {
    int64_t in, out; /* the lengths of the forward pass */
    int64_t before;  /* for padding: where input 0 lands in the output */
} resample_axis;

typedef struct {
    resample_rule rule;
    bool transposed;
    int64_t planes, inner; /* each element of a plane is `inner` adjacent channels */
    resample_axis axis[3]; /* T, H, W */
} resampling;

/* Between dense tensors. If `transposed`, the source has the lengths `out`, and the target `in`. */
DECLARE_ENGINE(thnn_status, resample, const resampling *map, const void *source, void *target);
