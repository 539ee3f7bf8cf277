/* Attention, without the matrix of all scores. */
#pragma once

#include "core/cpu.h"

/* output = softmax(scale * query * key^T + mask) * value, on the last two axes. The tensors have
 * any strides, and agree on the axes before those. A query that may see no key gets zeros. */
typedef struct {
    thnn_in query, key, value;
    thnn_in mask; /* or NULL */
    thnn_inout output;
    double scale;
    bool causal; /* query i sees only the keys up to i */
} attention;

DECLARE_ENGINE(thnn_status, attend, const attention *a);
