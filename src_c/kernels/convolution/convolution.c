/* Chooses a method for each pass, and turns data gradients into forward convolutions. */
#include "kernels/convolution/depthwise/depthwise.h"
#include "kernels/convolution/direct.h"
#include "kernels/convolution/spread.h"
#include "kernels/convolution/winograd/winograd.h"

static void move_axis(convolution *conv, int to, int from)
{
    conv->axis[to] = conv->axis[from];
    conv->x.axis[to] = conv->x.axis[from];
    conv->y.axis[to] = conv->y.axis[from];
    conv->w.axis[to] = conv->w.axis[from];
    conv->axis[from] = UNIT_AXIS;
}

/* Joins axes that the filter does not span, so that a 1 x 1 convolution has one long row and is a
 * plain matrix product. */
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

thnn_status KERNEL(conv_forward)(const convolution *conv)
{
    if (conv_pixels(conv) == 0)
        return THNN_OK;
    if (takes_winograd(conv))
        return KERNEL(winograd_forward)(conv, NULL);
    if (KERNEL(depthwise_is_able)(conv))
        return KERNEL(depthwise_forward)(conv);
    SCRATCH_SCOPE;
    direct_plan plan;
    team t;
    real *packed;
    plan_forward(&plan, conv, thnn_get_num_threads());
    TAKE_SCRATCH(packed, plan.packed_elements);
    TRY(team_form(&t, plan.workers, plan.scratch_bytes));
    KERNEL(direct_forward)(&plan, &t, packed);
    return THNN_OK;
}

/* Without padding, rows near the edge of a small image meet only a few of the taps. Taking each row
 * as a phase of its own spares those products with zeros, if there are enough to a row. */
static bool takes_rows_apart(const convolution *conv)
{
    const conv_axis *height = &conv->axis[AXIS_H];
    return !takes_winograd(conv) && 4 * height->out * height->stride < 3 * height->in &&
           conv->inputs >= LANES &&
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
    convolution phase = *conv;
    phase.inputs = conv->outputs;
    phase.outputs = conv->inputs;
    phase.x = conv->y;
    phase.y = conv->x;
    phase.w.input = conv->w.output;
    phase.w.output = conv->w.input;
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

/* Of a data gradient by phases: the products, the staging of y and the strided stores. */
static cost phased_cost(const convolution *conv)
{
    const conv_axis *height = &conv->axis[AXIS_H], *width = &conv->axis[AXIS_W];
    const double inputs = (double)conv->inputs, outputs = (double)conv->outputs;
    const int64_t columns = ceil_div(width->in, width->stride);
    const int64_t halo = ceil_div(width->kernel, width->stride) - 1;
    const double row_taps = (double)height->kernel / (double)height->stride;

    const double loads = row_taps * (double)width->kernel * (double)columns * outputs / LANES;
    const double staged = fmin(row_taps, 1) * (double)min64(width->stride, width->kernel) *
                          (double)ceil_div(columns + halo, LANES) * outputs;
    const double stored = (double)width->stride * (double)ceil_div(columns, LANES) * inputs;
    const bool interleaves = width->stride == 2 && VECTOR_BYTES == 64;
    const double scattered = width->stride == 1 ? 0 : (double)width->in * inputs;
    const double rows = (double)conv->groups * (double)conv_frames(conv) * (double)height->in;
    return (cost){{
        {rows * loads * inputs, 0.95},
        {rows * loads, 1.7},
        {rows * staged, 10},
        {rows * stored, 14},
        {rows * scattered * (interleaves ? 0.375 : 1), 4},
        {(double)height->stride * (double)width->stride, 2000},
    }};
}

void KERNEL(conv_costs)(const convolution *conv, cost costs[4])
{
    const convolution joined = with_long_rows(conv);
    costs[0] = direct_cost(conv);
    costs[1] = winograd_cost(conv);
    costs[2] = phased_cost(&joined);
    costs[3] = KERNEL(spread_cost)(&joined);
}

/* Where the estimates are close, phases are the safer choice. */
static bool takes_spreading(const convolution *conv)
{
    const conv_method method = chosen_conv_method;
    if (method == CONV_PHASED || takes_winograd(conv))
        return false;
    const double cycles = cycles_of(KERNEL(spread_cost)(conv));
    return cycles < INFINITY &&
           (method == CONV_SPREAD_IF_ABLE || 1.12 * cycles < cycles_of(phased_cost(conv)));
}

thnn_status KERNEL(conv_backward_data)(const convolution *conv)
{
    if (conv->batch == 0)
        return THNN_OK;
    if (!takes_winograd(conv) && KERNEL(depthwise_is_able)(conv))
        return KERNEL(depthwise_backward_data)(conv);
    const convolution joined = with_long_rows(conv);
    if (takes_spreading(&joined))
        return KERNEL(spread_backward_data)(&joined);
    int64_t phases = 1;
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        phases *= phase_count(conv, axis);
    if (phases == 1) {
        const convolution whole = adjoint_phase(conv, 0);
        return KERNEL(conv_forward)(&whole);
    }

    SCRATCH_SCOPE;
    direct_plan plan;
    const int threads = thnn_get_num_threads(); /* once, so that both turns plan alike */
    int64_t workers = 1, scratch_bytes = 0, packed_elements = 0;
    for (int64_t number = 0; number < phases; number++) {
        const convolution phase = adjoint_phase(conv, number);
        plan_forward(&plan, &phase, threads);
        workers = max64(workers, plan.workers);
        scratch_bytes = max64(scratch_bytes, plan.scratch_bytes);
        packed_elements = max64(packed_elements, plan.packed_elements);
    }
    team t;
    real *packed;
    TAKE_SCRATCH(packed, packed_elements);
    TRY(team_form(&t, (int)workers, scratch_bytes));
    for (int64_t number = 0; number < phases; number++) {
        const convolution phase = adjoint_phase(conv, number);
        plan_forward(&plan, &phase, threads);
        KERNEL(direct_forward)(&plan, &t, packed);
    }
    return THNN_OK;
}

thnn_status KERNEL(conv_backward_weight)(const convolution *conv, double scale)
{
    if (conv_pixels(conv) == 0)
        return THNN_OK;
    if (takes_winograd(conv))
        return KERNEL(winograd_backward_weight)(conv, scale);
    if (KERNEL(depthwise_is_able)(conv))
        return KERNEL(depthwise_backward_weight)(conv, scale);
    const convolution joined = with_long_rows(conv);
    return KERNEL(direct_backward_weight)(&joined, scale);
}
