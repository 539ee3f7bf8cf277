/* Every routine as data, for the bindings and the fuzzer. routine_table.py writes the table. */
#pragma once

#include <thnn.h>

#include "src_c/routines/steps.h"

enum { MAX_PARAMETERS = 32 };

/* An argument's C type. The tensors come first. */
typedef enum {
    KIND_IN,
    KIND_OUT,
    KIND_INOUT,
    KIND_INPLACE,
    KIND_UNUSED,
    KIND_GENERATOR,
    KIND_PER_AXIS,
    KIND_INTEGER,
    KIND_NUMBER,
    KIND_FLAG,
} kind;

static inline bool is_tensor(kind k) { return k < KIND_UNUSED; }

typedef union {
    thnn_tensor *tensor;
    thnn_generator *generator;
    thnn_per_axis per_axis;
    int64_t integer;
    double number;
    bool flag;
} argument;

typedef struct {
    const char *name, *keyword; /* in C, and in Python */
    kind kind;
    bool optional, holds_indices;
} parameter;

typedef struct {
    const char *name, *module;
    thnn_status (*call)(const argument *arguments);
    int count;
    parameter parameters[MAX_PARAMETERS];
} routine;

/* In the order of the headers, so the routines of a module are adjacent. */
extern const routine routines[];
extern const int routine_count;
