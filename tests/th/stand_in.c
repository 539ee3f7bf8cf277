/* As much of a TH as the drop-in libraries and their tests need. */
#include "stand_in.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char last_error[1024];
jmp_buf *on_error;
int threads = 1;

/* Without a place to jump to it returns, which suits a caller that cannot be jumped over. */
void _THError(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    if (on_error)
        longjmp(*on_error, 1);
}

int THGetNumThreads(void) { return threads; }

/* The generator is a counter, and the draws go round in tenths. */
double THRandom_uniform(int *generator, double a, double b)
{
    return a + (b - a) * (++*generator % 10) / 10;
}

tensor *new_tensor(void)
{
    tensor *t = calloc(1, sizeof *t);
    t->size = calloc(32, sizeof(int64_t));
    t->stride = calloc(32, sizeof(int64_t));
    t->storage = calloc(1, sizeof(storage));
    return t;
}

static void resize(tensor *t, int rank, const int64_t *size, size_t item)
{
    int64_t count = 1;
    for (t->rank = 0; t->rank < rank && size[t->rank] > 0; t->rank++)
        count *= t->size[t->rank] = size[t->rank];
    for (int64_t axis = t->rank, step = 1; axis--; step *= t->size[axis])
        t->stride[axis] = step;
    if (t->rank == 0 || t->offset + count <= t->storage->size)
        return;
    if (t->storage->is_fixed) {
        t->rank = 0;
        _THError(__FILE__, __LINE__, "this storage cannot be resized");
        return;
    }
    t->storage->size = t->offset + count;
    t->storage->data = realloc(t->storage->data, t->storage->size * item);
}

static void set(tensor *t, const tensor *source)
{
    memmove(t->size, source->size, source->rank * sizeof(int64_t));
    memmove(t->stride, source->stride, source->rank * sizeof(int64_t));
    t->rank = source->rank;
    t->storage = source->storage;
    t->offset = source->offset;
}

#define DEFINE(Type, type) \
    void TH##Type##Tensor_resizeNd(tensor *t, int rank, int64_t *size, int64_t *stride) \
    { \
        resize(t, rank, size, sizeof(type)); \
    } \
    void TH##Type##Tensor_set(tensor *t, tensor *source) { set(t, source); }
DEFINE(Float, float)
DEFINE(Double, double)
DEFINE(Long, int64_t)
