#include "kernels/convolution/planes.h"

#include "kernels/gemm/pack.h"
#include "kernels/strided.h"

static bool has_channels_last(const planes *p)
{
    return p->channel == 1 && p->channels > LANES / 4;
}

static void clear_rows(real *dense, const planes *p, int64_t first, int64_t end)
{
    const int64_t channels = p->channels, dense_channel = p->dense_channel;
    for (int64_t row = first; row < end; row++)
        for (int64_t column = 0; column < p->columns; column += LANES) {
            const int64_t left = p->columns - column;
            real *to = dense + row * p->dense_row + column;
            for (int64_t channel = 0; channel < channels; channel++)
                vstore_short(to + channel * dense_channel, vzero(), left);
        }
}

/* `from` is where column 0 would be. It may lie outside the array; masks keep loads inside. */
INLINE void gather_vectors(real *dense, planes p, const real *from, range inside, int step)
{
    const int64_t begin = inside.first, end = inside.first + inside.count;
    /* Vectors that need no mask. Those of step 2 read one element beyond their last. */
    const int64_t body = round_up(begin, LANES), body_end = (end - (step - 1)) / LANES * LANES;
    for (int64_t channel = 0; body < body_end && channel < p.channels; channel++)
        for (int64_t row = 0; row < p.rows; row++) {
            real *to = dense + channel * p.dense_channel + row * p.dense_row;
            const real *source = from + channel * p.channel + row * p.row;
            for (int64_t i = body; i < body_end; i += LANES)
                vstore(to + i, step == 1
                                   ? vload(source + i)
                                   : veven(vload(source + 2 * i), vload(source + 2 * i + LANES)));
        }

    for (int64_t i = 0; i < p.columns; i += LANES) {
        if (i >= body && i < body_end)
            continue;
        const int64_t low = step * (begin - i), high = step * (end - i) - (step - 1);
        const mask first = mask_between(low, high);
        const mask second = mask_between(low - LANES, high - LANES);
        const int64_t left = p.columns - i;
        for (int64_t channel = 0; channel < p.channels; channel++) {
            real *to = dense + channel * p.dense_channel + i;
            const real *source = from + channel * p.channel + step * i;
            for (int64_t row = 0; row < p.rows; row++, to += p.dense_row, source += p.row) {
                const vec value = vload_masked(source, first);
                vstore_short(to,
                             step == 1 ? value : veven(value, vload_masked(source + LANES, second)),
                             left);
            }
        }
    }
}

void KERNEL(gather_planes)(real *dense, const planes *p, const real *first, range rows,
                           range columns)
{
    clear_rows(dense, p, 0, rows.first);
    clear_rows(dense, p, rows.first + rows.count, p->rows);
    if (rows.count == 0)
        return;
    planes part = *p;
    part.rows = rows.count;
    dense += rows.first * p->dense_row;
    if (p->column == 1) {
        gather_vectors(dense, part, first - columns.first, columns, 1);
    } else if (p->column == 2) {
        gather_vectors(dense, part, first - 2 * columns.first, columns, 2);
    } else {
        if (columns.count < p->columns)
            clear_rows(dense, &part, 0, part.rows);
        for (int64_t row = 0; row < part.rows; row++) {
            real *to = dense + row * p->dense_row + columns.first;
            const real *from = first + row * p->row;
            if (has_channels_last(p))
                KERNEL(transpose_matrix)(to, p->dense_channel, from, p->column, p->channels,
                                         columns.count);
            else
                for (int64_t i = 0; i < p->channels; i++)
                    gather_run(to + i * p->dense_channel, from + i * p->channel, p->column,
                               columns.count);
        }
    }
}

INLINE void scatter_vectors(const real *dense, planes p, real *strided, int step)
{
    const mask even = veq(vzip_low(vsplat(1), vzero()), vsplat(1));
    const int64_t body = (p.columns - 1) / LANES * LANES, rest = p.columns - body;
    const mask last_low = even & mask_below(2 * rest),
               last_high = even & mask_below(2 * rest - LANES);
    for (int64_t channel = 0; channel < p.channels; channel++)
        for (int64_t row = 0; row < p.rows; row++) {
            const real *from = dense + channel * p.dense_channel + row * p.dense_row;
            real *to = strided + channel * p.channel + row * p.row;
            for (int64_t i = 0; i <= body; i += LANES) {
                const vec value = vload(from + i);
                if (step == 1) {
                    vstore_short(to + i, value, p.columns - i);
                    continue;
                }
                vstore_masked(to + 2 * i, vzip_low(value, value), i < body ? even : last_low);
                vstore_masked(to + 2 * i + LANES, vzip_high(value, value),
                              i < body ? even : last_high);
            }
        }
}

/* Reads the dense rows in whole vectors. */
void KERNEL(scatter_planes)(const real *dense, const planes *p, real *strided)
{
    if (p->column == 1)
        scatter_vectors(dense, *p, strided, 1);
    else if (p->column == 2 && VECTOR_BYTES == 64) /* elsewhere masked stores are slow */
        scatter_vectors(dense, *p, strided, 2);
    else if (has_channels_last(p))
        for (int64_t row = 0; row < p->rows; row++)
            KERNEL(transpose_matrix)(strided + row * p->row, p->column, dense + row * p->dense_row,
                                     p->dense_channel, p->columns, p->channels);
    else
        for (int64_t row = 0; row < p->rows; row++)
            for (int64_t channel = 0; channel < p->channels; channel++)
                scatter_run(strided + channel * p->channel + row * p->row, p->column,
                            dense + channel * p->dense_channel + row * p->dense_row, p->columns);
}
