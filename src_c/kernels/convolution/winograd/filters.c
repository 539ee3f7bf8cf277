/* Filters pass through L1 a vector's worth of inputs at a time, with outputs along the lanes. */
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/gemm/pack.h"

/* The filters of a few inputs, whose outputs are adjacent. */
typedef struct {
    real *data;
    int64_t input, axis[SPATIAL_AXES];
} filter_rows;

static filter_rows dense_rows(const convolution *conv, real *data, int64_t input_step,
                              int64_t tap_step)
{
    const int64_t across = conv->axis[AXIS_W].kernel, down = conv->axis[AXIS_H].kernel;
    return (filter_rows){data, input_step, {down * across * tap_step, across * tap_step, tap_step}};
}

static int64_t most_inputs(const tiling *t) { return min64(t->conv.inputs, LANES); }

int64_t KERNEL(filter_work_elements)(const tiling *t)
{
    const int64_t rows = round_up(most_inputs(t) * conv_taps(&t->conv), LANES);
    return (rows + LANES * MOST_TAPS * MOST_TAPS) * TILE_COLUMNS;
}

/* They are in a packing that has no transform. */
static filter_rows find_packed(const tiling *t, range inputs, range outputs)
{
    const convolution *conv = &t->conv;
    const tiling plain = {.conv = *conv, .points = 1, .pieces = conv_taps(conv), .phases = 1};
    const filter_layout l = lay_out_all_filters(&plain);
    const int64_t index = inputs.first / l.chunk, row = l.matrices.row;
    const range chunk = part_of(conv->inputs, l.chunk, index);
    real *first =
        spectra_at(l.matrices, conv->w.data, outputs.first / l.width * l.chunks + index).data;
    first += (inputs.first - chunk.first) * row + outputs.first % l.width;
    return dense_rows(conv, first, row, chunk.count * row);
}

static filter_rows gather_filters(const tiling *t, range inputs, range outputs, real *work)
{
    const convolution *conv = &t->conv;
    const filters *w = &conv->w;
    if (conv->packed)
        return find_packed(t, inputs, outputs);
    real *first = (real *)w->data + outputs.first * w->output + inputs.first * w->input;
    if (w->output == 1 && outputs.count % LANES == 0)
        return (filter_rows){first, w->input, {w->axis[AXIS_T], w->axis[AXIS_H], w->axis[AXIS_W]}};

    const int64_t taps = conv_taps(conv), step = even_tap_step(conv);
    if (taps > 1 && step && abs64(step) <= abs64(w->input)) {
        const int64_t together = w->input == taps * step ? inputs.count : 1;
        for (int64_t i = 0; i < inputs.count; i += together)
            KERNEL(pack_matrix)(work + i * taps * TILE_COLUMNS, TILE_COLUMNS, first + i * w->input,
                                step, w->output, together * taps, outputs.count);
    } else {
        for (int64_t tap = 0; tap < taps; tap++)
            KERNEL(pack_matrix)(work + tap * TILE_COLUMNS, taps * TILE_COLUMNS,
                                first + tap_offset(conv, tap), w->input, w->output, inputs.count,
                                outputs.count);
    }
    return dense_rows(conv, work, taps * TILE_COLUMNS, TILE_COLUMNS);
}

/* The filters of the next inputs are many short runs, which no hardware would foresee. */
static lookahead filters_ahead(const tiling *t, range inputs, range outputs)
{
    const filters *w = &t->conv.w;
    if (t->conv.packed || inputs.first + inputs.count == t->conv.inputs)
        return (lookahead){0};
    const real *first =
        (real *)w->data + outputs.first * w->output + (inputs.first + inputs.count) * w->input;
    if (abs64(w->input) < abs64(w->output))
        return look_at(first, outputs.count, w->output, LANES * w->input);
    return look_at(first, LANES, w->input, outputs.count * w->output);
}

/* One piece of the filters of a few inputs, which are the grid's rows. Its columns are vectors. */
typedef struct {
    squares own; /* from the first tap that the filter has */
    range down, across;
    bool whole;
} piece_view;

static piece_view view_piece(const tiling *t, const filter_rows *w, int64_t phase, int64_t piece)
{
    piece_taps taps[SPATIAL_AXES];
    real *first = w->data;
    bool empty = false, whole = true;
    for (int i = AXIS_W; i >= 0; i--) {
        const axis_tiling *a = &t->axis[i];
        taps[i] = taps_of(a, next_digit(&phase, a->phases), next_digit(&piece, a->pieces));
        empty |= taps[i].inside.count == 0;
        whole &= taps[i].inside.count == a->taps;
        first += empty ? 0 : taps[i].first * w->axis[i];
        taps[i].step = taps[i].inside.count > 1 ? taps[i].step * w->axis[i] : 0;
    }
    return (piece_view){{first, taps[AXIS_H].step, taps[AXIS_W].step, w->input, LANES},
                        empty ? (range){0, 0} : taps[AXIS_H].inside,
                        taps[AXIS_W].inside,
                        whole};
}

/* Room for a short piece with its padding. */
static squares padded_piece(const tiling *t, real *work)
{
    const int64_t across = t->axis[AXIS_W].taps;
    real *first = work + round_up(most_inputs(t) * conv_taps(&t->conv), LANES) * TILE_COLUMNS;
    return (squares){first, across * LANES * TILE_COLUMNS, LANES * TILE_COLUMNS, TILE_COLUMNS,
                     LANES};
}

/* Copies a short piece's own taps into the padded one, or back. */
static void copy_taps(const piece_view *v, squares padded, bool back, int64_t inputs,
                      int64_t vectors)
{
    for (int64_t i = 0; i < v->down.count; i++)
        for (int64_t j = 0; j < v->across.count; j++) {
            squares own = v->own, slot = padded;
            own.data += i * own.down + j * own.across;
            slot.data += (v->down.first + i) * slot.down + (v->across.first + j) * slot.across;
            KERNEL(transform_squares)(OF_FILTER, 1, 1, back ? own : slot, back ? slot : own, inputs,
                                      vectors);
        }
}

void KERNEL(transform_filters)(spectra to, const tiling *t, range chunk, range part, range outputs,
                               real *work)
{
    const int64_t vectors = ceil_div(outputs.count, LANES);
    const squares padded = padded_piece(t, work);
    for (int64_t done = 0; done < part.count; done += LANES) {
        const range inputs = {part.first + done, min64(part.count - done, LANES)};
        const filter_rows w = gather_filters(t, inputs, outputs, work);
        lookahead next = filters_ahead(t, inputs, outputs);
        const int64_t lines = ceil_div(lines_ahead(&next), t->phases * t->pieces * inputs.count);
        for (int64_t phase = 0; phase < t->phases; phase++)
            for (int64_t piece = 0; piece < t->pieces; piece++) {
                const piece_view v = view_piece(t, &w, phase, piece);
                if (!v.whole) {
                    memset(padded.data, 0,
                           (size_t)(t->axis[AXIS_H].taps * padded.down) * sizeof(real));
                    copy_taps(&v, padded, false, inputs.count, vectors);
                }
                const int64_t row = piece * chunk.count + inputs.first - chunk.first;
                squares points =
                    points_of(t, to, phase * phase_step(t, to) + row * to.row, to.row, LANES);
                squares taps = v.whole ? v.own : padded;
                const int64_t each = t->points > POINTS ? 1 : inputs.count;
                for (int64_t i = 0; i < inputs.count;
                     i += each, points.data += points.row, taps.data += taps.row) {
                    fetch_ahead(&next, each * lines);
                    transform(OF_FILTER, t, points, taps, each, vectors);
                }
            }
    }
}

static void add_run(real *to, const real *from, int64_t n, real scale, bool add)
{
    for (int64_t i = 0; i < n; i += LANES) {
        const vec old = add ? vload_upto(to + i, n - i) : vzero();
        vstore_upto(to + i, vfma(vsplat(scale), vload_upto(from + i, n - i), old), n - i);
    }
}

void KERNEL(restore_filters)(spectra from, const tiling *t, range chunk, range outputs,
                             real *gradient, real scale, bool add, real *work)
{
    const int64_t taps = conv_taps(&t->conv), output_step = t->conv.inputs * taps;
    const int64_t pitch = round_up(most_inputs(t) * taps, LANES);
    const filter_rows w = dense_rows(&t->conv, work, taps * LANES, LANES);
    const squares padded = padded_piece(t, work);
    real *by_output = work + pitch * LANES;
    for (int64_t j = 0; j < outputs.count; j += LANES)
        for (int64_t done = 0; done < chunk.count; done += LANES) {
            const int64_t inputs = min64(chunk.count - done, LANES),
                          lanes = min64(outputs.count - j, LANES);
            real *to = gradient + (outputs.first + j) * output_step + (chunk.first + done) * taps;
            lookahead next = look_at(to, lanes, output_step, inputs * taps);
            const int64_t lines = ceil_div(lines_ahead(&next), t->pieces);
            for (int64_t piece = 0; piece < t->pieces; piece++) {
                const piece_view v = view_piece(t, &w, 0, piece);
                const squares points =
                    points_of(t, from, (piece * chunk.count + done) * from.row + j, 0, from.row);
                squares result = v.whole ? v.own : padded;
                result.column = result.row;
                fetch_ahead(&next, lines);
                transform(TO_FILTER, t, result, points, 1, inputs);
                if (!v.whole)
                    copy_taps(&v, padded, true, inputs, 1);
            }
            KERNEL(pack_matrix)(by_output, pitch, work, 1, LANES, lanes, inputs * taps);
            for (int64_t lane = 0; lane < lanes; lane++)
                add_run(to + lane * output_step, by_output + lane * pitch, inputs * taps, scale,
                        add);
        }
}
