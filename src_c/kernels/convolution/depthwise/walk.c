#include "kernels/convolution/depthwise/walk.h"

#include "core/scratch.h"

typedef struct {
    conv_axis axis;
    walk_kind kind;
    bool adjoint;
    int64_t source_unit, tap_unit; /* in elements, and in taps of the whole filter */
    int64_t most, source_step, target_step;
    segment *segments; /* NULL while they are only counted */
    lane_masks *masks;
    int64_t period; /* between the taps of a segment, or 0 if each stands alone */
} course;

/* Where the sources of a target are counted from. */
static int64_t base_of(const course *c, int64_t target)
{
    const conv_axis *a = &c->axis;
    return c->adjoint ? floor_div(target + a->pad, a->stride) : target * a->stride - a->pad;
}

/* Returns false if the tap joins this target to no source, in bounds or not. */
static bool find_source(const course *c, int64_t target, int64_t tap, int64_t *source)
{
    const conv_axis *a = &c->axis;
    const int64_t shifted = target + a->pad - tap * a->dilation;
    *source = c->adjoint ? floor_div(shifted, a->stride) : base_of(c, target) + tap * a->dilation;
    return !c->adjoint || *source * a->stride == shifted;
}

static bool meets_no_edge(const course *c, int64_t target, int64_t count)
{
    const int64_t reach = (c->axis.kernel - 1) * c->axis.dilation;
    const int64_t first = base_of(c, target),
                  last = base_of(c, target + (count - 1) * c->target_step);
    return count == c->most && (c->adjoint ? first * c->axis.stride >= reach && last < c->axis.in
                                           : first >= 0 && last + reach < c->axis.in);
}

static bool place_strip(segment *s, const course *c, int64_t target, int64_t count, int64_t tap)
{
    if (!find_source(c, target, tap, &s->source))
        return false;
    for (int64_t i = 0; i < count + s->taps - 1; i++) {
        const int64_t at = s->source + i * c->source_step;
        s->places |= (uint32_t)(at >= 0 && at < c->axis.in) << i;
    }
    return s->places != 0;
}

/* The stride is 1 or 2. */
static bool place_lanes(segment *s, lane_masks *masks, const course *c, int64_t target,
                        int64_t count, int64_t tap)
{
    int64_t length = (count - 1) * c->axis.stride + 1;
    const bool odd = !find_source(c, target, tap, &s->source);
    if (c->adjoint) {
        s->source += odd;
        length = ceil_div(count - odd, c->axis.stride);
    }
    const int64_t begin = -s->source, end = min64(c->axis.in - s->source, length);
    masks->low = mask_between(begin, end);
    masks->high = c->adjoint ? veq(vzip_low(vsplat(1), vzero()), vsplat(!odd))
                             : mask_between(begin - LANES, end - LANES);
    return max64(begin, 0) < end;
}

/* Lists a stop's segments from `first` on, and returns where they end. */
static int64_t list_segments(const course *c, int64_t first, int64_t target, int64_t count)
{
    const int64_t kernel = c->axis.kernel, period = c->period ? c->period : kernel;
    int64_t found = first;
    for (int64_t phase = 0; phase < min64(period, kernel); phase++)
        for (int64_t tap = phase, taps; tap < kernel; tap += taps * period) {
            taps = even_block(ceil_div(kernel - tap, period), LONGEST_SEGMENT, 1);
            const int64_t head = c->adjoint ? tap + (taps - 1) * period : tap;
            segment s = {.tap = (int32_t)(head * c->tap_unit), .taps = (int32_t)taps};
            lane_masks masks = {0};
            if (c->kind == IN_LANES ? !place_lanes(&s, &masks, c, target, count, head)
                                    : !place_strip(&s, c, target, count, head))
                continue;
            s.source = (s.source - base_of(c, target)) * c->source_unit;
            if (c->segments) {
                c->masks[found] = masks;
                s.masks = &c->masks[found];
                c->segments[found] = s;
            }
            found++;
        }
    return found;
}

static load_kind load_of(const course *c, bool inside)
{
    if (c->kind == IN_LANES && c->axis.stride > 1)
        return c->adjoint ? LOAD_SPREAD : LOAD_ALTERNATE;
    return c->kind == IN_LANES && !inside ? LOAD_MASKED : LOAD_WHOLE;
}

/* Returns the number of segments. Unless there is room for them, it only counts the stops. */
static int64_t list_stops(walk *w, const course *c, int64_t target_unit)
{
    int64_t segments = 0;
    w->count = 0;
    for (int64_t phase = 0; phase < min64(c->target_step, c->axis.out); phase++) {
        stop s = {0};
        bool was_inside = false;
        for (int64_t target = phase; target < c->axis.out; target += c->most * c->target_step) {
            s.count = min64(ceil_div(c->axis.out - target, c->target_step), c->most);
            const bool inside = meets_no_edge(c, target, s.count);
            if (!inside || !was_inside) {
                s.segments = c->segments ? c->segments + segments : NULL;
                s.segment_count = list_segments(c, segments, target, s.count) - segments;
                s.load = load_of(c, inside);
                segments += s.segment_count;
            }
            was_inside = inside;
            s.source = s.segment_count ? base_of(c, target) * c->source_unit : 0;
            s.target = target * target_unit;
            if (c->segments)
                w->stops[w->count] = s;
            w->count++;
        }
    }
    return segments;
}

thnn_status KERNEL(plan_walk)(walk *w, const convolution *conv, int axis, walk_kind kind,
                              bool adjoint)
{
    const conv_axis *a = &conv->axis[axis];
    course c = {
        *a, kind, adjoint, conv->x.axis[axis], .tap_unit = 1, .source_step = 1, .target_step = 1};
    c.most = kind == IN_LANES ? LANES : kind == IN_STRIPS ? STRIP : 1;
    for (int i = AXIS_W; i > axis; i--)
        c.tap_unit *= conv->axis[i].kernel;
    if (kind != IN_LANES) {
        /* Results share loads if they lie as far apart as taps do. That must leave enough of them.
         */
        const int64_t common = gcd64(a->stride, a->dilation), spacing = a->dilation / common;
        const bool shares =
            kind == IN_STRIPS && a->out / (adjoint ? a->stride : 1) >= STRIP / 2 * (spacing - 1);
        c.source_step = c.target_step = shares ? spacing : 1;
        *(adjoint ? &c.target_step : &c.source_step) *= a->stride;
        c.period = shares ? a->stride / common : 0;
    }
    w->source_step = c.source_step * c.source_unit;
    w->target_step = c.target_step * conv->y.axis[axis];
    w->tap_step = (adjoint ? -c.period : c.period) * c.tap_unit;

    const int64_t segments = list_stops(w, &c, 0) + 1;
    TAKE_SCRATCH(c.segments, segments);
    TAKE_SCRATCH(c.masks, segments);
    TAKE_SCRATCH(w->stops, w->count);
    list_stops(w, &c, conv->y.axis[axis]);
    return THNN_OK;
}
