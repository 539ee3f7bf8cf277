/* Copies part of a matrix into a buffer in which its rows are dense. */
#pragma once

#include "simd/simd.h"

/* to[i * pitch + j] = from[i * row_step + j * column_step]. Rows of `to` are filled up to a whole
 * vector, so the pitch must leave room for that. */
void KERNEL(pack_matrix)(real *to, int64_t pitch, const real *from, int64_t row_step,
                         int64_t column_step, int64_t rows, int64_t columns);

/* to[i * pitch + j] = from[offsets[j] + i], with the same filling. */
void KERNEL(pack_columns)(real *to, int64_t pitch, const real *from, const int64_t *offsets,
                          int64_t rows, int64_t columns);

/* The same as panels of TILE_COLUMNS, each of which has all its rows one after the other. */
void KERNEL(pack_panels)(real *to, const real *from, int64_t row_step, int64_t column_step,
                         int64_t rows, int64_t columns);

/* to[i * to_step + j] = from[j * from_step + i], without any filling. */
void KERNEL(transpose_matrix)(real *to, int64_t to_step, const real *from, int64_t from_step,
                              int64_t rows, int64_t columns);

/* to[i * row_step + j * column_step] = from[i * pitch + j] */
void KERNEL(unpack_matrix)(real *to, int64_t row_step, int64_t column_step, const real *from,
                           int64_t pitch, int64_t rows, int64_t columns);
