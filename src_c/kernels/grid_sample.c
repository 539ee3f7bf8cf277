/* Points lie in the vector lanes. A block of them is located once, and then serves each channel. */
#include "kernels/grid_sample.h"

#include "core/parallel.h"
#include "core/partition.h"
#include "simd/simd.h"

enum { MAX_CORNERS = 8, BLOCK_POINTS = 128, BLOCK_CELLS = BLOCK_POINTS / LANES };
enum { CYCLES_PER_CORNER = 2 };

/* The pixels around a vector of points. Bit `axis` of a corner's number selects the far side. */
typedef struct {
    vec fraction[3];
    mask inside[MAX_CORNERS];
    ivec offset[MAX_CORNERS]; /* within the plane, even for a corner that is outside */
} cell;

typedef struct {
    grid_sampling s;
    int64_t plane, blocks; /* the elements of an input plane, and the blocks of a sample */
    const real *grad_output;
    real *result;
} job;

typedef double wide_vec __attribute__((vector_size(LANES * sizeof(double))));

INLINE ivec iselect(mask m, ivec a, ivec b) { return (ivec)vselect(m, (vec)a, (vec)b); }

INLINE ivec clamp_pixel(ivec pixel, lane_int last)
{
    const ivec raised = iselect(ilt(pixel, isplat(0)), isplat(0), pixel);
    return iselect(ilt(isplat(last), raised), isplat(last), raised);
}

/* The pixel at or below each coordinate. In float64, so that both dtypes choose the same one. */
INLINE ivec locate_on_axis(vec given, lane_int last, vec *fraction)
{
    /* At either limit both corners are outside. NaN goes to the lower one. */
    const vec bounded = vmin(vmax(given, vsplat(-5)), vsplat(3));
    const wide_vec x = (__builtin_convertvector(bounded, wide_vec) + 1) * ((double)last / 2);
    const wide_vec nearest = x + 0x1.8p52 - 0x1.8p52;
    const vec past = __builtin_convertvector(x - nearest, vec);
    const mask rounded_up = vlt(past, vzero());
    *fraction = vselect(visnan(given), given, vselect(rounded_up, past + 1, past));
    return __builtin_convertvector(nearest, ivec) - iselect(rounded_up, isplat(1), isplat(0));
}

/* One coordinate of each of `count` points. */
INLINE vec load_coordinate(const real *grid, int64_t count, int axis, int rank)
{
    if (rank == 2) {
        const vec a = vload_upto(grid, 2 * count);
        const vec b = vload_upto(grid + LANES, max64(2 * count - LANES, 0));
        return axis == 0 ? veven(a, b) : vodd(a, b);
    }
    real values[LANES] = {0};
    for (int64_t lane = 0; lane < min64(count, LANES); lane++)
        values[lane] = grid[lane * rank + axis];
    return vload(values);
}

INLINE void locate_cell(const grid_sampling *s, const real *grid, int64_t count, cell *c, int rank)
{
    const mask anywhere = mask_first(s->border ? LANES : 0);
    c->inside[0] = mask_below(count);
    c->offset[0] = isplat(0);
    lane_int stride = 1;
    UNROLL
    for (int axis = 0; axis < rank; axis++) {
        const lane_int last = (lane_int)s->size[axis] - 1;
        const ivec pixel =
            locate_on_axis(load_coordinate(grid, count, axis, rank), last, &c->fraction[axis]);
        const mask has_near = anywhere | (ilt(isplat(-1), pixel) & ilt(pixel, isplat(last + 1)));
        const mask has_far = anywhere | (ilt(isplat(-2), pixel) & ilt(pixel, isplat(last)));
        const ivec near = clamp_pixel(pixel, last) * stride;
        const ivec far = clamp_pixel(pixel + 1, last) * stride;
        const int side = 1 << axis;
        UNROLL
        for (int k = 0; k < side; k++) {
            c->inside[k + side] = c->inside[k] & has_far;
            c->inside[k] &= has_near;
            c->offset[k + side] = c->offset[k] + far;
            c->offset[k] += near;
        }
        stride *= last + 1;
    }
}

/* Fills the cells of a block, and returns its points. */
INLINE range locate_block(const job *j, int64_t sample, int64_t block, cell *cells, int rank)
{
    const int64_t first = block * BLOCK_POINTS, count = min64(BLOCK_POINTS, j->s.points - first);
    const real *grid = (const real *)j->s.grid + (sample * j->s.points + first) * rank;
    for (int64_t i = 0; i < count; i += LANES)
        locate_cell(&j->s, grid + i * rank, count - i, &cells[i / LANES], rank);
    return (range){first, count};
}

INLINE void gather_corners(const cell *c, const real *plane, vec *values, int rank)
{
    UNROLL
    for (int k = 0; k < 1 << rank; k++) {
        vec value = vzero();
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            value[lane] = plane[c->offset[k][lane]];
        values[k] = vkeep(c->inside[k], value);
    }
}

/* The value between the corners, or its slope along `slope_axis` if that is not -1. */
INLINE vec interpolate(const cell *c, const vec *corners, int slope_axis, int rank)
{
    vec v[MAX_CORNERS];
    memcpy(v, corners, sizeof(vec) << rank);
    UNROLL
    for (int axis = rank - 1; axis >= 0; axis--) {
        const vec f = c->fraction[axis];
        UNROLL
        for (int k = 0; k < 1 << axis; k++) {
            const vec far = v[k + (1 << axis)];
            v[k] = axis == slope_axis ? far - v[k] : vfma(f, far, (1 - f) * v[k]);
        }
    }
    return v[0];
}

/* An item is one channel of a block. */
INLINE void sample_blocks(const job *j, int64_t begin, int64_t end, int rank)
{
    cell cells[BLOCK_CELLS];
    while (begin < end) {
        int64_t sample = begin;
        int64_t channel = next_digit(&sample, j->s.channels);
        const int64_t block = next_digit(&sample, j->blocks);
        const range points = locate_block(j, sample, block, cells, rank);
        for (; channel < j->s.channels && begin < end; channel++, begin++) {
            const int64_t plane = sample * j->s.channels + channel;
            real *output = j->result + plane * j->s.points + points.first;
            for (int64_t i = 0; i < points.count; i += LANES) {
                const cell *c = &cells[i / LANES];
                vec corners[MAX_CORNERS];
                gather_corners(c, (const real *)j->s.input + plane * j->plane, corners, rank);
                vstore_upto(output + i, interpolate(c, corners, -1, rank), points.count - i);
            }
        }
    }
}

/* The grid's gradient. An item is a block, which sums over the channels. */
INLINE void sum_slopes(const job *j, int64_t begin, int64_t end, int rank)
{
    cell cells[BLOCK_CELLS];
    for (int64_t item = begin; item < end; item++) {
        const int64_t sample = item / j->blocks;
        const range points = locate_block(j, sample, item % j->blocks, cells, rank);
        real sums[3][BLOCK_POINTS] = {0};
        for (int64_t channel = 0; channel < j->s.channels; channel++) {
            const int64_t plane = sample * j->s.channels + channel;
            const real *grad = j->grad_output + plane * j->s.points + points.first;
            for (int64_t i = 0; i < points.count; i += LANES) {
                const cell *c = &cells[i / LANES];
                const vec dy = vload_upto(grad + i, points.count - i);
                vec corners[MAX_CORNERS];
                gather_corners(c, (const real *)j->s.input + plane * j->plane, corners, rank);
                UNROLL
                for (int axis = 0; axis < rank; axis++)
                    vstore(sums[axis] + i,
                           vfma(dy, interpolate(c, corners, axis, rank), vload(sums[axis] + i)));
            }
        }
        real *grad_grid = j->result + (sample * j->s.points + points.first) * rank;
        for (int64_t i = 0; i < points.count; i++)
            for (int axis = 0; axis < rank; axis++)
                grad_grid[i * rank + axis] = sums[axis][i] * ((real)(j->s.size[axis] - 1) / 2);
    }
}

INLINE void scatter_corners(const cell *c, vec dy, real *plane, int rank)
{
    vec parts[MAX_CORNERS];
    parts[0] = dy;
    UNROLL
    for (int axis = 0; axis < rank; axis++)
        for (int k = 0; k < 1 << axis; k++) {
            parts[k + (1 << axis)] = parts[k] * c->fraction[axis];
            parts[k] *= 1 - c->fraction[axis];
        }
    UNROLL
    for (int k = 0; k < 1 << rank; k++) {
        real part[LANES];
        vstore(part, vkeep(c->inside[k], parts[k]));
        for (int lane = 0; lane < LANES; lane++)
            plane[c->offset[k][lane]] += part[lane];
    }
}

/* The input's gradient. Any point may touch any pixel, so an item is a whole plane. */
INLINE void scatter_planes(const job *j, int64_t begin, int64_t end, int rank)
{
    cell cells[BLOCK_CELLS];
    while (begin < end) {
        const int64_t sample = begin / j->s.channels;
        const int64_t stop = min64(end, (sample + 1) * j->s.channels);
        memset(j->result + begin * j->plane, 0, (size_t)((stop - begin) * j->plane) * sizeof(real));
        for (int64_t block = 0; block < j->blocks; block++) {
            const range points = locate_block(j, sample, block, cells, rank);
            for (int64_t plane = begin; plane < stop; plane++) {
                const real *grad = j->grad_output + plane * j->s.points + points.first;
                for (int64_t i = 0; i < points.count; i += LANES)
                    scatter_corners(&cells[i / LANES], vload_upto(grad + i, points.count - i),
                                    j->result + plane * j->plane, rank);
            }
        }
        begin = stop;
    }
}

/* A task in which the rank is a constant. */
#define RANKED_TASK(body) \
    static void body##_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch) \
    { \
        const job *j = context; \
        j->s.rank == 2 ? body(j, begin, end, 2) : body(j, begin, end, 3); \
    }

RANKED_TASK(sample_blocks)
RANKED_TASK(sum_slopes)
RANKED_TASK(scatter_planes)

static job plan_job(const grid_sampling *s, const void *grad_output, void *result)
{
    return (job){*s, s->size[0] * s->size[1] * s->size[2], ceil_div(s->points, BLOCK_POINTS),
                 grad_output, result};
}

/* For one channel of a block. */
static double block_cycles(const grid_sampling *s)
{
    return (double)(min64(s->points, BLOCK_POINTS) * (CYCLES_PER_CORNER << s->rank));
}

void KERNEL(grid_sample)(const grid_sampling *s, void *output)
{
    const job j = plan_job(s, NULL, output);
    parallel_for(s->batch * j.blocks * s->channels, block_cycles(s), sample_blocks_task, &j);
}

void KERNEL(grid_sample_backward)(const grid_sampling *s, const void *grad_output, void *grad_input,
                                  void *grad_grid)
{
    job j = plan_job(s, grad_output, grad_grid);
    parallel_for(s->batch * j.blocks, block_cycles(s) * (double)s->channels, sum_slopes_task, &j);
    j.result = grad_input;
    parallel_for(s->batch * s->channels,
                 block_cycles(s) * (double)j.blocks + (double)j.plane / LANES, scatter_planes_task,
                 &j);
}
