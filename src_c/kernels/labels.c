#include "kernels/labels.h"

#include "simd/simd.h"

enum { MAX_CHUNKS = 256, CHUNK_CYCLES = 4096 };

typedef struct {
    tally_task *run;
    const void *context;
    int64_t items, chunk;
    tally *sums;
} tally_job;

static void chunk_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const tally_job *job = context;
    for (int64_t i = begin; i < end; i++)
        job->sums[i] =
            job->run(job->context, i * job->chunk, min64((i + 1) * job->chunk, job->items));
}

tally KERNEL(parallel_tally)(int64_t items, double cycles_each, tally_task *run,
                             const void *context)
{
    tally sums[MAX_CHUNKS], total = {0};
    const int64_t chunk =
        max64(ceil_div(items, MAX_CHUNKS), 1 + (int64_t)(CHUNK_CYCLES / cycles_each));
    const int64_t chunks = ceil_div(items, chunk);
    parallel_for_to_the_end(chunks, cycles_each * (double)chunk, chunk_task,
                            &(tally_job){run, context, items, chunk, sums});
    for (int64_t i = 0; i < chunks; i++) {
        total.loss += sums[i].loss;
        total.weight += sums[i].weight;
    }
    return total;
}

typedef struct {
    const int64_t *labels;
    int64_t classes, exempt;
} stray_job;

static tally stray_task(const void *context, int64_t begin, int64_t end)
{
    const stray_job *job = context;
    int64_t strays = 0;
    for (int64_t i = begin; i < end; i++)
        strays += is_stray(job->labels[i], job->classes, job->exempt);
    return (tally){.weight = (double)strays};
}

int64_t KERNEL(count_strays)(const int64_t *labels, int64_t n, int64_t classes, int64_t exempt)
{
    const stray_job job = {labels, classes, exempt};
    return (int64_t)KERNEL(parallel_tally)(n, 24.0 / VECTOR_BYTES, stray_task, &job).weight;
}
