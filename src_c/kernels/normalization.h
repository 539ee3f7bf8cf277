/* Batch normalisation of dense tensors. A result may be the very elements of `input` or `dy`. */
#pragma once

#include "kernels/gemm/gemm.h"

/* What both passes take. Only the statistics that a pass uses in its mode are looked at. */
typedef struct {
    thnn_in input, weight;
    thnn_inout running_mean, running_var, save_mean, save_std;
    bool train;
    double eps;
    bool channels_last;          /* how the input, and all that has its shape, is dense */
    thnn_in bias, former_weight; /* the backward pass of a ramp needs both as they were */
    /* Of the result, in training. The backward pass takes one that either leaks or clips, and that
     * followed no residual. */
    ramp ramp;
    bool again; /* whether a forward pass in training reads the statistics that one has saved */
} batch_norm;

DECLARE_ENGINE(void, batch_norm_forward, const batch_norm *norm, thnn_in residual, double momentum,
               thnn_inout output);

/* Any of the three gradients may be NULL. */
DECLARE_ENGINE(void, batch_norm_backward, const batch_norm *norm, thnn_in dy, double scale,
               thnn_inout dx, thnn_inout grad_weight, thnn_inout grad_bias);

DECLARE_ENGINE(void, add_channel_sums, thnn_in input, bool channels_last, thnn_inout totals);
