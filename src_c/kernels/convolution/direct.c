/* Brings each pass to the form that the direct method takes. A data gradient is a forward
 * convolution for each phase of the stride. */
#include "kernels/convolution/direct.h"

#include "kernels/map.h"

static void move_axis(convolution *conv, int to, int from)
{
    conv->axis[to] = conv->axis[from];
    conv->x.axis[to] = conv->x.axis[from];
    conv->y.axis[to] = conv->y.axis[from];
    conv->w.axis[to] = conv->w.axis[from];
    conv->axis[from] = UNIT_AXIS;
}

/* Joins axes that the filter does not span, so that rows are long. */
static convolution with_long_rows(const convolution *given)
{
    convolution conv = *given;
    conv_axis *row = &conv.axis[AXIS_W];
    for (int turn = 0; turn < 2 && is_pointwise(row); turn++) {
        const conv_axis *above = &conv.axis[AXIS_H];
        const bool joins = is_pointwise(above) &&
                           conv.x.axis[AXIS_H] == row->in * conv.x.axis[AXIS_W] &&
                           conv.y.axis[AXIS_H] == row->in * conv.y.axis[AXIS_W];
        if (row->in == 1)
            move_axis(&conv, AXIS_W, AXIS_H);
        else if (joins)
            row->in = row->out = row->in * above->in;
        else if (!is_pointwise(above) || above->in > 1)
            break;
        move_axis(&conv, AXIS_H, AXIS_T);
    }
    return conv;
}

static void plan_forward(direct_plan *plan, const convolution *conv, int threads)
{
    const convolution joined = with_long_rows(conv);
    KERNEL(direct_plan_forward)(plan, &joined, threads);
}

/* Without padding, rows near the edge of a small image meet only a few of the taps. Taking each row
 * as a phase of its own spares those products with zeros, if there are enough to a row. */
static bool takes_rows_apart(const convolution *conv)
{
    const conv_axis *height = &conv->axis[AXIS_H];
    return 4 * height->out * height->stride < 3 * height->in && conv->inputs >= LANES &&
           conv->batch * conv->axis[AXIS_W].in >= 4 * LANES * conv->axis[AXIS_W].stride;
}

/* The distance between the inputs of a phase. */
static int64_t phase_spacing(const convolution *conv, int axis)
{
    return axis == AXIS_H && takes_rows_apart(conv) ? conv->axis[axis].in : conv->axis[axis].stride;
}

static int64_t phase_count(const convolution *conv, int axis)
{
    return min64(phase_spacing(conv, axis), conv->axis[axis].in);
}

/* Inputs that are a stride apart meet the same taps. The gradient of such a phase is a convolution
 * of y, with stride 1, by those taps in reverse. */
static convolution adjoint_phase(const convolution *conv, int64_t number)
{
    convolution phase = reversed(conv);
    for (int i = SPATIAL_AXES - 1; i >= 0; i--) {
        const conv_axis *axis = &conv->axis[i];
        const int64_t first = next_digit(&number, phase_count(conv, i));
        const int64_t count = ceil_div(axis->in - first, phase_spacing(conv, i));
        const int64_t common = gcd64(axis->stride, axis->dilation);
        const int64_t period = axis->stride / common, dilation = axis->dilation / common;

        /* The phase's tap m joins its first input to output `reached - m * dilation`. Keep the taps
         * that join some input to some output. */
        const int64_t tap = first_tap(axis, first);
        const int64_t reached = (first + axis->pad - tap * axis->dilation) / axis->stride;
        const int64_t begin = max64(ceil_div(reached - axis->out + 1, dilation), 0);
        const int64_t end = min64(floor_div(reached + count - 1, dilation) + 1,
                                  ceil_div(axis->kernel - tap, period));
        const int64_t taps = max64(end - begin, 0), last = taps ? end - 1 : 0;
        phase.axis[i] = (conv_axis){
            .in = axis->out,
            .out = count,
            .kernel = taps,
            .stride = 1,
            .dilation = dilation,
            .pad = last * dilation - reached,
        };
        phase.w.data = (real *)phase.w.data + (taps ? tap + last * period : 0) * conv->w.axis[i];
        phase.w.axis[i] *= taps > 1 ? -period : 0;
        phase.y.data = (real *)phase.y.data + first * conv->x.axis[i];
        phase.y.axis[i] *= count > 1 ? axis->stride : 0;
    }
    return phase;
}

static int64_t count_phases(const convolution *conv, conv_pass pass)
{
    int64_t phases = 1;
    for (int axis = 0; pass == PASS_GRAD_INPUT && axis < SPATIAL_AXES; axis++)
        phases *= phase_count(conv, axis);
    return phases;
}

/* Returns false if the phase meets no taps, as most do where the stride exceeds the filter. */
static bool find_phase(convolution *phase, const convolution *conv, conv_pass pass, int64_t number)
{
    *phase = pass == PASS_GRAD_INPUT ? adjoint_phase(conv, number) : *conv;
    return conv_taps(phase) > 0;
}

static void fill_with_bias(const convolution *conv)
{
    const images *x = &conv->x;
    const thnn_tensor whole = {
        .data = x->data,
        .dtype = REAL_DTYPE,
        .rank = 6,
        .size = {conv->batch, conv->groups, conv->inputs, conv->axis[AXIS_T].in,
                 conv->axis[AXIS_H].in, conv->axis[AXIS_W].in},
        .stride = {x->sample, conv->inputs * x->channel, x->channel, x->axis[AXIS_T],
                   x->axis[AXIS_H], x->axis[AXIS_W]},
    };
    thnn_tensor bias = whole;
    bias.data = (void *)conv->bias.data;
    memcpy(bias.stride, (int64_t[6]){0, conv->bias.group, conv->bias.channel},
           6 * sizeof *bias.stride);
    KERNEL(map)(&whole,
                bias.data ? EXPRESSION(identity, {&bias}) : EXPRESSION(constant, .settings = {0}));
}

cost KERNEL(direct_cost)(const convolution *conv, conv_pass pass)
{
    enum { SAMPLES = 4 }; /* of the phases, which stand for all */
    if (pass == PASS_GRAD_WEIGHT) {
        const convolution joined = with_long_rows(conv);
        return KERNEL(direct_weight_cost)(&joined);
    }
    const int64_t phases = count_phases(conv, pass);
    int64_t busy = 0;
    cost total = {0};
    for (int64_t number = 0; number < phases; number++) {
        convolution phase;
        direct_plan plan;
        if (!find_phase(&phase, conv, pass, number) || busy++ >= SAMPLES)
            continue;
        plan_forward(&plan, &phase, 1);
        const cost one = KERNEL(direct_forward_cost)(&plan);
        for (int i = 0; i < COST_TERMS; i++)
            total.terms[i] =
                (cost_term){total.terms[i].count + one.terms[i].count, one.terms[i].cycles};
    }
    for (int i = 0; busy > SAMPLES && i < COST_TERMS; i++)
        total.terms[i].count *= (double)busy / SAMPLES;
    const conv_axis *a = conv->axis;
    const int64_t elements =
        conv->batch * conv->groups * conv->inputs * a[AXIS_T].in * a[AXIS_H].in * a[AXIS_W].in;
    total.terms[COST_TERMS - 1] = (cost_term){busy < phases ? (double)elements / LANES : 0, 3};
    return total;
}

thnn_status KERNEL(direct_pass)(const convolution *conv, conv_pass pass, double scale)
{
    if (pass == PASS_GRAD_WEIGHT) {
        const convolution joined = with_long_rows(conv);
        return KERNEL(direct_backward_weight)(&joined, scale);
    }
    SCRATCH_SCOPE;
    convolution phase;
    direct_plan plan;
    const int threads = thnn_get_num_threads(); /* once, so that both turns plan alike */
    const int64_t phases = count_phases(conv, pass);
    int64_t busy = 0, workers = 1, scratch_bytes = 0, packed_elements = 0;
    for (int64_t number = 0; number < phases; number++) {
        if (!find_phase(&phase, conv, pass, number))
            continue;
        busy++;
        plan_forward(&plan, &phase, threads);
        workers = max64(workers, plan.workers);
        scratch_bytes = max64(scratch_bytes, plan.scratch_bytes);
        packed_elements = max64(packed_elements, plan.packed_elements);
    }
    team t;
    real *packed;
    TAKE_SCRATCH(packed, packed_elements);
    TRY(team_form(&t, (int)workers, scratch_bytes));
    if (busy < phases && !conv->accumulate)
        fill_with_bias(conv);
    if (busy == 1) /* it is planned already */
        KERNEL(direct_forward)(&plan, &t, packed);
    for (int64_t number = 0; busy > 1 && number < phases; number++)
        if (find_phase(&phase, conv, pass, number)) {
            plan_forward(&plan, &phase, threads);
            KERNEL(direct_forward)(&plan, &t, packed);
        }
    return THNN_OK;
}
