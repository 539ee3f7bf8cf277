#pragma once

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *data;
    ptrdiff_t size;
    int is_fixed;
} storage;

typedef struct {
    int64_t *size, *stride;
    int rank;
    storage *storage;
    ptrdiff_t offset;
} tensor;

extern char last_error[1024];
extern jmp_buf *on_error;

tensor *new_tensor(void);
void THFloatTensor_resizeNd(tensor *t, int rank, int64_t *size, int64_t *stride);
void THLongTensor_resizeNd(tensor *t, int rank, int64_t *size, int64_t *stride);
