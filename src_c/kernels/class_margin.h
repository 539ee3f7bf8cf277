/* Hinge losses between the classes of a row. All tensors are dense. */
#pragma once

#include "kernels/labels.h"

typedef struct {
    labelled batch;
    double margin;
    bool squared;
    /* NULL if each row has one target. Otherwise a row of targets ends at its first -1, and this
     * is 1 at the classes that it lists: the forward pass writes it, and the backward reads it. */
    thnn_inout is_target;
} class_hinge;

/* Returns the sum of the rows' losses. `losses` may be NULL. */
DECLARE_ENGINE(double, class_margin, const class_hinge *hinge, thnn_inout losses);

/* `dy` has one element, or one for each row. */
DECLARE_ENGINE(void, class_margin_grad, const class_hinge *hinge, thnn_in dy, double scale,
               thnn_inout dx);
