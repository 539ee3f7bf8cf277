#include "kernels/gemm/pack.h"

#include "kernels/strided.h"

/* Packs a strip one vector wide, from columns that are each dense. */
static void transpose_strip(real *to, int64_t pitch, const real *const from[LANES], int64_t rows)
{
    vec square[LANES];
    int64_t i = 0;
    for (; i + LANES <= rows; i += LANES) {
        UNROLL
        for (int j = 0; j < LANES; j++)
            square[j] = vload(from[j] + i);
        vtranspose(square);
        UNROLL
        for (int j = 0; j < LANES; j++)
            vstore(to + (i + j) * pitch, square[j]);
    }
    if (i == rows)
        return;
    UNROLL
    for (int j = 0; j < LANES; j++)
        square[j] = vload_n(from[j] + i, rows - i);
    vtranspose(square);
    UNROLL
    for (int j = 0; j < LANES; j++)
        if (i + j < rows)
            vstore(to + (i + j) * pitch, square[j]);
}

INLINE void transpose_strips(real *to, int64_t pitch, const real *from, const int64_t *offsets,
                             int64_t column_step, int64_t rows, int64_t columns)
{
    for (int64_t first = 0; first < columns; first += LANES) {
        const real *sources[LANES];
        for (int j = 0; j < LANES; j++) {
            const int64_t column = min64(first + j, columns - 1); /* the last fills the vector */
            sources[j] = from + (offsets ? offsets[column] : column * column_step);
        }
        transpose_strip(to + first, pitch, sources, rows);
    }
}

void KERNEL(pack_columns)(real *to, int64_t pitch, const real *from, const int64_t *offsets,
                          int64_t rows, int64_t columns)
{
    transpose_strips(to, pitch, from, offsets, 0, rows, columns);
}

void KERNEL(pack_matrix)(real *to, int64_t pitch, const real *from, int64_t row_step,
                         int64_t column_step, int64_t rows, int64_t columns)
{
    if (column_step != 1 && row_step == 1) {
        transpose_strips(to, pitch, from, NULL, column_step, rows, columns);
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
