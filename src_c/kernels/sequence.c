/* Units are taken in blocks of one panel. A block's gates are multiplied out together, and pass
 * through the cell while they are in L1. */
#include "kernels/sequence.h"

#include "core/parallel.h"
#include "kernels/gemm/block.h"
#include "kernels/gemm/pack.h"
#include "simd/vmath.h"

enum { ROWS = 8 * TILE_ROWS }; /* samples at a time */

static int64_t block_count(const sequence *s) { return ceil_div(s->units, TILE_COLUMNS); }
static int64_t panel_elements(const sequence *s) { return s->units * TILE_COLUMNS; }

int64_t KERNEL(sequence_packed_elements)(const sequence *s)
{
    return capped_product(block_count(s) * s->gates, panel_elements(s));
}

/* [block][gate][panel] */
static void pack_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const sequence *s = context;
    for (int64_t panel = begin; panel < end; panel++) {
        const range units = part_of(s->units, TILE_COLUMNS, panel / s->gates);
        real *to = (real *)s->packed + panel * panel_elements(s);
        if (units.count < TILE_COLUMNS)
            memset(to, 0, (size_t)panel_elements(s) * sizeof(real));
        KERNEL(pack_panels)(to, (const real *)s->weight + panel % s->gates * s->units + units.first,
                            s->gates * s->units, 1, s->units, units.count);
    }
}

void KERNEL(sequence_pack)(const sequence *s)
{
    parallel_for(block_count(s) * s->gates, (double)panel_elements(s), pack_task, s);
}

typedef struct {
    sequence s;
    const real *input, *hidden;
    real *output;
    int64_t time;
    real *cells; /* [block][sample][unit], so that workers share no cache line */
} step;

/* `sums` has the products of one sample and block. */
static void apply_cell(const step *at, const real *sums, int64_t sample, int64_t block)
{
    const sequence *s = &at->s;
    const range units = part_of(s->units, TILE_COLUMNS, block);
    const int64_t row = sample * s->steps + at->time;
    real *cells = at->cells + (block * s->samples + sample) * TILE_COLUMNS;
    for (int64_t i = 0; i < units.count; i += LANES) {
        const int64_t left = units.count - i, unit = row * s->units + units.first + i;
        const int64_t gate = row * s->gates * s->units + units.first + i;
        vec gates[4] = {0};
        for (int g = 0; g < s->gates; g++) {
            const vec sum = vload(sums + g * TILE_COLUMNS + i) +
                            vload_upto(at->input + gate + g * s->units, left);
            gates[g] = g == s->gates - 1 ? vtanh(sum) : vsigmoid(sum);
            if (s->activations)
                vstore_upto((real *)s->activations + gate + g * s->units, gates[g], left);
        }
        const bool lstm = s->gates > 1;
        const vec cell = lstm ? vfma(gates[1], vload(cells + i), gates[0] * gates[3]) : gates[0];
        vstore(cells + i, cell);
        vstore_upto(at->output + unit, lstm ? gates[2] * vtanh(cell) : cell, left);
        if (s->cells)
            vstore_upto((real *)s->cells + unit, cell, left);
    }
}

/* An item is a block. Every other step takes them backwards, and finds the first still in L2. */
static void step_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const step *at = context;
    const sequence *s = &at->s;
    const real *hidden = at->time ? at->output + (at->time - 1) * s->units : at->hidden;
    const int64_t direction = at->time % 2 ? -1 : 1, block_elements = s->gates * panel_elements(s);
    _Alignas(CACHE_LINE) real sums[ROWS][4 * TILE_COLUMNS];
    block_product p = {
        .columns = s->gates * TILE_COLUMNS,
        .depth = hidden ? s->units : 0,
        .a_row = at->time ? s->steps * s->units : s->units,
        .a_step = 1,
        .b_step = TILE_COLUMNS,
        .b_panel = panel_elements(s),
        .c = sums[0],
        .c_row = LENGTH(sums[0]),
        .alpha = 1,
    };
    for (int64_t turn = 0; turn < end - begin; turn++) {
        const int64_t block = direction > 0 ? begin + turn : end - 1 - turn;
        p.b = (const real *)s->packed + block * block_elements;
        for (int64_t first = 0; first < s->samples; first += ROWS) {
            p.rows = min64(ROWS, s->samples - first);
            p.a = hidden ? hidden + first * p.a_row : p.b;
            if (s->samples > 2 * TILE_ROWS)
                fetch_beyond_b(&p, direction * block_elements, p.b_panel, first, s->samples);
            KERNEL(multiply_block)(&p);
            for (int64_t i = 0; i < p.rows; i++)
                apply_cell(at, sums[i], first + i, block);
        }
    }
}

thnn_status KERNEL(sequence_forward)(const sequence *s, const void *input, const void *hidden,
                                     void *output)
{
    SCRATCH_SCOPE;
    step at = {*s, input, hidden, output, 0, NULL};
    if (!s->packed) {
        real *packed;
        TAKE_SCRATCH(packed, KERNEL(sequence_packed_elements)(s));
        at.s.packed = packed;
        KERNEL(sequence_pack)(&at.s);
    }
    const int64_t blocks = block_count(s), cells = s->samples * TILE_COLUMNS;
    TAKE_SCRATCH(at.cells, blocks * cells);
    memset(at.cells, 0, (size_t)(blocks * cells) * sizeof(real));
    for (int64_t block = 0; s->cell && block < blocks; block++) {
        const range units = part_of(s->units, TILE_COLUMNS, block);
        KERNEL(pack_panels)(at.cells + block * cells, (const real *)s->cell + units.first, s->units,
                            1, s->samples, units.count);
    }
    const double cycles = product_cycles((double)(s->samples + 3) *
                                         (double)(s->gates * (panel_elements(s) + 32 * LANES)));
    for (; at.time < s->steps && !interrupted(); at.time++)
        parallel_for(blocks, cycles, step_task, &at);
    return THNN_OK;
}
