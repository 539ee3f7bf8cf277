/* A variable laid out with strides, in a block so tight that the sanitizer sees any step beyond. */
#pragma once

#include "variable.h"

typedef struct placement {
    thnn_tensor view;
    char *block, *original; /* NULL if the view has no memory of its own */
    size_t bytes;
    struct placement *host; /* whose block the view lies in; itself, unless it is aliased */
    bool may_change;        /* whether any view in the block is a result */
    void *resized;
    uint8_t filler; /* of the memory that a resize gives */
} placement;

/* `earlier` is a tensor of the same call that an aliased variable may lie on, or NULL. */
void place(placement *p, variable *v, kind role, placement *earlier, uint8_t filler);
void release(placement *p);

bool is_unchanged(const placement *p);

/* Returns a view's elements in C order, in memory that the caller frees. */
thnn_tensor gather(const thnn_tensor *view);
