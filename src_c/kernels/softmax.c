/* A tensor is seen as (outer, classes, inner). The tasks differ in how they lay lines over it. */
#include "core/parallel.h"
#include "core/view.h"
#include "kernels/softmax_lines.h"

enum {
    SHORT_ROW = 2 * LANES, /* up to here, transposing costs less than folding each row */
    PACKED_LINES = 4,
    ROW_BUNDLE = 4096 / sizeof(real),          /* in elements, to stay in L1 between sweeps */
    COLUMN_BUNDLE = 192 * 1024 / sizeof(real), /* likewise for L2 */
};

typedef struct {
    softmax_pass pass;
    int64_t classes, inner;
    int64_t width;           /* how many columns make a bundle */
    const real *source, *dy; /* a forward pass has its source for dy */
    real *result;
} job;

INLINE bundle bundle_at(const job *j, arrangement kind, int64_t lines, int64_t at)
{
    return (bundle){kind,     lines,          j->classes, 0,
                    j->inner, j->source + at, j->dy + at, j->result + at};
}

static void row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    const int64_t most = clamp64(ROW_BUNDLE / j->classes, 1, LANES);
    for (int64_t row = begin; row < end; row += most)
        normalize_bundle(j->pass, bundle_at(j, ROWS, min64(end - row, most), row * j->classes));
}

static void column_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    const int64_t strips = ceil_div(j->inner, j->width);
    for (int64_t i = begin; i < end; i++) {
        const int64_t first = i % strips * j->width, columns = min64(j->inner - first, j->width);
        bundle b = bundle_at(j, COLUMNS, ceil_div(columns, LANES),
                             i / strips * j->classes * j->inner + first);
        b.columns = columns;
        normalize_bundle(j->pass, b);
    }
}

/* Turns n short rows into PACKED lines. It moves whole squares, and so overruns the last line by
 * up to LANES vectors. */
static void pack_rows(vec *lines, const real *from, int64_t n, int64_t classes)
{
    for (; n > 0; n -= LANES, from += LANES * classes, lines += classes)
        for (int64_t k = 0; k < classes; k += LANES) {
            const mask lanes = mask_below(classes - k);
            vec square[LANES];
            UNROLL
            for (int row = 0; row < LANES; row++)
                square[row] = row < n ? vload_masked(from + row * classes + k, lanes) : vzero();
            vtranspose(square);
            UNROLL
            for (int i = 0; i < LANES; i++)
                lines[k + i] = square[i];
        }
}

static void unpack_rows(const vec *lines, real *to, int64_t n, int64_t classes)
{
    for (; n > 0; n -= LANES, to += LANES * classes, lines += classes)
        for (int64_t k = 0; k < classes; k += LANES) {
            const mask lanes = mask_below(classes - k);
            vec square[LANES];
            UNROLL
            for (int i = 0; i < LANES; i++)
                square[i] = lines[k + i];
            vtranspose(square);
            UNROLL
            for (int row = 0; row < LANES; row++)
                if (row < n)
                    vstore_masked(to + row * classes + k, square[row], lanes);
        }
}

static void short_row_task(const void *context, int64_t begin, int64_t end, UNUSED void *scratch)
{
    const job *j = context;
    vec values[PACKED_LINES * SHORT_ROW + LANES], dy[LENGTH(values)];
    const job packed = {.classes = j->classes,
                        .source = (real *)values,
                        .dy = (real *)dy,
                        .result = (real *)values};
    for (int64_t row = begin; row < end; row += PACKED_LINES * LANES) {
        const int64_t n = min64(end - row, PACKED_LINES * LANES), at = row * j->classes;
        pack_rows(values, j->source + at, n, j->classes);
        if (is_gradient(j->pass))
            pack_rows(dy, j->dy + at, n, j->classes);
        normalize_bundle(j->pass, bundle_at(&packed, PACKED, ceil_div(n, LANES), 0));
        unpack_rows(values, j->result + at, n, j->classes);
    }
}

void KERNEL(softmax)(softmax_pass pass, thnn_in source, thnn_in dy, thnn_inout result,
                     int64_t classes, int64_t inner)
{
    if (count_of(source) == 0)
        return;
    job j = {
        .pass = pass,
        .classes = classes,
        .inner = inner,
        .source = source->data,
        .dy = (dy ? dy : source)->data,
        .result = result->data,
    };
    const int64_t outer = count_of(source) / (classes * inner);
    const double cycles = (pass == SOFTMAX_GRAD ? 8.0 : 16.0) / LANES * (double)j.classes;

    if (j.inner == 1) {
        const bool packs = j.classes <= SHORT_ROW && outer >= LANES / 2;
        parallel_for(outer, cycles + 8, packs ? short_row_task : row_task, &j);
        return;
    }
    const int64_t lines = clamp64(COLUMN_BUNDLE / LANES / j.classes, 4, MAX_LINES);
    j.width = even_block(j.inner, lines * LANES, LANES);
    parallel_for(outer * ceil_div(j.inner, j.width), cycles * (double)j.width, column_task, &j);
}
