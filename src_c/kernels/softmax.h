/* Softmax, its logarithm and their gradients, along one axis of dense tensors of one shape. */
#pragma once

#include "core/cpu.h"

typedef enum { SOFTMAX, LOG_SOFTMAX, SOFTMAX_GRAD, LOG_SOFTMAX_GRAD } softmax_pass;

/* `source` is the input. For a gradient it is the forward pass's output, and `dy` is not NULL.
 * The result may be the very elements of either. In memory, classes lie `inner` apart. */
DECLARE_ENGINE(void, softmax, softmax_pass pass, thnn_in source, thnn_in dy, thnn_inout result,
               int64_t classes, int64_t inner);
