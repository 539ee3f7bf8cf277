/* Direct convolution with pixels in the lanes, as matrix products on staged patches. It takes any
 * shape. */
#pragma once

#include "core/parallel.h"
#include "kernels/convolution/cost.h"
#include "kernels/convolution/patch.h"

cost KERNEL(direct_cost)(const convolution *conv, conv_pass pass);
thnn_status KERNEL(direct_pass)(const convolution *conv, conv_pass pass, double scale);

/* An item of work is a patch, some groups, and some of each group's output channels. */
typedef struct {
    convolution conv;
    patch_grid grid;
    patch_layout layout; /* of the first patch */
    int64_t group_blocks, output_blocks;
    int64_t chunk; /* input channels of a group that are staged at a time */
    int64_t staged_elements, scratch_bytes;
    int64_t packed_elements; /* of shared memory for a copy of the weights, if that pays */
    int workers;
} direct_plan;

/* Apart, so that a caller with several convolutions can take work space for all before any runs. */
void KERNEL(direct_plan_forward)(direct_plan *plan, const convolution *conv, int threads);
void KERNEL(direct_forward)(direct_plan *plan, const team *t, real *packed);
cost KERNEL(direct_forward_cost)(const direct_plan *plan);

cost KERNEL(direct_weight_cost)(const convolution *conv);
thnn_status KERNEL(direct_backward_weight)(const convolution *conv, double scale);

/* Staged groups should stay in L1, since each element is used by only a few products. */
enum { GROUPS_ELEMENTS = (16 << 10) / sizeof(real) };
