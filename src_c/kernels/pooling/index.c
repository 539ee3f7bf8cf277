/* Checks the indices of maxima, and moves values along them. The loops are left for the compiler
 * to vectorise, since an index is not as wide as a lane. */
#include "core/parallel.h"
#include "core/partition.h"
#include "kernels/pooling/pool.h"
#include "simd/simd.h"

/* So few elements stay in L1 from one loop to the next. */
enum { CLEARED_AT_A_TIME = 2048, TAPS_AT_A_TIME = 256 };

/* The lowest and the highest valid tap of each axis, packed as indices are. */
typedef struct {
    uint32_t *low, *high;
} tap_bounds;

typedef struct {
    const int64_t *indices;
    int64_t windows; /* in a plane, once for each of its channels */
    uint64_t last;   /* the highest index, unless there are bounds for each window */
    tap_bounds bounds;
    int64_t *found;
} check_job;

/* A window that misses the input gets bounds that nothing satisfies. */
static void bound_taps(const pool_plan *p, int axis, int64_t window, uint32_t *low, uint32_t *high)
{
    const tap_range r = sliding_taps(&p->axis[axis], window);
    *low = (uint32_t)(r.begin < r.end ? r.begin : 1) << 8 * axis;
    *high = (uint32_t)(r.begin < r.end ? r.end - 1 : 0) << 8 * axis;
}

static void list_bounds(const pool_plan *p, uint32_t *restrict low, uint32_t *restrict high)
{
    const int64_t columns = p->axis[2].out;
    for (int64_t w = 0; w < columns; w++)
        bound_taps(p, 2, w, &low[w], &high[w]);
    /* Backwards, because the first row holds the columns' own bounds until its turn. */
    for (int64_t t = p->axis[0].out - 1; t >= 0; t--)
        for (int64_t h = p->axis[1].out - 1; h >= 0; h--) {
            uint32_t low_t, high_t, low_h, high_h;
            bound_taps(p, 0, t, &low_t, &high_t);
            bound_taps(p, 1, h, &low_h, &high_h);
            const int64_t row = (t * p->axis[1].out + h) * columns;
            for (int64_t w = 0; w < columns; w++) {
                low[row + w] = low[w] | low_t | low_h;
                high[row + w] = high[w] | high_t | high_h;
            }
        }
}

/* Backwards, as it works in place. */
static void repeat_each(uint32_t *values, int64_t count, int64_t times)
{
    for (int64_t i = count - 1; times > 1 && i >= 0; i--) {
        const uint32_t value = values[i];
        for (int64_t k = 0; k < times; k++)
            values[i * times + k] = value;
    }
}

/* The bits that borrow in a - b. */
INLINE uint32_t borrows(uint32_t a, uint32_t b) { return (a - b) ^ a ^ b; }

/* Whether any of n indices is bad. With bounds, they must lie in one plane. */
static bool any_bad(const check_job *job, int64_t first, int64_t n)
{
    const uint64_t *index = (const uint64_t *)job->indices + first;
    uint64_t faults = 0;
    if (!job->bounds.low) {
        for (int64_t i = 0; i < n; i++)
            faults |= index[i] | (job->last - index[i]);
        return faults >> 63;
    }
    const uint32_t *low = job->bounds.low + first % job->windows;
    const uint32_t *high = job->bounds.high + first % job->windows;
    /* A byte that is out of its bounds borrows from the next. */
    uint32_t borrowed = 0;
    for (int64_t i = 0; i < n; i++) {
        faults |= index[i];
        borrowed |= borrows((uint32_t)index[i], low[i]) | borrows(high[i], (uint32_t)index[i]);
    }
    return faults >> 24 || borrowed & 0x01010100;
}

static void check_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const check_job *job = context;
    for (int64_t n; begin < end; begin += n) {
        n = job->bounds.low ? min64(end - begin, job->windows - begin % job->windows) : end - begin;
        if (any_bad(job, begin, n))
            __atomic_store_n(job->found, 0, __ATOMIC_RELAXED);
    }
}

thnn_status KERNEL(pool_find_bad_index)(const pool_plan *p, const int64_t *indices, int64_t *found)
{
    *found = -1;
    if (p->planes == 0)
        return THNN_OK;
    SCRATCH_SCOPE;
    check_job job = {.indices = indices, .windows = pool_plane_out(p) * p->inner, .found = found};
    job.last = (uint64_t)(p->format == INDEX_ROW ? p->axis[1].kernel : pool_plane_in(p)) - 1;
    if (p->format == INDEX_PACKED) {
        TAKE_SCRATCH(job.bounds.low, job.windows);
        TAKE_SCRATCH(job.bounds.high, job.windows);
        list_bounds(p, job.bounds.low, job.bounds.high);
        repeat_each(job.bounds.low, pool_plane_out(p), p->inner);
        repeat_each(job.bounds.high, pool_plane_out(p), p->inner);
    }
    const int64_t count = p->planes * job.windows;
    parallel_for_to_the_end(count, 0.5, check_task, &job);
    while (*found >= 0 && *found < count - 1 && !any_bad(&job, *found, 1))
        ++*found;
    return THNN_OK;
}

typedef struct {
    index_move move;
    const int64_t *indices;
    const real *from;
    real *to;
    int64_t windows, size; /* in a plane */
    int64_t inner, blocks; /* channels in a pixel, and into how many parts they are cut */
    /* For indices that are taps: where tap 0 of each window lies, and what each byte is worth.
     * These wrap around, which is harmless since every sum is a position in the plane. */
    const uint32_t *origins;
    uint32_t byte_steps[3];
} move_job;

static void list_origins(const pool_plan *p, uint32_t *origins)
{
    const pool_axis *a = p->axis;
    const uint32_t stride = a[2].stride, pad = a[2].pad, columns = a[2].out;
    for (int64_t t = 0; t < a[0].out; t++)
        for (int64_t h = 0; h < a[1].out; h++, origins += columns) {
            const uint32_t depth = t * a[0].stride - a[0].pad, row = h * a[1].stride - a[1].pad;
            const uint32_t first = (depth * (uint32_t)a[1].in + row) * (uint32_t)a[2].in - pad;
            for (uint32_t w = 0; w < columns; w++)
                origins[w] = first + w * stride;
        }
}

INLINE uint32_t locate_tap(const move_job *job, int64_t window, int64_t index)
{
    const uint32_t *step = job->byte_steps, taps = (uint32_t)index;
    return job->origins[window] + (taps & 255) * step[0] + (taps >> 8 & 255) * step[1] +
           (taps >> 16) * step[2];
}

static void locate_taps(const move_job *job, const int64_t *indices, int64_t first, int64_t n,
                        uint32_t *restrict positions)
{
    for (int64_t i = 0; i < n; i++)
        positions[i] = locate_tap(job, first + i, indices[first + i]);
}

INLINE void move_one(index_move move, const real *from, real *to, int64_t i, int64_t position)
{
    if (move == MOVE_ADD)
        to[position] += from[i];
    else if (move == MOVE_ASSIGN)
        to[position] = from[i];
    else
        to[i] = from[position];
}

/* Windows `first` to `first + n - 1` of a plane, at `flat` positions or else `located` ones. */
INLINE void move_run(index_move move, const move_job *job, int64_t plane, int64_t first, int64_t n,
                     const int64_t *flat, const uint32_t *located)
{
    enum { GROUP = 8 };
    const int64_t pooled = plane * job->windows + first, whole = plane * job->size;
    const real *from = job->from + (move == MOVE_GATHER ? whole : pooled);
    real *to = job->to + (move == MOVE_GATHER ? pooled : whole);
    int64_t i = 0;
    for (; i + GROUP <= n; i += GROUP) {
        UNROLL
        for (int j = 0; j < GROUP; j++)
            move_one(move, from, to, i + j, located ? located[i + j] : flat[i + j]);
    }
    for (; i < n; i++)
        move_one(move, from, to, i, located ? located[i] : flat[i]);
}

/* An item is a block of a sample's channels. */
INLINE void move_pixels(index_move move, const move_job *job, int64_t item)
{
    const int64_t inner = job->inner;
    const range channels =
        share(inner, CACHE_LINE / sizeof(real), job->blocks, next_digit(&item, job->blocks));
    const int64_t pooled = item * job->windows * inner + channels.first,
                  whole = item * job->size * inner + channels.first;
    const real *from = job->from + (move == MOVE_GATHER ? whole : pooled);
    real *to = job->to + (move == MOVE_GATHER ? pooled : whole);
    const int64_t together = job->blocks == 1 ? job->size : 1;
    for (int64_t i = 0; move != MOVE_GATHER && i < job->size; i += together)
        memset(to + i * inner, 0, (size_t)(together * channels.count) * sizeof(real));
    for (int64_t window = 0; window < job->windows; window++) {
        const int64_t *indices = job->indices + pooled + window * inner;
        for (int64_t c = 0; c < channels.count; c++) {
            const int64_t position =
                job->origins ? locate_tap(job, window, indices[c]) : indices[c];
            move_one(move, from, to, window * inner + c, position * inner + c);
        }
    }
}

INLINE void move_planes(index_move move, const move_job *job, int64_t begin, int64_t end)
{
    if (job->inner > 1) {
        for (int64_t item = begin; item < end; item++)
            move_pixels(move, job, item);
        return;
    }
    if (move != MOVE_GATHER)
        memset(job->to + begin * job->size, 0, (end - begin) * job->size * sizeof(real));
    if (!job->origins) {
        for (int64_t plane = begin; plane < end; plane++)
            move_run(move, job, plane, 0, job->windows, job->indices + plane * job->windows, NULL);
        return;
    }
    uint32_t positions[TAPS_AT_A_TIME];
    for (int64_t plane = begin; plane < end; plane++)
        for (int64_t first = 0, n; first < job->windows; first += n) {
            n = min64(TAPS_AT_A_TIME, job->windows - first);
            locate_taps(job, job->indices + plane * job->windows, first, n, positions);
            move_run(move, job, plane, first, n, NULL, positions);
        }
}

static void move_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const move_job job = *(const move_job *)context;
    const int64_t planes = ceil_div(CLEARED_AT_A_TIME, job.size);
    for (; begin < end; begin += planes) {
        const int64_t stop = min64(begin + planes, end);
        if (job.move == MOVE_ADD)
            move_planes(MOVE_ADD, &job, begin, stop);
        else if (job.move == MOVE_ASSIGN)
            move_planes(MOVE_ASSIGN, &job, begin, stop);
        else
            move_planes(MOVE_GATHER, &job, begin, stop);
    }
}

thnn_status KERNEL(pool_move)(const pool_plan *p, index_move move, const int64_t *indices,
                              const void *from, void *to)
{
    if (p->planes == 0)
        return THNN_OK;
    SCRATCH_SCOPE;
    move_job job = {move,
                    indices,
                    from,
                    to,
                    .windows = pool_plane_out(p),
                    .size = pool_plane_in(p),
                    .inner = p->inner};
    if (p->format != INDEX_FLAT) {
        uint32_t *origins;
        TAKE_SCRATCH(origins, job.windows);
        list_origins(p, origins);
        job.origins = origins;
        int64_t pitch = 1;
        for (int axis = 2; axis >= 0; pitch *= p->axis[axis--].in)
            job.byte_steps[axis] =
                p->format == INDEX_ROW ? p->axis[2].in << 8 * axis : p->axis[axis].dilation * pitch;
    }
    /* An index may name any place in its plane, so a plane is never shared between workers. */
    const double cycles = (double)p->inner * (2 * (double)job.windows + (double)job.size / 8);
    job.blocks = min64(parts_to_balance(p->planes, workers_for(cycles * (double)p->planes)),
                       ceil_div(p->inner, CACHE_LINE / sizeof(real)));
    parallel_for(p->planes * job.blocks, cycles / (double)job.blocks, move_task, &job);
    return THNN_OK;
}
