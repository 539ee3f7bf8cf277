/* A tensor is seen as (outer, classes, inner). The mathematics is written once, for a line of
 * vectors, and the tasks differ in how they lay lines over the tensor. */
#include "kernels/softmax.h"

#include "core/parallel.h"
#include "core/view.h"
#include "simd/vmath.h"

enum {
    SUM_BLOCK = 256,            /* vectors in a partial sum, so that long lines do not drift */
    SHORT_ROW = 2 * LANES,      /* up to here, transposing costs less than folding each row */
    TILE_BYTES = 16 * 1024,     /* what a tile aims for */
    MAX_TILE_BYTES = 512 * 1024 /* longer columns are worked on where they lie */
};

/* A row is one distribution, spread over all lanes. Otherwise each lane holds one of its own. */
typedef struct {
    bool is_row;
    int64_t vectors, step;
    int64_t width; /* the elements of a row, or else the lanes in use */
    const real *source, *dy;
    real *result;
} line;

INLINE int64_t lanes_at(line l, int64_t i) { return l.is_row ? l.width - i * LANES : l.width; }

INLINE vec get(line l, const real *p, int64_t i)
{
    return vload_upto(p + i * l.step, lanes_at(l, i));
}

INLINE void put(line l, int64_t i, vec a) { vstore_upto(l.result + i * l.step, a, lanes_at(l, i)); }

/* Lanes beyond the end of a row have probability 0. */
INLINE vec get_score(line l, int64_t i)
{
    const vec x = get(l, l.source, i);
    const int64_t lanes = lanes_at(l, i);
    return l.is_row && lanes < LANES ? vselect(mask_first((int)lanes), x, vsplat(-INFINITY)) : x;
}

/* A NaN may be missed here. It still reaches the sum of exponentials, and so every result. */
INLINE vec peak_of(line l)
{
    vec peaks[4];
    peaks[0] = peaks[1] = peaks[2] = peaks[3] = get_score(l, l.vectors - 1);
    int64_t i = 0;
    for (; i + 4 < l.vectors; i += 4) {
        UNROLL
        for (int j = 0; j < 4; j++)
            peaks[j] =
                vmax(peaks[j], l.is_row ? vload(l.source + (i + j) * LANES) : get_score(l, i + j));
    }
    for (; i + 1 < l.vectors; i++)
        peaks[0] = vmax(peaks[0], get_score(l, i));
    const vec peak = vmax(vmax(peaks[0], peaks[1]), vmax(peaks[2], peaks[3]));
    return l.is_row ? vsplat(vlargest(peak)) : peak;
}

/* What a pass adds up. Softmax keeps its terms in the result. */
INLINE vec term_at(softmax_pass pass, line l, int64_t i, vec peak)
{
    if (pass == SOFTMAX_GRAD)
        return get(l, l.dy, i) * get(l, l.source, i);
    if (pass == LOG_SOFTMAX_GRAD)
        return get(l, l.dy, i);
    if (l.is_row) /* memory is idle during the exponentials, so fetch the next row */
        __builtin_prefetch(l.source + l.width + i * LANES);
    const vec term = vexp_bounded(get_score(l, i) - peak);
    if (pass == SOFTMAX)
        put(l, i, term);
    return term;
}

INLINE vec total_of(softmax_pass pass, line l, vec peak)
{
    vec total = vzero();
    for (int64_t first = 0; first < l.vectors; first += SUM_BLOCK) {
        const int64_t end = min64(first + SUM_BLOCK, l.vectors);
        vec sum = vzero();
        for (int64_t i = first; i < end; i++)
            sum += term_at(pass, l, i, peak);
        total += sum;
    }
    return l.is_row ? vsplat(vsum(total)) : total;
}

INLINE vec result_at(softmax_pass pass, line l, int64_t i, vec peak, vec factor)
{
    switch (pass) {
    case SOFTMAX:
        return get(l, l.result, i) * factor;
    case LOG_SOFTMAX:
        return (get(l, l.source, i) - peak) - factor;
    case SOFTMAX_GRAD:
        return get(l, l.source, i) * (get(l, l.dy, i) - factor);
    default:
        return vfnma(vexp(get(l, l.source, i)), factor, get(l, l.dy, i));
    }
}

INLINE bool is_gradient(softmax_pass pass) { return pass >= SOFTMAX_GRAD; }

INLINE void normalize(softmax_pass pass, line l)
{
    const vec peak = is_gradient(pass) ? vzero() : peak_of(l);
    const vec total = total_of(pass, l, peak);
    const vec factor = pass == SOFTMAX ? 1 / total : pass == LOG_SOFTMAX ? vlog(total) : total;
    for (int64_t i = 0; i < l.vectors; i++)
        put(l, i, result_at(pass, l, i, peak, factor));
}

/* Gives each pass a copy of the loops without branches. */
INLINE void normalize_any(softmax_pass pass, line l)
{
    if (pass == SOFTMAX)
        normalize(SOFTMAX, l);
    else if (pass == LOG_SOFTMAX)
        normalize(LOG_SOFTMAX, l);
    else if (pass == SOFTMAX_GRAD)
        normalize(SOFTMAX_GRAD, l);
    else
        normalize(LOG_SOFTMAX_GRAD, l);
}

typedef struct {
    softmax_pass pass;
    int64_t outer, classes, inner;
    int64_t tile_width;      /* in distributions, a multiple of LANES */
    const real *source, *dy; /* a forward pass has its source for dy */
    real *result;
} job;

static void row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    const int64_t vectors = ceil_div(j.classes, LANES);
    for (int64_t at = begin * j.classes; at < end * j.classes; at += j.classes)
        normalize_any(j.pass, (line){true, vectors, LANES, j.classes, j.source + at, j.dy + at,
                                     j.result + at});
}

static void column_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job j = *(const job *)context;
    const int64_t strips = ceil_div(j.inner, LANES);
    for (int64_t i = begin; i < end; i++) {
        const int64_t column = i % strips * LANES, at = i / strips * j.classes * j.inner + column;
        normalize_any(j.pass, (line){false, j.classes, j.inner, j.inner - column, j.source + at,
                                     j.dy + at, j.result + at});
    }
}

/* A tile holds n distributions as dense lines, LANES to a line. Columns pass through one because
 * planes a power of two apart would evict each other, and short rows so as to fill the lanes. */

static void pack_columns(const job *j, vec *tile, const real *from, int64_t n)
{
    const int64_t classes = j->classes, inner = j->inner;
    for (int64_t k = 0; k < classes; k++, from += inner)
        for (int64_t i = 0; i * LANES < n; i++)
            tile[i * classes + k] = vload_upto(from + i * LANES, n - i * LANES);
}

static void unpack_columns(const job *j, const vec *tile, real *to, int64_t n)
{
    const int64_t classes = j->classes, inner = j->inner;
    for (int64_t k = 0; k < classes; k++, to += inner)
        for (int64_t i = 0; i * LANES < n; i++)
            vstore_upto(to + i * LANES, tile[i * classes + k], n - i * LANES);
}

/* Moves whole squares, and so runs up to LANES vectors past the end of the tile. */
static void pack_rows(const job *j, vec *tile, const real *from, int64_t n)
{
    const int64_t classes = j->classes;
    for (; n > 0; n -= LANES, from += LANES * classes, tile += classes)
        for (int64_t k = 0; k < classes; k += LANES) {
            const mask lanes = mask_below(classes - k);
            vec square[LANES];
            UNROLL
            for (int row = 0; row < LANES; row++)
                square[row] = row < n ? vload_masked(from + row * classes + k, lanes) : vzero();
            vtranspose(square);
            UNROLL
            for (int i = 0; i < LANES; i++)
                tile[k + i] = square[i];
        }
}

static void unpack_rows(const job *j, const vec *tile, real *to, int64_t n)
{
    const int64_t classes = j->classes;
    for (; n > 0; n -= LANES, to += LANES * classes, tile += classes)
        for (int64_t k = 0; k < classes; k += LANES) {
            const mask lanes = mask_below(classes - k);
            vec square[LANES];
            UNROLL
            for (int i = 0; i < LANES; i++)
                square[i] = tile[k + i];
            vtranspose(square);
            UNROLL
            for (int row = 0; row < LANES; row++)
                if (row < n)
                    vstore_masked(to + row * classes + k, square[row], lanes);
        }
}

static int64_t tile_vectors(const job *j) { return j->tile_width / LANES * j->classes + LANES; }

static void tile_task(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const job *j = context;
    const bool rows = j->inner == 1;
    const int64_t classes = j->classes, span = rows ? j->outer : j->inner;
    const int64_t tiles = ceil_div(span, j->tile_width);
    vec *const tile = scratch, *const dy_tile = tile + tile_vectors(j);

    for (int64_t i = begin; i < end; i++) {
        const int64_t first = i % tiles * j->tile_width, n = min64(span - first, j->tile_width);
        const int64_t at = rows ? first * classes : i / tiles * classes * span + first;
        (rows ? pack_rows : pack_columns)(j, tile, j->source + at, n);
        if (is_gradient(j->pass))
            (rows ? pack_rows : pack_columns)(j, dy_tile, j->dy + at, n);
        for (int64_t k = 0; k < ceil_div(n, LANES) * classes; k += classes) {
            real *const values = (real *)(tile + k);
            normalize_any(j->pass, (line){false, classes, LANES, LANES, values,
                                          (real *)(dy_tile + k), values});
        }
        (rows ? unpack_rows : unpack_columns)(j, tile, j->result + at, n);
    }
}

thnn_status KERNEL(softmax)(softmax_pass pass, thnn_in source, thnn_in dy, thnn_inout result,
                            int axis)
{
    if (count_of(source) == 0)
        return THNN_OK;
    job j = {
        .pass = pass,
        .outer = count_axes(source, 0, axis),
        .classes = source->size[axis],
        .inner = count_axes(source, axis + 1, source->rank),
        .source = source->data,
        .dy = (dy ? dy : source)->data,
        .result = result->data,
    };
    const bool rows = j.inner == 1;
    const double cycles = (pass == SOFTMAX_GRAD ? 6.0 : 14.0) / LANES * (double)j.classes;
    const int64_t line_bytes = j.classes * VECTOR_BYTES;

    if (rows && (j.classes > SHORT_ROW || j.outer < LANES / 2)) {
        parallel_for(j.outer, cycles, row_task, &j);
        return THNN_OK;
    }
    if (line_bytes > MAX_TILE_BYTES) {
        parallel_for(j.outer * ceil_div(j.inner, LANES), cycles * LANES, column_task, &j);
        return THNN_OK;
    }
    const int64_t span = rows ? j.outer : j.inner;
    j.tile_width = even_block(span, LANES * (rows ? 4 : max64(TILE_BYTES / line_bytes, 4)), LANES);
    const int64_t tiles = ceil_div(span, j.tile_width) * (rows ? 1 : j.outer);
    return parallel_for_with_scratch(tiles, 1.5 * cycles * (double)j.tile_width,
                                     2 * tile_vectors(&j) * VECTOR_BYTES, tile_task, &j);
}
