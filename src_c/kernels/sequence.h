/* A recurrent layer's steps through time, on weights that are packed ahead. */
#pragma once

#include "core/cpu.h"

/* All arrays are dense. */
typedef struct {
    int64_t samples, steps, units;
    int64_t gates;             /* 1 for tanh, or 4 for an LSTM's i, f, o and g */
    const void *input;         /* [sample][step][gate][unit] */
    const void *hidden, *cell; /* [sample][unit], or NULL for zeros */
    const void *packed;
    void *output; /* [sample][step][unit] */
} sequence;

/* The weight is [unit][gate][unit]. These two read only the counts of units and gates. */
DECLARE_ENGINE(int64_t, sequence_packed_elements, const sequence *s);
DECLARE_ENGINE(void, sequence_pack, const sequence *s, const void *weight, void *packed);

DECLARE_ENGINE(thnn_status, sequence_forward, const sequence *s);
