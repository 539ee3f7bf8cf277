/* Tiles pass through L1 in bands, a vector of channels at a time. */
#include "kernels/convolution/epilogue.h"
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/convolution/winograd/winograd.h"

enum { BAND_CELLS = 400 }; /* without the halo */

/* Whether each piece takes a band of its own, as one for all would be mostly gaps. */
static bool lies_apart(const tiling *t, int axis)
{
    const axis_tiling *a = &t->axis[axis];
    const bool sparse = a->dilation > 2 || a->advance > max64(a->reach, axis == AXIS_W ? 2 : 1);
    return axis == AXIS_T || (a->points == 1 && sparse);
}

/* Pieces must be written in their order, so rows cannot be joined if columns are not. */
static int64_t pieces_together(const tiling *t, int axis)
{
    return lies_apart(t, axis) || lies_apart(t, AXIS_W) ? 1 : t->axis[axis].pieces;
}

/* Rows that a dilation skips are left out. Columns are not, since they interleave. */
static int64_t source_step(const tiling *t, int axis)
{
    const axis_tiling *a = &t->axis[axis];
    return lies_apart(t, axis) ? a->advance : axis == AXIS_H ? a->spacing : 1;
}

static lattice source_cells(const tiling *t, int axis, range tiles, int64_t first_piece)
{
    const axis_tiling *a = &t->axis[axis];
    const int64_t last_piece = first_piece + pieces_together(t, axis) - 1;
    const int64_t first =
        position_of(a, tiles.first) * a->advance + lead_of(a, first_piece) * a->dilation;
    const int64_t last =
        (position_of(a, tiles.first + tiles.count - 1) + (a->points - 1) * a->spacing) *
            a->advance +
        lead_of(a, last_piece) * a->dilation;
    const int64_t step = source_step(t, axis);
    return (lattice){first + a->start, (last - first) / step + 1, step};
}

static lattice target_cells(const tiling *t, int axis, range tiles)
{
    const axis_tiling *a = &t->axis[axis];
    const int64_t first = position_of(a, tiles.first), step = axis == AXIS_H ? a->spacing : 1;
    const int64_t last = position_of(a, tiles.first + tiles.count - 1) + (a->tile - 1) * a->spacing;
    return (lattice){first * a->phases + a->origin, ((last - first) / step + 1) * a->phases, step};
}

/* The most rows and columns of tiles in a band, for a patch. */
static box band_size(const tiling *t, bool of_source, const patch *p)
{
    int64_t cells = 1;
    for (int i = AXIS_H; i <= AXIS_W; i++) {
        const axis_tiling *a = &t->axis[i];
        cells *= a->tile * (!of_source ? a->phases : lies_apart(t, i) ? 1 : a->advance);
    }
    const int64_t tiles = max64(BAND_CELLS / cells, 1);
    const int64_t columns =
        min64(even_block(p->columns.count, 2 * tiles, t->axis[AXIS_W].spacing), p->columns.count);
    const int64_t rows = t->axis[AXIS_H].spacing > 1 ? 1 : tiles / columns;
    return (box){1, even_block(p->rows.count, rows, 1), columns};
}

static int64_t band_cells(const tiling *t, bool of_source, box size)
{
    const range rows = {0, size.rows}, columns = {0, size.columns};
    return of_source
               ? source_cells(t, AXIS_H, rows, 0).count * source_cells(t, AXIS_W, columns, 0).count
               : target_cells(t, AXIS_H, rows).count * target_cells(t, AXIS_W, columns).count;
}

static box first_band(const tiling *t, bool of_source, const patch_grid *grid)
{
    const patch first = patch_at(grid, 0);
    return band_size(t, of_source, &first);
}

band_plan KERNEL(plan_bands)(const tiling *t, const patch_grid *grid)
{
    band_plan plan = {first_band(t, true, grid), first_band(t, false, grid), 0};
    plan.elements =
        band_elements(max64(band_cells(t, true, plan.source), band_cells(t, false, plan.target)));
    return plan;
}

/* Steps through the bands of a patch, starting from one that is all 0. */
static bool next_band(patch *b, const patch *p, box size)
{
    if (b->frames.count == 0) {
        *b = (patch){{p->frames.first, 1}, p->rows, p->columns};
    } else if ((b->columns.first += size.columns) >= p->columns.first + p->columns.count) {
        b->columns.first = p->columns.first;
        if ((b->rows.first += size.rows) >= p->rows.first + p->rows.count) {
            b->rows.first = p->rows.first;
            b->frames.first++;
        }
    }
    b->rows.count = min64(size.rows, p->rows.first + p->rows.count - b->rows.first);
    b->columns.count = min64(size.columns, p->columns.first + p->columns.count - b->columns.first);
    return b->frames.first < p->frames.first + p->frames.count;
}

static int64_t first_row(const patch *b, const patch *p)
{
    const int64_t frame = b->frames.first - p->frames.first, row = b->rows.first - p->rows.first;
    return (frame * p->rows.count + row) * p->columns.count + b->columns.first - p->columns.first;
}

/* Between a band's tiles and their points, which start at `offset`. The steps within a tile are
 * given. Tiles that interleave take a turn each. */
static void transform_band(transform_kind kind, const tiling *t, const patch *b, const patch *p,
                           spectra s, int64_t offset, real *cells, int64_t down, int64_t across)
{
    const axis_tiling *h = &t->axis[AXIS_H], *w = &t->axis[AXIS_W];
    squares tiles = {cells, down, across * w->spacing, h->tile * down,
                     w->tile * w->spacing * across};
    squares points = points_of(t, s, first_row(b, p) * s.row + offset, p->columns.count * s.row,
                               w->spacing * s.row);
    for (int64_t i = 0; i < min64(w->spacing, b->columns.count); i++) {
        const int64_t columns =
            w->spacing > 1 ? ceil_div(b->columns.count - i, w->spacing) : b->columns.count;
        if (kind == TO_OUTPUT)
            transform(kind, t, tiles, points, b->rows.count, columns);
        else
            transform(kind, t, points, tiles, b->rows.count, columns);
        tiles.data += across;
        points.data += s.row;
    }
}

/* The pieces from `piece` on that share one band. */
static void transform_pieces(spectra to, const tiling *t, const patch *b, const patch *p,
                             int64_t piece, range inputs, int64_t chunk, real *memory)
{
    const convolution *conv = &t->conv;
    const axis_tiling *h = &t->axis[AXIS_H], *w = &t->axis[AXIS_W];
    int64_t rest = piece, sample = b->frames.first;
    const lattice columns = source_cells(t, AXIS_W, b->columns, next_digit(&rest, w->pieces));
    const lattice rows = source_cells(t, AXIS_H, b->rows, next_digit(&rest, h->pieces));
    const range moment = {next_digit(&sample, t->axis[AXIS_T].tiles), 1};
    const place frame = {sample, source_cells(t, AXIS_T, moment, rest).first, rows, columns};
    const band x =
        KERNEL(open_band)(vector_cells(memory, &frame), &conv->x, input_size(conv), &frame);

    const int64_t down = columns.count * LANES, high = pieces_together(t, AXIS_H),
                  wide = pieces_together(t, AXIS_W);
    const int64_t row_step = h->advance * h->spacing / rows.step * down,
                  column_step = w->advance / columns.step * LANES;
    const int64_t vectors = ceil_div(inputs.count, LANES), ragged = inputs.count % LANES > 0;
    for (int64_t turn = 0; turn < vectors; turn++) {
        /* A ragged vector spills into the next piece, and so goes first. */
        const range lanes =
            part_of(inputs.count, LANES, turn < ragged ? vectors - 1 : turn - ragged);
        const int64_t index = lanes.first / chunk;
        const range among = part_of(inputs.count, chunk, index);
        int64_t offset = index * to.elements + piece * among.count + lanes.first - among.first;
        KERNEL(fill_band)(&x, (range){inputs.first + lanes.first, lanes.count});
        for (int64_t i = 0; i < high; i++)
            for (int64_t j = 0; j < wide; j++, offset += among.count) {
                real *cells = memory + lead_of(h, i) * (h->points > 1 ? 1 : h->dilation) * down +
                              lead_of(w, j) * w->dilation * LANES;
                transform_band(OF_INPUT, t, b, p, to, offset, cells, row_step, column_step);
            }
    }
}

void KERNEL(transform_inputs)(spectra to, const tiling *t, const patch *p, range inputs,
                              int64_t chunk, const band_plan *bands, real *memory)
{
    const int64_t together = pieces_together(t, AXIS_H) * pieces_together(t, AXIS_W);
    for (patch b = {0}; next_band(&b, p, bands->source);)
        for (int64_t piece = 0; piece < t->pieces; piece += together)
            transform_pieces(to, t, &b, p, piece, inputs, chunk, memory);
}

static place target_place(const tiling *t, const patch *b, int64_t time_phase)
{
    int64_t sample = b->frames.first;
    const range moment = {next_digit(&sample, t->axis[AXIS_T].tiles), 1};
    return (place){sample, target_cells(t, AXIS_T, moment).first + time_phase,
                   target_cells(t, AXIS_H, b->rows), target_cells(t, AXIS_W, b->columns)};
}

void KERNEL(transform_gradients)(spectra to, const tiling *t, const patch *p, range outputs,
                                 const band_plan *bands, real *memory)
{
    for (patch b = {0}; next_band(&b, p, bands->target);) {
        const place at = target_place(t, &b, 0);
        const band y =
            KERNEL(open_band)(vector_cells(memory, &at), &t->conv.y, output_size(&t->conv), &at);
        for (int64_t done = 0; done < outputs.count; done += LANES) {
            KERNEL(fill_band)(&y,
                              (range){outputs.first + done, min64(outputs.count - done, LANES)});
            transform_band(OF_GRADIENT, t, &b, p, to, done, memory, at.columns.count * LANES,
                           LANES);
        }
    }
}

static void restore_band(spectra from, const tiling *t, const patch *b, const patch *p,
                         int64_t time_phase, range outputs, real *memory)
{
    const int64_t high = t->axis[AXIS_H].phases, wide = t->axis[AXIS_W].phases;
    const place at = target_place(t, b, time_phase);
    band_memory cells = vector_cells(memory, &at);
    /* Without a transform or phases, the products are cells already. */
    const bool ready =
        t->points * t->phases == 1 && (b->rows.count == 1 || b->columns.count == p->columns.count);
    if (ready) {
        cells.cells = from.data + first_row(b, p) * from.row;
        cells.pitch = from.row;
    }
    const output_band y = KERNEL(open_output)(cells, &t->conv, &at);
    if (ready) {
        KERNEL(finish_output)(&y, &t->conv, outputs);
        return;
    }
    const int64_t down = at.columns.count * LANES, step = phase_step(t, from);
    for (int64_t done = 0; done < outputs.count; done += LANES) {
        int64_t offset = time_phase * high * wide * step + done;
        for (int64_t i = 0; i < high; i++)
            for (int64_t j = 0; j < wide; j++, offset += step)
                transform_band(TO_OUTPUT, t, b, p, from, offset, memory + i * down + j * LANES,
                               high * down, wide * LANES);
        KERNEL(finish_output)(&y, &t->conv,
                              (range){outputs.first + done, min64(outputs.count - done, LANES)});
    }
}

void KERNEL(restore_outputs)(spectra from, const tiling *t, const patch *p, range outputs,
                             const band_plan *bands, real *memory)
{
    for (patch b = {0}; next_band(&b, p, bands->target);)
        for (int64_t time_phase = 0; time_phase < t->axis[AXIS_T].phases; time_phase++)
            restore_band(from, t, &b, p, time_phase, outputs, memory);
}

static tile_work work_on(const tiling *t, const patch_grid *grid, bool of_source)
{
    const images *side = of_source ? &t->conv.x : &t->conv.y;
    const box size = first_band(t, of_source, grid);
    const double tiles = (double)tile_count(t);
    const int64_t turns =
        of_source ? t->pieces / (pieces_together(t, AXIS_H) * pieces_together(t, AXIS_W))
                  : t->axis[AXIS_T].phases;
    const double bands = (double)turns * tiles / (double)(size.rows * size.columns);
    const double cells = bands * (double)band_cells(t, of_source, size);
    const int64_t pixel_step = side->axis[AXIS_W] * (of_source ? source_step(t, AXIS_W) : 1);
    const bool adjacent = side->channel == 1 && pixel_step != 1;
    return (tile_work){
        .points =
            tiles * (double)(t->points * (of_source ? t->pieces : t->phases)) * transformed_axes(t),
        .cells = adjacent ? cells : 0,
        .transposed_cells = adjacent          ? 0
                            : pixel_step == 1 ? cells
                                              : 4 * cells,
        .bands = bands,
    };
}

tile_work KERNEL(source_work)(const tiling *t, const patch_grid *grid)
{
    return work_on(t, grid, true);
}
tile_work KERNEL(target_work)(const tiling *t, const patch_grid *grid)
{
    return work_on(t, grid, false);
}
