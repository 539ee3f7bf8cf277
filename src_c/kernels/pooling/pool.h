/* The pooling engine. It works on dense planes of three axes; lower ranks have unit axes first. */
#pragma once

#include "core/cpu.h"

/* A position within a plane has to fit in the lane of a float32. */
#define POOL_MAX_PLANE INT32_MAX
enum { POOL_MAX_PACKED_KERNEL = 256 };

typedef enum { WINDOWS_SLIDING, WINDOWS_ADAPTIVE, WINDOWS_FRACTIONAL } window_placement;

/* How an index names the place of a maximum. */
typedef enum {
    INDEX_FLAT,   /* the position within the plane */
    INDEX_PACKED, /* the taps within the window, a byte for each axis, outermost lowest */
    INDEX_ROW,    /* the tap on the middle axis, for windows that extend along no other */
} index_format;

typedef struct {
    int64_t in, out; /* elements, and windows */
    int64_t kernel, stride, pad, dilation;
} pool_axis;

typedef struct {
    window_placement placement;
    index_format format;
    bool count_padding; /* in the divisor of an average */
    int rank;
    int64_t planes, inner; /* each element of a plane is `inner` adjacent channels */
    pool_axis axis[3];
    const void *samples; /* for fractional windows: `rank` for each plane, innermost axis first */
} pool_plan;

static inline int64_t pool_plane_in(const pool_plan *p)
{
    return capped_product(capped_product(p->axis[0].in, p->axis[1].in), p->axis[2].in);
}

static inline int64_t pool_plane_out(const pool_plan *p)
{
    return capped_product(capped_product(p->axis[0].out, p->axis[1].out), p->axis[2].out);
}

/* The taps of a sliding window that fall on the input: from `begin` to `end - 1`, if any. */
typedef struct {
    int64_t origin; /* the position of tap 0 */
    int64_t begin, end;
} tap_range;

static inline tap_range sliding_taps(const pool_axis *a, int64_t window)
{
    const int64_t origin = window * a->stride - a->pad;
    const int64_t before = max64(-origin, 0), room = a->in - origin;
    if (a->dilation == 1) /* spares two divisions */
        return (tap_range){origin, before, min64(room, a->kernel)};
    return (tap_range){origin, ceil_div(before, a->dilation),
                       min64(ceil_div(room, a->dilation), a->kernel)};
}

/* Every window must hold an element of the input. Without `indices`, channels must be last. */
DECLARE_ENGINE(thnn_status, pool_max, const pool_plan *p, const void *input, void *output,
               int64_t *indices);

DECLARE_ENGINE(thnn_status, pool_average, const pool_plan *p, const void *input, void *output);
DECLARE_ENGINE(thnn_status, pool_average_backward, const pool_plan *p, const void *grad_output,
               void *grad_input);

/* Sets `found` to the place of the first index that names no element of its plane, or to -1. */
DECLARE_ENGINE(thnn_status, pool_find_bad_index, const pool_plan *p, const int64_t *indices,
               int64_t *found);

typedef enum {
    MOVE_ADD,    /* whole = 0, then whole[index] += pooled */
    MOVE_ASSIGN, /* whole = 0, then whole[index] = pooled */
    MOVE_GATHER, /* pooled = whole[index] */
} index_move;

DECLARE_ENGINE(thnn_status, pool_move, const pool_plan *p, index_move move, const int64_t *indices,
               const void *from, void *to);

/* The p-norms of sliding windows on the middle axis, which has no padding or dilation. */
DECLARE_ENGINE(void, pool_norm, const pool_plan *p, double power, const void *input, void *output);
DECLARE_ENGINE(void, pool_norm_backward, const pool_plan *p, double power, const void *input,
               const void *output, const void *grad_output, void *grad_input);
