/* The negative log-likelihood of a class at each position, for any number of spatial axes. */
#pragma once

#include "kernels/labels.h"

/* The input may have any strides. `losses` is dense, or NULL if the sums are enough. */
DECLARE_ENGINE(tally, likelihood, const labelled *batch, thnn_inout losses);

/* `dy` has one element, or one for each target. It and `dx` are dense. */
DECLARE_ENGINE(void, likelihood_grad, const labelled *batch, thnn_in dy, double scale,
               thnn_inout dx);
