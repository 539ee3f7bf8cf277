#include "kernels/convolution/winograd/tiling.h"

/* Beyond these, work space would be out of proportion to the layer. */
enum { MOST_PHASES = 256, LARGEST_FILTER = 4096, WIDEST_SPACING = 64 };

/* Of a piece, by method and axis. */
static const int TAPS[CONV_METHODS - BY_TILES][SPATIAL_AXES] = {
    {1, 1, 1}, {1, 2, 2}, {1, 3, 3}, {1, 4, 4}, {1, 5, 5}, {1, 1, 2}, {1, 1, 3},
    {1, 1, 4}, {1, 1, 5}, {1, 2, 1}, {1, 3, 1}, {1, 4, 1}, {1, 5, 1},
};

/* How many neighbouring results act as the phases of one position. */
static int64_t results_together(const convolution *conv, conv_pass pass, int axis, int taps)
{
    enum { TOGETHER = 4, SHORTEST_FILTER = 5 };
    const conv_axis *a = &conv->axis[axis];
    const int64_t outputs = pass == PASS_GRAD_INPUT ? conv->inputs : conv->outputs;
    const bool thin = outputs <= min64(LANES / 2, 4) && pass != PASS_GRAD_WEIGHT;
    const bool dense = a->stride == 1 && a->dilation == 1 && a->kernel >= SHORTEST_FILTER;
    return thin && dense && taps > 1 ? TOGETHER : 1;
}

static axis_tiling tile_axis(const conv_axis *axis, bool adjoint, int taps, int64_t together)
{
    axis_tiling a = {
        .taps = taps,
        .tile = taps > 1 ? POINTS + 1 - taps : 1,
        .points = taps > 1 ? POINTS : 1,
        .phases = 1,
        .advance = axis->stride,
        .start = -axis->pad,
        .dilation = axis->kernel > 1 ? axis->dilation : 1,
        .reach = axis->kernel,
        .kernel = axis->kernel,
        .tap_step = 1,
        .phase_step = 1,
    };
    a.spacing = taps > 1 ? a.dilation : 1;
    int64_t positions = axis->out;
    if (adjoint) {
        const int64_t skipped = floor_div(axis->pad, axis->stride);
        a.phases = axis->stride;
        a.advance = 1;
        a.reach = ceil_div(axis->kernel, axis->stride);
        a.start = skipped - (a.reach - 1) * a.dilation;
        a.origin = skipped * axis->stride - axis->pad;
        a.first_tap = (a.reach - 1) * axis->stride;
        a.tap_step = -axis->stride;
        positions = ceil_div(axis->in - a.origin, axis->stride);
    }
    if (together > 1) {
        a.phases = a.advance = together;
        a.phase_step = -a.tap_step;
        a.reach += together - 1;
        positions = ceil_div(positions, together);
    }
    int64_t parts = a.reach, blocks = positions;
    const int64_t spare_taps = next_digit(&parts, a.advance * taps);
    const int64_t spare_positions = next_digit(&blocks, a.spacing * a.tile);
    a.pieces = parts * a.advance + min64(spare_taps, a.advance);
    a.tiles = blocks * a.spacing + min64(spare_positions, a.spacing);
    return a;
}

static bool is_able(const conv_axis *axis, bool adjoint, int taps)
{
    const bool both = axis->stride > 1 && axis->dilation > 1 && axis->kernel > 1;
    if (taps == 1)
        return !(adjoint && both);
    return !both && (taps - 1) * axis->stride < axis->kernel;
}

bool KERNEL(plan_tiling)(tiling *t, const convolution *conv, conv_pass pass, conv_method method)
{
    const bool adjoint = pass == PASS_GRAD_INPUT;
    const int *taps = TAPS[method - BY_TILES];
    for (int i = 0; i < SPATIAL_AXES; i++)
        if (!is_able(&conv->axis[i], adjoint, taps[i]))
            return false;
    if (conv->accumulate || conv_taps(conv) == 0 || conv_taps(conv) > LARGEST_FILTER)
        return false;
    t->conv = adjoint ? reversed(conv) : *conv;
    t->points = t->pieces = t->phases = 1;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        const axis_tiling *a = &t->axis[i];
        t->axis[i] =
            tile_axis(&conv->axis[i], adjoint, taps[i], results_together(conv, pass, i, taps[i]));
        t->points *= a->points;
        t->pieces *= a->pieces;
        t->phases = capped_product(t->phases, a->phases);
    }
    return t->phases <= MOST_PHASES && t->axis[AXIS_W].spacing <= WIDEST_SPACING;
}

static uint64_t needed_on_axis(const axis_tiling *a, int64_t phase, int64_t piece)
{
    const range inside = taps_of(a, phase, piece).inside;
    if (inside.count == 0 || a->points == 1)
        return inside.count > 0;
    const uint64_t at_zero = inside.first == 0,
                   at_infinity = inside.first + inside.count == a->taps;
    return at_zero | 0x1e | at_infinity << (POINTS - 1);
}

void KERNEL(list_needed_points)(uint64_t *needs, const tiling *t)
{
    for (int64_t index = 0; index < t->phases * t->pieces; index++) {
        int64_t phase = index, piece = next_digit(&phase, t->pieces);
        uint64_t on_axis[SPATIAL_AXES];
        for (int i = AXIS_W; i >= 0; i--) {
            const axis_tiling *a = &t->axis[i];
            on_axis[i] =
                needed_on_axis(a, next_digit(&phase, a->phases), next_digit(&piece, a->pieces));
        }
        needs[index] = 0;
        for (int row = 0; on_axis[AXIS_T] && row < POINTS; row++)
            needs[index] |= (on_axis[AXIS_H] >> row & 1) * on_axis[AXIS_W]
                            << row * t->axis[AXIS_W].points;
    }
}

int64_t KERNEL(count_needed_points)(const tiling *t)
{
    int64_t count = 1;
    for (const axis_tiling *a = t->axis; a < t->axis + SPATIAL_AXES; a++) {
        int64_t on_axis = a->points == 1 ? a->kernel : 0;
        for (int64_t phase = 0; a->points > 1 && phase < a->phases; phase++)
            for (int64_t piece = 0; piece < a->pieces; piece++)
                on_axis += __builtin_popcountll(needed_on_axis(a, phase, piece));
        count *= on_axis;
    }
    return count;
}
