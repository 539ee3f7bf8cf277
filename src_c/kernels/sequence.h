/* A recurrent layer's steps through time, forward and back. */
#pragma once

#include "core/cpu.h"

/* All arrays are dense. Those of the gates are [sample][step][gate][unit], those of the steps are
 * [sample][step][unit], and initial states are [sample][unit], or NULL for zeros. */
typedef struct {
    int64_t samples, steps, units;
    int64_t gates;      /* 1 for tanh, or 4 for an LSTM's i, f, o and g */
    const void *weight; /* [unit][gate][unit] */
    void *packed;       /* the weight for the forward pass, which packs it itself if this is NULL */
    const void *cell;
    void *activations, *cells; /* from the forward pass for the backward one, or both NULL */
} sequence;

typedef struct {
    const void *output;
    void *gates, *hidden, *cell;
} sequence_gradients;

DECLARE_ENGINE(int64_t, sequence_packed_elements, const sequence *s);
DECLARE_ENGINE(void, sequence_pack, const sequence *s);

DECLARE_ENGINE(thnn_status, sequence_forward, const sequence *s, const void *input,
               const void *hidden, void *output);
DECLARE_ENGINE(thnn_status, sequence_backward, const sequence *s, const sequence_gradients *g);
