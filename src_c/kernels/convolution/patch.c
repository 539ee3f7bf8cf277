#include "kernels/convolution/patch.h"

#include "kernels/convolution/planes.h"
#include "kernels/gemm/block.h"

patch_grid KERNEL(cut_output)(const convolution *conv, int64_t pixels)
{
    const conv_axis *height = &conv->axis[AXIS_H];
    const box whole = {conv_frames(conv), height->out, conv->axis[AXIS_W].out};
    /* Patches one row high would stage each row once for every tap above and below it. */
    return cut_into_patches(whole, pixels, height->kernel > 1 ? 4 : 1, LANES);
}

/* Taps that are a multiple of the stride apart share a phase, unless that takes more room. */
static phasing choose_phasing(const conv_axis *axis, int64_t outputs, bool phase_per_tap)
{
    const int64_t common = gcd64(axis->stride, axis->dilation);
    const int64_t period = axis->stride / common, shift = axis->dilation / common;
    const phasing shared = {period, min64(period, axis->kernel), shift,
                            (axis->kernel - 1) / period * shift};
    if (phase_per_tap || capped_product(shared.phases, outputs + shared.halo) >
                             capped_product(axis->kernel, outputs))
        return (phasing){axis->kernel, axis->kernel, 0, 0};
    return shared;
}

patch_layout KERNEL(choose_layout)(const convolution *conv, const patch *p, bool phase_per_column)
{
    const patch_layout phased = {
        .rows = choose_phasing(&conv->axis[AXIS_H], p->rows.count, false),
        .columns = choose_phasing(&conv->axis[AXIS_W], p->columns.count, phase_per_column),
    };
    return KERNEL(fit_layout)(conv, p, &phased);
}

patch_layout KERNEL(fit_layout)(const convolution *conv, const patch *p, const patch_layout *like)
{
    patch_layout l = *like;
    l.frames = p->frames.count;
    l.frame_pitch = p->columns.count + l.columns.halo;
    l.plane_pitch = round_up((p->rows.count + l.rows.halo) * l.frames * l.frame_pitch, LANES);
    const int64_t planes = conv->axis[AXIS_T].kernel * l.rows.phases * l.columns.phases;
    l.channel_pitch = padded_pitch(capped_product(planes, l.plane_pitch));
    l.span = p->rows.count * l.frames * l.frame_pitch - l.columns.halo;
    return l;
}

void KERNEL(list_tap_offsets)(int64_t *offsets, const convolution *conv, const patch_layout *l,
                              int64_t channels)
{
    int64_t taps = 0;
    for (int64_t t = 0; t < conv->axis[AXIS_T].kernel; t++)
        for (int64_t h = 0; h < conv->axis[AXIS_H].kernel; h++)
            for (int64_t w = 0; w < conv->axis[AXIS_W].kernel; w++) {
                const int64_t row_plane = t * l->rows.phases + h % l->rows.period;
                const int64_t plane = row_plane * l->columns.phases + w % l->columns.period;
                const int64_t down = h / l->rows.period * l->rows.shift;
                const int64_t across = w / l->columns.period * l->columns.shift;
                offsets[taps++] =
                    plane * l->plane_pitch + down * l->frames * l->frame_pitch + across;
            }
    for (int64_t channel = 1; channel < channels; channel++)
        for (int64_t tap = 0; tap < taps; tap++)
            offsets[channel * taps + tap] = offsets[tap] + channel * l->channel_pitch;
}

/* The input index of place 0 of a phase. */
static int64_t phase_origin(const conv_axis *axis, int64_t first_output, int64_t phase)
{
    return first_output * axis->stride + phase * axis->dilation - axis->pad;
}

/* Which of `length` places lie inside the input. */
static range places_inside(const conv_axis *axis, int64_t origin, int64_t length)
{
    int64_t first = -origin, end = axis->in - origin;
    if (axis->stride > 1) {
        first = ceil_div(first, axis->stride);
        end = ceil_div(end, axis->stride);
    }
    first = clamp64(first, 0, length);
    return (range){first, clamp64(end, first, length) - first};
}

/* Steps between places that are never taken could overflow. */
static int64_t step_between(range inside, const conv_axis *axis, int64_t memory_step)
{
    return inside.count > 1 ? axis->stride * memory_step : 1;
}

void KERNEL(stage_patch)(real *staged, const convolution *conv, const patch *p,
                         const patch_layout *l, range channels)
{
    const conv_axis *time = &conv->axis[AXIS_T], *height = &conv->axis[AXIS_H];
    const conv_axis *width = &conv->axis[AXIS_W];
    const images *x = &conv->x;
    planes copy = {
        .channels = channels.count,
        .rows = p->rows.count + l->rows.halo,
        .columns = l->frame_pitch,
        .dense_channel = l->channel_pitch,
        .dense_row = l->frames * l->frame_pitch,
        .channel = x->channel,
    };
    for (int64_t frame = 0; frame < l->frames; frame++) {
        int64_t sample = p->frames.first + frame;
        const int64_t moment = next_digit(&sample, time->out);
        real *plane = staged + frame * l->frame_pitch;
        for (int64_t tap = 0; tap < time->kernel; tap++) {
            const int64_t t = phase_origin(time, moment, tap);
            for (int64_t h = 0; h < l->rows.phases; h++) {
                const int64_t top = phase_origin(height, p->rows.first, h);
                const range rows =
                    places_inside(height, top, t >= 0 && t < time->in ? copy.rows : 0);
                copy.row = step_between(rows, height, x->axis[AXIS_H]);
                for (int64_t w = 0; w < l->columns.phases; w++, plane += l->plane_pitch) {
                    const int64_t left = phase_origin(width, p->columns.first, w);
                    const range columns = places_inside(width, left, copy.columns);
                    if (rows.count == 0 || columns.count == 0) {
                        KERNEL(gather_planes)(plane, &copy, NULL, (range){0, 0}, columns);
                        continue;
                    }
                    copy.column = step_between(columns, width, x->axis[AXIS_W]);
                    const int64_t offset = sample * x->sample + channels.first * x->channel +
                                           t * x->axis[AXIS_T] +
                                           (top + rows.first * height->stride) * x->axis[AXIS_H] +
                                           (left + columns.first * width->stride) * x->axis[AXIS_W];
                    KERNEL(gather_planes)(plane, &copy, (const real *)x->data + offset, rows,
                                          columns);
                }
            }
        }
    }
}

static real *first_output(const convolution *conv, const patch *p, int64_t frame, int64_t channel)
{
    const images *y = &conv->y;
    int64_t sample = p->frames.first + frame;
    const int64_t moment = next_digit(&sample, conv->axis[AXIS_T].out);
    return (real *)y->data + sample * y->sample + channel * y->channel + moment * y->axis[AXIS_T] +
           p->rows.first * y->axis[AXIS_H] + p->columns.first * y->axis[AXIS_W];
}

bool KERNEL(lies_in_place)(const convolution *conv, const patch *p, const patch_layout *l)
{
    const int64_t *step = conv->y.axis;
    const bool rows_follow = l->columns.halo == 0 && step[AXIS_H] == l->frame_pitch;
    return (step[AXIS_W] == 1 || p->columns.count == 1) && (rows_follow || p->rows.count == 1) &&
           l->frames == 1;
}

real *KERNEL(patch_in_place)(const convolution *conv, const patch *p, const patch_layout *l)
{
    return KERNEL(lies_in_place)(conv, p, l) ? first_output(conv, p, 0, 0) : NULL;
}

static planes output_planes(const convolution *conv, const patch *p, const patch_layout *l,
                            int64_t pitch, range channels)
{
    return (planes){
        .channels = channels.count,
        .rows = p->rows.count,
        .columns = p->columns.count,
        .dense_channel = pitch,
        .dense_row = l->frames * l->frame_pitch,
        .channel = conv->y.channel,
        .row = conv->y.axis[AXIS_H],
        .column = conv->y.axis[AXIS_W],
    };
}

void KERNEL(store_patch)(real *rows, int64_t pitch, const convolution *conv, const patch *p,
                         const patch_layout *l, range channels)
{
    const planes copy = output_planes(conv, p, l, pitch, channels);
    for (int64_t frame = 0; frame < l->frames; frame++)
        KERNEL(scatter_planes)(rows + frame * l->frame_pitch, &copy,
                               first_output(conv, p, frame, channels.first));
}

void KERNEL(load_patch)(real *rows, int64_t pitch, const convolution *conv, const patch *p,
                        const patch_layout *l, range channels)
{
    const planes copy = output_planes(conv, p, l, pitch, channels);
    for (int64_t frame = 0; frame < l->frames; frame++)
        KERNEL(gather_planes)(rows + frame * l->frame_pitch, &copy,
                              first_output(conv, p, frame, channels.first), (range){0, copy.rows},
                              (range){0, copy.columns});
}

static copy_work work_of(double planes, int64_t rows, int64_t columns, int64_t step,
                         int64_t widest_step, bool adjacent)
{
    copy_work work = {.rows = planes * (double)rows, .planes = planes};
    const double vectors = work.rows * (double)ceil_div(columns, LANES);
    if (step >= 1 && step <= widest_step)
        work.vectors = vectors * (double)step;
    else if (adjacent)
        work.transposed_vectors = vectors;
    else
        work.elements = work.rows * (double)columns;
    return work;
}

static double frames_of(const patch_grid *grid)
{
    return (double)grid->whole.frames * (double)(grid->parts.rows * grid->parts.columns);
}

copy_work KERNEL(staging_work)(const convolution *conv, const patch_grid *grid,
                               const patch_layout *l)
{
    const int64_t planes = conv->axis[AXIS_T].kernel * l->rows.phases * l->columns.phases;
    return work_of(frames_of(grid) * (double)planes, patch_at(grid, 0).rows.count + l->rows.halo,
                   l->frame_pitch, conv->x.axis[AXIS_W] * conv->axis[AXIS_W].stride, 2,
                   conv->x.channel == 1 && conv->groups * conv->inputs > LANES / 4);
}

copy_work KERNEL(storing_work)(const convolution *conv, const patch_grid *grid,
                               const patch_layout *l)
{
    const patch first = patch_at(grid, 0);
    if (KERNEL(lies_in_place)(conv, &first, l))
        return (copy_work){0};
    return work_of(frames_of(grid), first.rows.count, first.columns.count, conv->y.axis[AXIS_W],
                   VECTOR_BYTES == 64 ? 2 : 1,
                   conv->y.channel == 1 && conv->groups * conv->outputs > LANES / 4);
}
