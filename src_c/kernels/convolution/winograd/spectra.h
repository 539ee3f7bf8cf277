/* Moves tiles and filters between the caller's tensors and their points.
 *
 * Inputs are taken in chunks. The depth of a chunk's products runs through its inputs once for each
 * piece. */
#pragma once

#include "kernels/convolution/winograd/tiling.h"
#include "kernels/gemm/block.h"

/* A matrix for each point. */
typedef struct {
    real *data;
    int64_t point, row;
    int64_t elements; /* of all points, and so from one chunk's or one phase's to the next */
} spectra;

/* Where rows hold several runs of `run` columns, the last is written in whole vectors too. */
static inline spectra lay_out_spectra(const tiling *t, int64_t rows, int64_t runs, int64_t run)
{
    const int64_t columns =
        round_up(runs * run + (runs > 1 ? round_up(run, LANES) - run : 0), LANES);
    /* A panel of the micro-kernel is read from end to end, and needs no spreading over sets. */
    const int64_t row = columns <= TILE_COLUMNS ? columns : padded_pitch(columns);
    const int64_t point = t->points > 1 ? padded_pitch(rows * row) : rows * row;
    return (spectra){NULL, point, row, t->points * point};
}

static inline spectra spectra_at(spectra s, real *first, int64_t index)
{
    s.data = first + index * s.elements;
    return s;
}

/* The points of `rows` rows, each `row` apart, as squares. */
static inline squares points_of(const tiling *t, spectra s, int64_t offset, int64_t row,
                                int64_t column)
{
    return (squares){s.data + offset, t->axis[AXIS_W].points * s.point, s.point, row, column};
}

static inline void transform(transform_kind kind, const tiling *t, squares to, squares from,
                             int64_t rows, int64_t columns)
{
    KERNEL(transform_squares)(kind, t->axis[AXIS_H].taps, t->axis[AXIS_W].taps, to, from, rows,
                              columns);
}

/* With few outputs, the phases lie side by side in one matrix. Otherwise each has its own, as it
 * must without a transform: an infinity is then not to meet the zeros that pad a short phase. */
static inline bool joins_phases(const tiling *t)
{
    return t->phases > 1 && t->points > 1 && t->conv.outputs < 2 * LANES;
}

static inline int64_t phase_step(const tiling *t, spectra s)
{
    return joins_phases(t) ? t->conv.outputs : s.elements;
}

/* The next run of pieces, from `first` on, that `point` needs. It is empty at the end. */
static inline range next_pieces(const uint64_t *needs, int64_t point, int64_t first, int64_t pieces,
                                int64_t most)
{
    while (needs && first < pieces && !(needs[first] >> point & 1))
        first++;
    int64_t end = needs ? first : min64(first + most, pieces);
    while (end < min64(first + most, pieces) && needs[end] >> point & 1)
        end++;
    return (range){first, end - first};
}

/* The most tiles in a band on either side, and the work space that any band fits in. */
typedef struct {
    box source, target;
    int64_t elements;
} band_plan;

band_plan KERNEL(plan_bands)(const tiling *t, const patch_grid *grid);

/* These have a row for each tile of the patch. */
void KERNEL(transform_inputs)(spectra to, const tiling *t, const patch *p, range inputs,
                              int64_t chunk, const band_plan *bands, real *work);
void KERNEL(transform_gradients)(spectra to, const tiling *t, const patch *p, range outputs,
                                 const band_plan *bands, real *work);
void KERNEL(restore_outputs)(spectra from, const tiling *t, const patch *p, range outputs,
                             const band_plan *bands, real *work);

/* The work space of the two functions below. */
int64_t KERNEL(filter_work_elements)(const tiling *t);

/* These have the depth of one chunk for rows, and at most TILE_COLUMNS outputs for columns. This
 * one fills in only `part` of the chunk's inputs. */
void KERNEL(transform_filters)(spectra to, const tiling *t, range chunk, range part, range outputs,
                               real *work);

/* gradient = scale * the filters + (add ? gradient : 0). It is laid out like a dense weight. */
void KERNEL(restore_filters)(spectra from, const tiling *t, range chunk, range outputs,
                             real *gradient, real scale, bool add, real *work);

/* How filters are cut and laid out once they are all transformed: [group][panel][chunk][phase]. */
typedef struct {
    int64_t chunk, chunks, width, panels, phases;
    spectra matrices;
} filter_layout;

static inline filter_layout lay_out_filters(const tiling *t, int64_t most_inputs, int64_t width)
{
    const convolution *conv = &t->conv;
    const bool joined = joins_phases(t);
    filter_layout l = {
        .chunk = even_block(conv->inputs, max64(most_inputs, LANES), LANES),
        .width = min64(conv->outputs, width),
        .phases = joined ? 1 : t->phases,
    };
    l.chunk = min64(l.chunk, conv->inputs);
    l.chunks = ceil_div(conv->inputs, l.chunk);
    l.panels = ceil_div(conv->outputs, l.width);
    l.matrices = lay_out_spectra(t, l.chunk * t->pieces, t->phases / l.phases, l.width);
    return l;
}

static inline filter_layout lay_out_all_filters(const tiling *t)
{
    return lay_out_filters(t, BLOCK_DEPTH / t->pieces, TILE_COLUMNS);
}

static inline int64_t group_filter_elements(const filter_layout *l)
{
    return capped_product(l->panels * l->chunks * l->phases, l->matrices.elements);
}
