/* A target row is made in two steps. The source rows that its taps on T and H name are blended
 * into one, unless there is only one; then a program of shuffles resamples that along W. */
#include "core/parallel.h"
#include "kernels/blend.h"
#include "kernels/resample/shuffle.h"

enum {
    BLOCK_ROWS = 512,
    BLEND_ELEMENTS = 4 * MAX_SPAN, /* stays in L1 between the two steps */
    CACHED_HEIGHT = 512,
};

typedef struct {
    const resampling *map;
    const real *source;
    real *target;
    int64_t rows;  /* of the whole target */
    int64_t parts; /* of each row. Items run through all rows of a part, then the next part. */
} job;

typedef struct {
    shuffle_program program;
    real blends[BLEND_ELEMENTS];
    const real *sources[BLOCK_ROWS];
    shuffle_cursor cursor;
    range listed_rows; /* those of a plane whose sources lie at `row_offsets` */
    int64_t row_offsets[BLOCK_ROWS];
    bool has_row_taps;
    taps row_taps[CACHED_HEIGHT];
} workspace;

/* The same row of several planes. */
typedef struct {
    int64_t planes, length;
    int64_t source_step, blend_step;
} row_stack;

typedef struct {
    const real *row;
    real weight;
} term;

/* blend = the sum of one or two terms, on top of its old value if it `adds`. */
INLINE void blend_terms(const row_stack *stack, real *blend, const term *terms, int count,
                        bool adds)
{
    const row_stack s = *stack;
    const int64_t whole = s.length & -LANES;
    const mask tail = mask_first((int)(s.length - whole));
    const vec wa = vsplat(terms[0].weight), wb = vsplat(terms[count - 1].weight);
    const real *a = terms[0].row, *b = terms[count - 1].row;
    for (int64_t p = 0; p < s.planes; p++) {
        for (int64_t i = 0; i < whole; i += LANES) {
            const vec sum = adds ? vfma(wa, vload(a + i), vload(blend + i)) : wa * vload(a + i);
            vstore(blend + i, count == 2 ? vfma(wb, vload(b + i), sum) : sum);
        }
        if (whole < s.length) {
            const vec x = vload_masked(a + whole, tail);
            const vec sum = adds ? vfma(wa, x, vload(blend + whole)) : wa * x;
            vstore(blend + whole, count == 2 ? vfma(wb, vload_masked(b + whole, tail), sum) : sum);
        }
        a += s.source_step;
        b += s.source_step;
        blend += s.blend_step;
    }
}

INLINE void blend_rows(const resampling *map, const row_stack *stack, real *blend,
                       const real *plane, const taps *t, const taps *h)
{
    const int64_t height = source_length(map, 1), width = source_length(map, 2);
    term terms[2] = {0};
    int64_t count = 0;
    for (int64_t i = 0; i < t->count; i++)
        for (int64_t k = 0; k < h->count; k++) {
            const term next = {plane + (tap_position(t, i) * height + tap_position(h, k)) * width,
                               tap_weight(t, i) * tap_weight(h, k)};
            if (++count % 2) {
                terms[0] = next;
                continue;
            }
            terms[1] = next;
            if (count == 2)
                blend_terms(stack, blend, terms, 2, false);
            else
                blend_terms(stack, blend, terms, 2, true);
        }
    if (count % 2)
        blend_terms(stack, blend, terms, 1, count > 1);
    for (int64_t p = 0; count == 0 && p < stack->planes; p++)
        memset(blend + p * stack->blend_step, 0, (size_t)stack->length * sizeof(real));
}

/* Points w->sources at what the program reads for the given rows of each of the given planes. */
static void blend_block(const job *j, workspace *w, range planes, range rows)
{
    const resampling *map = j->map;
    const int64_t height = source_length(map, 1), width = source_length(map, 2);
    const int64_t pitch = round_up(w->program.span.count, LANES);
    const row_stack stack = {planes.count, w->program.span.count,
                             source_length(map, 0) * height * width, rows.count * pitch};
    const real *plane = j->source + planes.first * stack.source_step + w->program.span.first;

    int64_t frame = rows.first, y = next_digit(&frame, target_length(map, 1));
    taps t = taps_of(map, 0, frame), uncached;
    for (int64_t r = 0; r < rows.count; r++, y++) {
        if (y == target_length(map, 1)) {
            y = 0;
            t = taps_of(map, 0, ++frame);
        }
        const taps *h = w->has_row_taps ? &w->row_taps[y] : &uncached;
        if (!w->has_row_taps)
            uncached = taps_of(map, 1, y);

        const real *row = w->blends + r * pitch;
        int64_t step = stack.blend_step;
        if (t.count == 1 && h->count == 1 && t.distance == 0 && h->distance == 0) {
            row = plane + (t.first * height + h->first) * width;
            step = stack.source_step;
        } else {
            blend_rows(map, &stack, w->blends + r * pitch, plane, &t, h);
        }
        for (int64_t p = 0; p < planes.count; p++)
            w->sources[p * rows.count + r] = row + p * step;
    }
}

/* The same, for a map that only copies: all that it reads is already in the source. */
static void locate_block(const job *j, workspace *w, range planes, range rows)
{
    const resample_rule rule = j->map->rule;
    const resample_axis t = j->map->axis[0], h = j->map->axis[1];
    const int64_t width = j->map->axis[2].in, plane_size = t.in * h.in * width;
    if (rows.first != w->listed_rows.first || rows.count != w->listed_rows.count) {
        w->listed_rows = rows;
        int64_t frame = rows.first, y = next_digit(&frame, h.out);
        for (int64_t r = 0; r < rows.count; frame++, y = 0) {
            const int64_t top = copied_position(rule, &t, frame) * h.in;
            for (; y < h.out && r < rows.count; y++, r++)
                w->row_offsets[r] = (top + copied_position(rule, &h, y)) * width;
        }
    }
    const real *plane = j->source + planes.first * plane_size + w->program.span.first;
    for (int64_t p = 0; p < planes.count; p++, plane += plane_size)
        for (int64_t r = 0; r < rows.count; r++)
            w->sources[p * rows.count + r] = plane + w->row_offsets[r];
}

/* A block is some rows of one plane, or as many whole planes as fit, which then share the work of
 * reading the taps. */
static void run_blocks(const job *j, workspace *w, int64_t row, int64_t end)
{
    const int64_t plane_rows = target_length(j->map, 0) * target_length(j->map, 1);
    const bool copies = only_copies(j->map);
    const int64_t pitch = round_up(w->program.span.count, LANES);
    const int64_t capacity = copies ? BLOCK_ROWS : min64(BLOCK_ROWS, BLEND_ELEMENTS / pitch);
    while (row < end) {
        const int64_t room = min64(capacity, end - row), first = row % plane_rows;
        const range rows = {first, min64(room, plane_rows - first)};
        const range planes = {row / plane_rows, rows.count == plane_rows ? room / plane_rows : 1};
        (copies ? locate_block : blend_block)(j, w, planes, rows);
        KERNEL(run_program)(j->map, &w->program, w->sources,
                            j->target + row * target_length(j->map, 2), planes.count * rows.count);
        row += planes.count * rows.count;
    }
}

static void resample_rows(const void *context, int64_t begin, int64_t end, void *scratch)
{
    const job *j = context;
    workspace *w = scratch;
    const int64_t height = target_length(j->map, 1), width = target_length(j->map, 2);
    w->listed_rows = (range){0, 0};
    w->has_row_taps = !only_copies(j->map) && height <= CACHED_HEIGHT && height < end - begin;
    for (int64_t y = 0; w->has_row_taps && y < height; y++)
        w->row_taps[y] = taps_of(j->map, 1, y);

    while (begin < end) {
        const int64_t row = begin % j->rows, count = min64(end - begin, j->rows - row);
        start_part(&w->cursor, share(width, 1, j->parts, begin / j->rows));
        while (KERNEL(next_program)(j->map, &w->cursor, &w->program))
            run_blocks(j, w, row, row + count);
        begin += count;
    }
}

static int64_t list_taps(const void *map, int axis, int64_t target, blend_tap *list,
                         UNUSED real *divisor)
{
    const taps t = taps_of(map, axis, target);
    for (int64_t k = 0; list && k < t.count; k++)
        list[k] = (blend_tap){tap_position(&t, k), tap_weight(&t, k)};
    return t.count;
}

static thnn_status resample_pixels(const resampling *map, const real *source, real *target)
{
    blending b = {map->planes, map->inner, .list = list_taps, .map = map};
    for (int axis = 0; axis < 3; axis++) {
        b.source_size[axis] = source_length(map, axis);
        b.target_size[axis] = target_length(map, axis);
    }
    return KERNEL(blend_pixels)(&b, source, target);
}

static thnn_status resample_planes(const resampling *map, const real *source, real *target)
{
    const int64_t width = target_length(map, 2);
    const int64_t rows = map->planes * target_length(map, 0) * target_length(map, 1);
    const int64_t source_rows = map->planes * source_length(map, 0) * source_length(map, 1);
    if (rows == 0)
        return THNN_OK;
    const int64_t vectors =
        rows * ceil_div(width, LANES) + source_rows * ceil_div(source_length(map, 2), LANES);
    const int workers = workers_for(4 * (double)vectors + 10 * (double)width);

    /* Workers that share rows would each write the same programs, so long rows are cut first. */
    const job j = {map, source, target, rows, clamp64(width / max64(rows, MAX_SPAN), 1, workers)};
    SCRATCH_SCOPE;
    team crew;
    TRY(team_form(&crew, workers, sizeof(workspace)));
    team_run(&crew, j.parts * rows, resample_rows, &j);
    return THNN_OK;
}

static bool is_unit(const resample_axis *a) { return a->in == 1 && a->out == 1; }

/* Repeating each element along one axis knows no ends of rows. Short ones share a program. */
static thnn_status repeat_elements(resampling map, const real *source, real *target)
{
    enum { ROW = 16 * LANES };
    const int64_t count = map.planes * map.axis[2].in, factor = map.axis[2].out / map.axis[2].in;
    const int64_t rest = count % ROW, done = count - rest;
    map.planes = done / ROW;
    map.axis[2] = (resample_axis){ROW, ROW * factor, 0};
    TRY(resample_planes(&map, source, target));
    map.planes = rest > 0;
    map.axis[2] = (resample_axis){rest, rest * factor, 0};
    return resample_planes(&map, source + done * (map.transposed ? factor : 1),
                           target + done * (map.transposed ? 1 : factor));
}

thnn_status KERNEL(resample)(const resampling *given, const void *source, void *target)
{
    resampling map = *given;
    for (int turn = 0; turn < 2 && is_unit(&map.axis[2]); turn++) {
        map.axis[2] = map.axis[1];
        map.axis[1] = map.axis[0];
        map.axis[0] = (resample_axis){1, 1, 0};
    }
    if (map.inner > 1)
        return resample_pixels(&map, source, target);
    if (map.rule == RESAMPLE_NEAREST && is_unit(&map.axis[1]) && map.axis[2].in > MAX_SPAN / 4)
        return repeat_elements(map, source, target);
    return resample_planes(&map, source, target);
}
