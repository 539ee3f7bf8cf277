/* Each step multiplies the gradient of the next step's gates by the transposed weight, a block of
 * units at a time, and passes the block back through the cell while it is in L1. */
#include "core/parallel.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"
#include "kernels/sequence.h"
#include "simd/vmath.h"

enum { ROWS = 8 * TILE_ROWS, BLOCK_UNITS = WIDE_PANELS * TILE_COLUMNS };

typedef struct {
    sequence s;
    sequence_gradients g;
    int64_t time, width; /* of all the gates. The time -1 is that of the initial states */
    real *panels;
} step;

static void pack_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const step *at = context;
    for (int64_t block = begin; block < end; block++) {
        const range units = part_of(at->s.units, BLOCK_UNITS, block);
        const int64_t first = units.first * at->width;
        KERNEL(pack_panels)(at->panels + first, (const real *)at->s.weight + first, 1, at->width,
                            at->width, units.count);
    }
}

/* `later` is what the later steps add to the gradient of `left` units of one sample's output. */
INLINE void undo_cell(const step *at, vec later, int64_t sample, int64_t unit, int64_t left)
{
    const sequence *s = &at->s;
    const int64_t H = s->units, row = sample * s->steps + at->time;
    const real *gates = (const real *)s->activations + row * at->width + unit;
    real *results = (real *)at->g.gates + row * at->width + unit;
    const vec dh = later + vload_upto((const real *)at->g.output + row * H + unit, left);
    const vec g = vload_upto(gates + at->width - H, left);
    if (s->gates == 1) {
        vstore_upto(results, dh * (1 - g * g), left);
        return;
    }
    const vec i = vload_upto(gates, left), f = vload_upto(gates + H, left);
    const vec o = vload_upto(gates + 2 * H, left);
    const real *cell = (const real *)s->cells + row * H + unit;
    const vec before = at->time  ? vload_upto(cell - H, left)
                       : s->cell ? vload_upto((const real *)s->cell + sample * H + unit, left)
                                 : vzero();
    real *carried = (real *)at->g.cell + sample * H + unit;
    const vec shown = vtanh(vload_upto(cell, left));
    const vec dc = vfma(dh * o, 1 - shown * shown, vload_upto(carried, left));
    vstore_upto(results, dc * g * i * (1 - i), left);
    vstore_upto(results + H, dc * before * f * (1 - f), left);
    vstore_upto(results + 2 * H, dh * shown * o * (1 - o), left);
    vstore_upto(results + 3 * H, dc * i * (1 - g * g), left);
    vstore_upto(carried, dc * f, left);
}

/* An item is a block. Every other step takes them backwards, and finds the first still in L2. */
static void step_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const step *at = context;
    const sequence *s = &at->s;
    const int64_t direction = at->time % 2 ? -1 : 1;
    _Alignas(CACHE_LINE) real sums[ROWS][BLOCK_UNITS] = {0};
    block_product p = {
        .depth = at->time + 1 < s->steps ? at->width : 0,
        .a_row = s->steps * at->width,
        .a_step = 1,
        .b_step = TILE_COLUMNS,
        .b_panel = at->width * TILE_COLUMNS,
        .c = sums[0],
        .c_row = BLOCK_UNITS,
        .alpha = 1,
    };
    for (int64_t turn = 0; turn < end - begin; turn++) {
        const int64_t block = direction > 0 ? begin + turn : end - 1 - turn;
        const range units = part_of(s->units, BLOCK_UNITS, block);
        p.columns = units.count;
        p.b = at->panels + units.first * at->width;
        for (int64_t first = 0; first < s->samples; first += ROWS) {
            p.rows = min64(ROWS, s->samples - first);
            p.a = (const real *)at->g.gates + first * p.a_row + (at->time + 1) * at->width;
            if (s->samples > 2 * TILE_ROWS)
                fetch_beyond_b(&p, direction * BLOCK_UNITS * at->width, p.b_panel, first,
                               s->samples);
            KERNEL(multiply_block)(&p);
            for (int64_t row = 0; row < p.rows; row++)
                for (int64_t i = 0; i < units.count; i += LANES) {
                    const int64_t sample = first + row, unit = units.first + i;
                    if (at->time >= 0)
                        undo_cell(at, vload(sums[row] + i), sample, unit, units.count - i);
                    else
                        vstore_upto((real *)at->g.hidden + sample * s->units + unit,
                                    vload(sums[row] + i), units.count - i);
                }
        }
    }
}

thnn_status KERNEL(sequence_backward)(const sequence *s, const sequence_gradients *g)
{
    SCRATCH_SCOPE;
    step at = {*s, *g, s->steps - 1, s->gates * s->units, NULL};
    const int64_t blocks = ceil_div(s->units, BLOCK_UNITS), elements = BLOCK_UNITS * at.width;
    TAKE_SCRATCH(at.panels, capped_product(blocks, elements));
    parallel_for(blocks, (double)elements, pack_task, &at);
    memset(g->cell, 0, (size_t)(s->samples * s->units) * sizeof(real));
    const double cycles = product_cycles((double)(s->samples + 3) * (double)elements);
    for (; at.time >= -1 && !interrupted(); at.time--)
        parallel_for(blocks, cycles, step_task, &at);
    return THNN_OK;
}
