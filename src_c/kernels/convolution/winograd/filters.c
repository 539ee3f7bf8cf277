/* Filters pass through L1 a few inputs at a time, as a row for each tap with outputs along it. */
#include "kernels/convolution/panels.h"
#include "kernels/convolution/winograd/formulas.h"
#include "kernels/convolution/winograd/transforms.h"
#include "kernels/gemm/pack.h"
#include "kernels/lookahead.h"

enum {
    AREA = TAPS * TAPS,
    INPUTS = LANES, /* their taps are a whole number of vectors */
    ROWS = INPUTS * AREA,
};

/* Returns whether the taps of each filter came out in reverse, as those of a data gradient do. */
static bool gather_filters(real *rows, const filters *w, const real *first, int64_t inputs,
                           int64_t outputs)
{
    const int64_t across = w->axis[AXIS_W], down = w->axis[AXIS_H];
    const bool reversed = across < 0;
    if (down != TAPS * across) {
        for (int tap = 0; tap < AREA; tap++)
            KERNEL(pack_matrix)(rows + tap * TILE_COLUMNS, AREA * TILE_COLUMNS,
                                first + tap / TAPS * down + tap % TAPS * across, w->input,
                                w->output, inputs, outputs);
        return false;
    }
    first += reversed ? (AREA - 1) * across : 0;
    const int64_t step = abs64(across), together = w->input == AREA * step ? inputs : 1;
    for (int64_t i = 0; i < inputs; i += together)
        KERNEL(pack_matrix)(rows + i * AREA * TILE_COLUMNS, TILE_COLUMNS, first + i * w->input,
                            step, w->output, together * AREA, outputs);
    return reversed;
}

/* The filters of the next INPUTS inputs are many short runs, which no hardware would foresee. */
static lookahead filters_ahead(const filters *w, const real *first, int64_t outputs)
{
    if (abs64(w->input) < abs64(w->output))
        return look_at(first, outputs, w->output, INPUTS * w->input);
    return look_at(first - (AREA - 1), INPUTS, w->input, outputs * w->output);
}

/* Panels have such rows already. The same number of inputs is likely to be asked for next. */
static void transform_panels(spectra to, const convolution *conv, range inputs, range outputs)
{
    const int64_t widest = widest_panel(conv);
    for (int64_t done = 0, count; done < outputs.count; done += count) {
        const weight_panel panel = panel_at(conv, (outputs.first + done) / widest);
        const int64_t column = outputs.first + done - panel.outputs.first,
                      step = AREA * panel.width;
        const real *rows = (const real *)conv->w.data + panel.offset + inputs.first * step;
        lookahead next = look_beyond(look_at(rows, 1, 0, inputs.count * step), inputs.count * step);
        count = min64(outputs.count - done, panel.outputs.count - column);
        for (int64_t i = 0; i < inputs.count; i++)
            for (int64_t j = 0; j < count; j += LANES) {
                fetch_ahead(&next, ceil_div(AREA * VECTOR_BYTES, CACHE_LINE));
                transform_square(transform_filter, TAPS, SPAN, to.data + i * to.row + done + j,
                                 SPAN * to.point, to.point, rows + i * step + column + j,
                                 TAPS * panel.width, panel.width);
            }
    }
}

void KERNEL(transform_filters)(spectra to, const convolution *conv, int64_t time_tap, range inputs,
                               range outputs)
{
    if (conv->in_panels) {
        transform_panels(to, conv, inputs, outputs);
        return;
    }
    _Alignas(CACHE_LINE) real rows[ROWS * TILE_COLUMNS];
    const filters *w = &conv->w;
    for (int64_t done = 0; done < inputs.count; done += INPUTS) {
        const int64_t count = min64(inputs.count - done, INPUTS);
        const real *first = (const real *)w->data + outputs.first * w->output +
                            (inputs.first + done) * w->input + time_tap * w->axis[AXIS_T];
        const bool reversed = gather_filters(rows, w, first, count, outputs.count);
        lookahead next = filters_ahead(w, first + count * w->input, outputs.count);
        const int64_t tap = reversed ? -TILE_COLUMNS : TILE_COLUMNS;
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = 0; j < outputs.count; j += LANES) {
                fetch_ahead(&next, AREA + 2);
                transform_square(transform_filter, TAPS, SPAN, to.data + (done + i) * to.row + j,
                                 SPAN * to.point, to.point,
                                 rows + (i * AREA + reversed * (AREA - 1)) * TILE_COLUMNS + j,
                                 TAPS * tap, tap);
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

void KERNEL(restore_filters)(spectra from, const convolution *conv, int64_t time_tap, range inputs,
                             range outputs, real *gradient, real scale, bool add)
{
    _Alignas(CACHE_LINE) real rows[ROWS * LANES], by_output[LANES * ROWS];
    const int64_t input_step = conv_taps(conv), output_step = conv->inputs * input_step;
    for (int64_t j = 0; j < outputs.count; j += LANES)
        for (int64_t done = 0; done < inputs.count; done += INPUTS) {
            const int64_t count = min64(inputs.count - done, INPUTS);
            const int64_t lanes = min64(outputs.count - j, LANES);
            real *to = gradient + (outputs.first + j) * output_step +
                       (inputs.first + done) * input_step + time_tap * AREA;
            for (int64_t i = 0; i < count; i++) {
                for (int64_t line = 0; line < AREA * LANES; line += CACHE_LINE / sizeof(real))
                    __builtin_prefetch(to + i * output_step + line, 1);
                transform_square(restore_filter, SPAN, TAPS, rows + i * AREA * LANES, TAPS * LANES,
                                 LANES, from.data + (done + i) * from.row + j, SPAN * from.point,
                                 from.point);
            }
            KERNEL(pack_matrix)(by_output, ROWS, rows, 1, LANES, lanes, count * AREA);
            const int64_t together = input_step == AREA ? count : 1;
            for (int64_t lane = 0; lane < lanes; lane++)
                for (int64_t i = 0; i < count; i += together)
                    add_run(to + lane * output_step + i * input_step,
                            by_output + lane * ROWS + i * AREA, together * AREA, scale, add);
        }
}
