#include "kernels/gemm/pack.h"

#include "kernels/gemm/block.h"
#include "kernels/strided.h"

INLINE void transpose_square(real *to, int64_t pitch, const real *const from[LANES], int64_t first,
                             int64_t rows, int64_t lanes)
{
    vec square[LANES];
    UNROLL
    for (int j = 0; j < LANES; j++)
        square[j] = vload_upto(from[j] + first, rows);
    vtranspose(square);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            vstore_short(to + (first + i) * pitch, square[i], lanes);
}

/* Writes a strip of `lanes` columns, from columns that are each dense. */
static void transpose_strip(real *to, int64_t pitch, const real *const from[LANES], int64_t rows,
                            int64_t lanes)
{
    int64_t i = 0;
    for (; lanes == LANES && i + LANES <= rows; i += LANES)
        transpose_square(to, pitch, from, i, LANES, LANES);
    for (; i < rows; i += LANES)
        if (lanes == LANES)
            transpose_square(to, pitch, from, i, min64(rows - i, LANES - 1), LANES);
        else
            transpose_square(to, pitch, from, i, rows - i, min64(lanes, LANES - 1));
}

INLINE void transpose_strips(real *to, int64_t pitch, const real *from, const int64_t *offsets,
                             int64_t column_step, int64_t rows, int64_t columns, bool fill)
{
    for (int64_t first = 0; first < columns; first += LANES) {
        const real *sources[LANES];
        for (int j = 0; j < LANES; j++) {
            const int64_t column = min64(first + j, columns - 1); /* the last fills the vector */
            sources[j] = from + (offsets ? offsets[column] : column * column_step);
        }
        transpose_strip(to + first, pitch, sources, rows,
                        fill ? LANES : min64(columns - first, LANES));
    }
}

void KERNEL(transpose_matrix)(real *to, int64_t to_step, const real *from, int64_t from_step,
                              int64_t rows, int64_t columns)
{
    transpose_strips(to, to_step, from, NULL, from_step, rows, columns, false);
}

void KERNEL(pack_columns)(real *to, int64_t pitch, const real *from, const int64_t *offsets,
                          int64_t rows, int64_t columns)
{
    transpose_strips(to, pitch, from, offsets, 0, rows, columns, true);
}

void KERNEL(pack_matrix)(real *to, int64_t pitch, const real *from, int64_t row_step,
                         int64_t column_step, int64_t rows, int64_t columns)
{
    if (column_step != 1 && row_step == 1) {
        transpose_strips(to, pitch, from, NULL, column_step, rows, columns, true);
        return;
    }
    const int64_t whole = columns / LANES * LANES;
    for (int64_t i = 0; i < rows; i++, to += pitch, from += row_step) {
        if (column_step == 1) {
            for (int64_t j = 0; j < whole; j += LANES)
                vstore(to + j, vload(from + j));
            if (whole < columns)
                vstore(to + whole, vload_n(from + whole, columns - whole));
        } else {
            if (whole < columns)
                vstore(to + whole, vzero());
            gather_run(to, from, column_step, columns);
        }
    }
}

void KERNEL(pack_panels)(real *to, const real *from, int64_t row_step, int64_t column_step,
                         int64_t rows, int64_t columns)
{
    /* Dense rows are read from end to end. */
    const int64_t whole = column_step == 1 ? columns / TILE_COLUMNS * TILE_COLUMNS : 0;
    for (int64_t i = 0; whole && i < rows; i++)
        for (int64_t j = 0; j < whole; j += TILE_COLUMNS) {
            UNROLL
            for (int lane = 0; lane < TILE_COLUMNS; lane += LANES)
                vstore(to + j * rows + i * TILE_COLUMNS + lane,
                       vload(from + i * row_step + j + lane));
        }
    for (int64_t j = whole; j < columns; j += TILE_COLUMNS)
        KERNEL(pack_matrix)(to + j * rows, TILE_COLUMNS, from + j * column_step, row_step,
                            column_step, rows, min64(columns - j, TILE_COLUMNS));
}

void KERNEL(unpack_matrix)(real *to, int64_t row_step, int64_t column_step, const real *from,
                           int64_t pitch, int64_t rows, int64_t columns)
{
    if (column_step != 1 && row_step == 1)
        KERNEL(transpose_matrix)(to, column_step, from, pitch, columns, rows);
    else
        for (int64_t i = 0; i < rows; i++)
            scatter_run(to + i * row_step, column_step, from + i * pitch, columns);
}
