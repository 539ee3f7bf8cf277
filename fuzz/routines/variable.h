/* The named values that the routines of one module share, as the fuzzer's bytes describe them. */
#pragma once

#include <stddef.h>

#include "tools/routine_table.h"

/* Larger tensors get no memory, so that a call stays quick. */
enum { MOST_ELEMENTS = 1 << 17, MOST_VARIABLES = 48 };

/* One variable's share of the input. Shares have one size, so that a mutation changes one thing,
 * and zeros are the plainest choice of everything. */
typedef struct {
    uint8_t numbers[6]; /* a setting, or the lengths of the axes */
    uint8_t rank;
    uint8_t order;    /* how the axes are permuted in memory */
    uint8_t steps[2]; /* which axes are reversed, spaced out or broadcast */
    uint8_t style;    /* of the elements */
    uint8_t oddity;
} genes;

typedef enum {
    ORDINARY,
    ABSENT,
    FIXED_SHAPE, /* an output without a resize callback */
    OWN_SHAPE,   /* a gradient that does not take the shape of its variable */
    ALIASED,     /* on the memory of an earlier argument */
    READ_ONLY,
    WRONG_DTYPE,
    ODDITIES,
} oddity;

typedef struct {
    const char *name;
    kind kind;
    genes genes;
    oddity oddity;
    argument setting;
    thnn_tensor dense; /* owns its elements, which are made on demand */
    int64_t bound;     /* if not 0, the elements are whole numbers from 0 to below it */
} variable;

typedef struct {
    const uint8_t *bytes;
    size_t bytes_left;
    thnn_dtype dtype;
    int count;
    variable variables[MOST_VARIABLES];
} scope;

/* Takes the next bytes of the input, or zeros once it has run out. */
void take_bytes(scope *s, void *into, size_t count);

/* Finds a variable, or returns NULL. */
variable *find_variable(scope *s, const char *name, size_t length);

/* Finds a parameter's variable, or makes it from the next bytes. */
variable *variable_for(scope *s, const parameter *p);

void reshape(variable *v, int rank, const int64_t *size);
void drop_elements(variable *v);
void make_elements(variable *v);

/* The number of elements, or -1 if the shape is malformed or has over MOST_ELEMENTS. */
int64_t element_count(const thnn_tensor *t);

static inline size_t element_bytes(const thnn_tensor *t)
{
    return t->dtype == THNN_FLOAT32 ? 4 : 8;
}
