/* What the parts of the native benchmark share. */
#pragma once

#include <stddef.h>
#include <thnn.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Footprints double from SMALLEST_FOOTPRINT: source and destination together, in bytes. */
enum { SMALLEST_FOOTPRINT = 16 << 10, FOOTPRINTS = 14 };

typedef struct {
    double flops;                 /* per second, in float32 */
    double bandwidth[FOOTPRINTS]; /* bytes read and written per second */
} limits;

limits measure_limits(const char *isa, int threads);
double bandwidth_at(const limits *machine, double footprint);

/* A call of a routine, with its operands made. */
typedef struct {
    const struct kernel *kernel;
    thnn_tensor x, y, weight, bias, mean, spread;
    thnn_tensor other;   /* an output gradient, a target or indices */
    double flops, bytes; /* by the textbook method, and with each array passed over once */
    void *blocks[8];     /* the operands' memory */
    int block_count;
} job;

/* A row of the table. `prepare` makes the operands that `run` takes. */
typedef struct kernel {
    const char *name;
    void (*prepare)(job *);
    thnn_status (*run)(job *);
    int64_t shape[4]; /* of the input; zeros end a shorter one */
    int64_t planes, window, stride, padding;
} kernel;

extern const kernel kernels[];
extern const size_t kernel_count;

/* Memory aligned to a cache line. Exits if there is none. */
void *allocate(size_t bytes);
