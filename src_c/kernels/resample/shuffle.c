#include "kernels/resample/shuffle.h"

typedef struct {
    shuffle_program *program;
    int shuffles;
    int64_t low, high; /* the least and the greatest window */
} draft;

/* Appends a shuffle with no lanes yet, if the program has room for it. */
INLINE bool add_window(draft *d, int64_t window)
{
    const int64_t low = min64(d->low, window), high = max64(d->high, window);
    if (d->shuffles == MAX_SHUFFLES || high - low + LANES > MAX_SPAN)
        return false;
    d->low = low;
    d->high = high;
    d->program->windows[d->shuffles++] = window;
    return true;
}

/* Whether a column lies in the middle of a padded row, where elements just move sideways. */
INLINE bool is_shifted_copy(const resampling *map, int64_t position, int64_t *window)
{
    const resample_axis *a = &map->axis[2];
    if (map->rule != RESAMPLE_REFLECT && map->rule != RESAMPLE_REPLICATE)
        return false;
    *window = position + (map->transposed ? a->before : -a->before);
    if (!map->transposed)
        return *window >= 0 && *window + LANES <= a->in;
    const bool reflects = map->rule == RESAMPLE_REFLECT;
    const int64_t after = a->out - a->in - a->before;
    return *window >= 0 && *window + LANES <= a->out &&
           position > (reflects ? max64(a->before, 0) : 0) &&
           position + LANES < a->in - (reflects ? max64(after, 0) : 0);
}

/* Each shuffle starts at the lowest tap that is left, and takes the next tap of every lane that it
 * reaches. A lane thus sums its taps in order, however the row is cut. Returns whether all fit. */
static bool add_column(draft *d, const resampling *map, shuffle_cursor *cursor, int64_t position)
{
    int64_t window;
    if (is_shifted_copy(map, position, &window)) {
        if (!add_window(d, window))
            return false;
        d->program->shuffles[d->shuffles - 1].lanes = lane_numbers();
        d->program->shuffles[d->shuffles - 1].weights = vsplat(1);
        return true;
    }

    const int lanes = (int)min64(LANES, cursor->end - position);
    const int64_t last_window = max64(source_length(map, 2) - LANES, 0), none = INT64_MAX;
    int64_t next[LANES], lowest = none;
    for (int lane = 0; lane < lanes; lane++) {
        taps *t = &cursor->lane_taps[lane];
        if (!cursor->amid_column) {
            *t = taps_of(map, 2, position + lane);
            cursor->taken[lane] = 0;
        }
        next[lane] = cursor->taken[lane] < t->count ? tap_position(t, cursor->taken[lane]) : none;
        lowest = min64(lowest, next[lane]);
    }
    while (lowest != none) {
        window = min64(lowest, last_window);
        if (!add_window(d, window))
            return false;
        lane_int picks[LANES] = {0};
        real weights[LANES] = {0};
        lowest = none;
        for (int lane = 0; lane < lanes; lane++) {
            if (next[lane] < window + LANES) {
                const taps *t = &cursor->lane_taps[lane];
                const int64_t k = cursor->taken[lane]++;
                picks[lane] = (lane_int)(next[lane] - window);
                weights[lane] = tap_weight(t, k);
                next[lane] = k + 1 < t->count ? tap_position(t, k + 1) : none;
            }
            lowest = min64(lowest, next[lane]);
        }
        memcpy(&d->program->shuffles[d->shuffles - 1].lanes, picks, sizeof picks);
        d->program->shuffles[d->shuffles - 1].weights = vload(weights);
    }
    return true;
}

/* Takes the middle of a padded row in one piece, if the cursor is in it and enough is left. */
INLINE bool take_middle(const resampling *map, shuffle_cursor *cursor, shuffle_program *program)
{
    const resample_axis *a = &map->axis[2];
    const int64_t length = min64(cursor->end, a->before + a->in) - cursor->position;
    int64_t window;
    if (map->transposed || length < 3 * LANES || !is_shifted_copy(map, cursor->position, &window))
        return false;
    program->middle = (range){cursor->position, length};
    program->middle_from = window;
    cursor->position += length;
    return true;
}

bool KERNEL(next_program)(const resampling *map, shuffle_cursor *cursor, shuffle_program *program)
{
    if (cursor->position >= cursor->end)
        return false;
    draft d = {program, .low = INT64_MAX};
    program->resumes = cursor->amid_column;
    program->column_count = 0;
    program->middle.count = program->middle_from = 0;
    for (bool fits = true;
         fits && cursor->position < cursor->end && program->column_count < MAX_SHUFFLES;) {
        if (take_middle(map, cursor, program))
            continue;
        /* The last column steps back over its neighbour, to be a whole vector. */
        const int64_t position = min64(cursor->position, max64(cursor->end - LANES, 0));
        const int earlier = d.shuffles;
        fits = add_column(&d, map, cursor, position);
        cursor->amid_column = !fits && d.shuffles > earlier;
        if (fits || cursor->amid_column)
            program->columns[program->column_count++] = (column){position, d.shuffles};
        if (fits)
            cursor->position += LANES;
    }
    d.low = min64(d.low, d.high);
    program->span = (range){d.low, min64(d.high + LANES, source_length(map, 2)) - d.low};
    for (int s = 0; s < d.shuffles; s++)
        program->windows[s] -= d.low;
    program->middle_from -= d.low;
    return true;
}

/* Rows that run together share the loads of the program, and hide each other's latency. */
enum { ROWS_TOGETHER = 4 };

/* Constants, so that each combination is a loop of its own. */
typedef struct {
    int rows;
    bool copies;       /* a column is one shuffle of weight 1 */
    bool short_source; /* a source row is shorter than a vector */
    bool exact;        /* stores stop at the end of a target row that is shorter than a vector */
} variant;

INLINE void run_rows(const shuffle_program *program, const real *const *sources, real *target,
                     int64_t width, const variant v)
{
    const mask in_source = mask_below(program->span.count), in_target = mask_below(width);
    const real *source[ROWS_TOGETHER];
    UNROLL
    for (int r = 0; r < v.rows; r++)
        source[r] = sources[r];
    const int columns = program->column_count;
    for (int64_t c = 0, s = 0; c < columns; c++) {
        real *const to = target + program->columns[c].position;
        vec sum[ROWS_TOGETHER];
        UNROLL
        for (int r = 0; r < v.rows; r++)
            sum[r] = !v.copies && program->resumes && c == 0
                         ? vload_masked(to + r * width, in_target)
                         : vzero();
        for (const int64_t end = v.copies ? s + 1 : program->columns[c].shuffles_end; s < end;
             s++) {
            const vec weights = program->shuffles[s].weights;
            const mask takes_part = vne(weights, vzero());
            UNROLL
            for (int r = 0; r < v.rows; r++) {
                const vec window = v.short_source ? vload_masked(source[r], in_source)
                                                  : vload(source[r] + program->windows[s]);
                const vec x = vpick(window, window, program->shuffles[s].lanes);
                sum[r] = v.copies ? x : vselect(takes_part, vfma(weights, x, sum[r]), sum[r]);
            }
        }
        UNROLL
        for (int r = 0; r < v.rows; r++)
            if (v.exact && width < LANES)
                vstore_masked(to + r * width, sum[r], in_target);
            else
                vstore(to + r * width, sum[r]);
    }
}

/* Masked stores are slow on some CPUs, so a short row spills onto the rows that follow it. */
INLINE void run_all_rows(const shuffle_program *program, const real *const *sources, real *target,
                         int64_t width, int64_t count, bool copies, bool short_source)
{
    const int64_t spilled_on = width < LANES ? (LANES - 1) / (int)width : 0;
    const int64_t free_rows = program->resumes && width < LANES ? 0 : count - spilled_on;
    int64_t r = 0;
    for (; r + ROWS_TOGETHER <= free_rows; r += ROWS_TOGETHER)
        run_rows(program, sources + r, target + r * width, width,
                 (variant){ROWS_TOGETHER, copies, short_source, .exact = false});
    for (; r < count; r++)
        run_rows(program, sources + r, target + r * width, width,
                 (variant){1, copies, short_source, .exact = true});
}

INLINE void copy_column(const shuffle_program *program, int c, const real *source, real *target)
{
    const vec window = vload(source + program->windows[c]);
    vstore(target + program->columns[c].position,
           vpick(window, window, program->shuffles[c].lanes));
}

/* At least a vector. A store across two cache lines costs twice, so only the two ends make one. */
INLINE void copy_long_run(real *to, const real *from, int64_t count)
{
    const int64_t last = count - LANES;
    vstore(to, vload(from));
    for (int64_t i = LANES - (uintptr_t)to / sizeof(real) % LANES; i < last; i += LANES)
        vstore(to + i, vload(from + i));
    vstore(to + last, vload(from + last));
}

/* From left to right, which the CPU's prefetcher follows best. */
static void run_padded_rows(const shuffle_program *program, const real *const *sources,
                            real *target, int64_t width, int64_t count)
{
    const range middle = program->middle;
    const int columns = program->column_count;
    int leading = 0;
    while (leading < columns && program->columns[leading].position < middle.first)
        leading++;
    for (int64_t r = 0; r < count; r++, target += width) {
        for (int c = 0; c < leading; c++)
            copy_column(program, c, sources[r], target);
        copy_long_run(target + middle.first, sources[r] + program->middle_from, middle.count);
        for (int c = leading; c < columns; c++)
            copy_column(program, c, sources[r], target);
    }
}

void KERNEL(run_program)(const resampling *map, const shuffle_program *program,
                         const real *const *sources, real *target, int64_t count)
{
    const int64_t width = target_length(map, 2);
    const bool copies = only_copies(map), short_source = source_length(map, 2) < LANES;
    if (program->middle.count)
        run_padded_rows(program, sources, target, width, count);
    else if (copies && short_source)
        run_all_rows(program, sources, target, width, count, true, true);
    else if (copies)
        run_all_rows(program, sources, target, width, count, true, false);
    else if (short_source)
        run_all_rows(program, sources, target, width, count, false, true);
    else
        run_all_rows(program, sources, target, width, count, false, false);
}
