/* One call of a routine, from its checks to its results.
 *
 *     CALL(c);
 *     READS(input, ANY_STRIDES);
 *     ...checks, which may look at the shapes of the operands named so far...
 *     WRITES(output, SHAPE(n, m), DENSE);
 *     TRY(call_start(c));
 *     return call_finish(c, DISPATCH(engine, c->dtype)(input, output));
 *
 * Naming an operand checks it, and points the variable at the call's own copy of the view.
 * call_start resizes outputs, and redirects those copies to temporary memory where operands
 * overlap or an engine needs them dense. Until then no data pointer or stride is final, and
 * nothing of the caller's has changed. */
#pragma once

#include "core/error.h"
#include "core/view.h"

enum {
    ANY_STRIDES = 0,
    DENSE = 1,    /* the engine needs it C-contiguous */
    OPTIONAL = 2, /* may be NULL, and then stays NULL */
    INDICES = 4,  /* int64 rather than floating */
    /* Two operands with this flag may be the very same elements: the engine reads each position
     * before it writes there. */
    ELEMENTWISE = 8,
    /* Instead of DENSE, for an engine that also takes channels last. See call_choose_order. */
    IMAGES = 16,
};

typedef enum { ROLE_READ, ROLE_UPDATE, ROLE_WRITE } role;

typedef struct {
    thnn_tensor view; /* first, so that a pointer to it is a pointer to the operand */
    const thnn_tensor *given;
    const char *name;
    unsigned flags;
    role role;
    bool resized, staged;
    void *temporary;
} operand;

enum { MAX_OPERANDS = 12 };

typedef struct {
    const char *routine;
    thnn_dtype dtype;          /* of all floating operands */
    const char *dtype_operand; /* the first of them */
    int count;
    int channel_axis; /* that IMAGES have last, or -1 for C order */
    bool has_temporaries;
    operand operands[MAX_OPERANDS];
} call;

static inline void call_open(call *c, const char *routine)
{
    c->routine = routine;
    c->dtype_operand = NULL;
    c->count = 0;
    c->channel_axis = -1;
    c->has_temporaries = false;
}

void call_close(call *c);

/* Opens a call in the name of the enclosing function, and closes it on any return. */
#define CALL(c) \
    call call_ __attribute__((cleanup(call_close))); \
    call *const c = &call_; \
    call_open(c, __func__)

thnn_status call_reads(call *c, const char *name, thnn_in *tensor, unsigned flags) MUST_USE;
thnn_status call_updates(call *c, const char *name, thnn_inout *tensor, unsigned flags) MUST_USE;
thnn_status call_writes(call *c, const char *name, thnn_out *tensor, int rank, const int64_t *size,
                        unsigned flags) MUST_USE;

/* `like` points to a shape, or to a tensor whose shape the output takes. */
#define READS(tensor, flags) TRY(call_reads(c, #tensor, &tensor, flags))
#define UPDATES(tensor, flags) TRY(call_updates(c, #tensor, &tensor, flags))
#define WRITES(tensor, like, flags) \
    TRY(call_writes(c, #tensor, &tensor, (like)->rank, (like)->size, flags))

/* The name of a tensor that has been named to a call. */
static inline const char *name_of(thnn_in t) { return ((const operand *)t)->name; }

/* Adds the flag DENSE, for an operand whose shape or strides turn out to call for it. */
static inline void call_needs_dense(thnn_in t) { ((operand *)t)->flags |= DENSE; }

/* The same for the flag IMAGES. */
static inline void call_needs_arranging(thnn_in t) { ((operand *)t)->flags |= IMAGES; }

/* Once all IMAGES are named, settles whether they are to be dense in C order or with this axis
 * last, whichever takes less copying. Returns the elements of a pixel: 1, or the length of that
 * axis. */
int64_t call_choose_order(call *c, int channel_axis);

/* Makes an input dense at once, for a check of its values. */
thnn_status call_pack(call *c, thnn_in input) MUST_USE;

/* While a thread rehearses, its routines check their arguments and resize their outputs, and then
 * return REHEARSED from here. */
thnn_status call_start(call *c) MUST_USE;

extern _Thread_local bool rehearsing;
#define REHEARSED ((thnn_status)(THNN_MEMORY_ERROR + 1))

/* Takes the engine's status, which is THNN_OK or a bare THNN_MEMORY_ERROR. */
thnn_status call_finish(call *c, thnn_status status) MUST_USE;

#define FAIL(kind, ...) report(c->routine, THNN_##kind##_ERROR, __VA_ARGS__)
