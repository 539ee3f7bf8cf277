/* Chooses a method for each pass, by its estimated cost. */
#include "kernels/convolution/depthwise/depthwise.h"
#include "kernels/convolution/direct.h"
#include "kernels/convolution/product.h"
#include "kernels/convolution/scatter.h"
#include "kernels/convolution/winograd/winograd.h"

/* Comparing the methods takes about as long as so few multiplications do by any of them. */
enum { FEW_MULTIPLICATIONS = 4000 };

static cost cost_of(const convolution *conv, conv_pass pass, conv_method method)
{
    tiling t;
    switch (method) {
    case BY_PATCHES:
        return KERNEL(direct_cost)(conv, pass);
    case BY_STENCILS:
        return KERNEL(depthwise_cost)(conv, pass);
    case BY_PRODUCT:
        return KERNEL(product_cost)(conv, pass);
    case BY_SCATTER:
        return pass == PASS_GRAD_INPUT ? KERNEL(scatter_cost)(conv) : UNABLE;
    default:
        if (!KERNEL(plan_tiling)(&t, conv, pass, method))
            return UNABLE;
        return pass == PASS_GRAD_WEIGHT ? KERNEL(winograd_weight_cost)(&t)
                                        : KERNEL(winograd_forward_cost)(&t, false);
    }
}

static conv_method choose_method(const convolution *conv, conv_pass pass)
{
    const uint32_t allowed = allowed_conv_methods;
    conv_method best = BY_PATCHES;
    if (conv->ramp.present)
        return BY_STENCILS;
    if (allowed >> best & 1 && conv_multiplications(conv) < FEW_MULTIPLICATIONS)
        return best;
    double least = INFINITY;
    for (conv_method method = 0; method < CONV_METHODS; method++) {
        if (!(allowed >> method & 1))
            continue;
        const cost estimate = cost_of(conv, pass, method);
        if (cycles_of(estimate) < least) {
            least = cycles_of(estimate);
            best = method;
            if (conv_cost_witness)
                *conv_cost_witness = estimate;
        }
    }
    return best;
}

/* On a small image, the outer taps of a filter may only ever meet padding. */
static convolution without_idle_taps(const convolution *given)
{
    convolution conv = *given;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        conv_axis *a = &conv.axis[i];
        if (a->pad == 0)
            continue;
        const int64_t first = max64(ceil_div(a->pad - (a->out - 1) * a->stride, a->dilation), 0);
        const int64_t end = min64(ceil_div(a->in + a->pad, a->dilation), a->kernel);
        if (first >= end)
            continue;
        conv.w.data = (real *)conv.w.data + first * conv.w.axis[i];
        a->pad -= first * a->dilation;
        a->kernel = end - first;
        if (a->out == 1 && a->kernel == 1)
            a->stride = a->dilation = 1;
    }
    return conv;
}

/* With stride 1, the data gradient is a convolution by the same weights, and has their gradient
 * too. Few outputs, which would leave lanes idle, are then inputs. */
static convolution for_weight_gradient(const convolution *conv)
{
    if (conv->outputs >= LANES || conv->inputs < LANES)
        return *conv;
    convolution back = reversed(conv);
    for (int i = 0; i < SPATIAL_AXES; i++) {
        const conv_axis *a = &conv->axis[i];
        back.axis[i].pad = (a->kernel - 1) * a->dilation - a->pad;
        if (a->stride > 1 || back.axis[i].pad < 0)
            return *conv;
        back.w.data = (real *)back.w.data + (a->kernel - 1) * conv->w.axis[i];
        back.w.axis[i] *= -1;
    }
    const conv_pass pass = PASS_GRAD_WEIGHT;
    const double own = cycles_of(cost_of(conv, pass, choose_method(conv, pass)));
    const double other = cycles_of(cost_of(&back, pass, choose_method(&back, pass)));
    return other < 0.7 * own ? back : *conv; /* by more than the estimates' error */
}

thnn_status KERNEL(convolve)(const convolution *given, conv_pass pass, double scale)
{
    convolution trimmed = without_idle_taps(given);
    const convolution *conv = &trimmed;
    if (conv->batch == 0 || (conv_pixels(conv) == 0 && pass != PASS_GRAD_INPUT))
        return THNN_OK;
    if (pass == PASS_GRAD_WEIGHT)
        trimmed = for_weight_gradient(conv);
    const conv_method method = conv_pixels(conv) ? choose_method(conv, pass) : BY_PATCHES;
    latest_conv_method = method;
    tiling t;
    switch (method) {
    case BY_PATCHES:
        return KERNEL(direct_pass)(conv, pass, scale);
    case BY_STENCILS:
        return KERNEL(depthwise_pass)(conv, pass, scale);
    case BY_PRODUCT:
        return KERNEL(product_pass)(conv, pass, scale);
    case BY_SCATTER:
        return KERNEL(scatter_backward_data)(conv);
    default:
        KERNEL(plan_tiling)(&t, conv, pass, method);
        return pass == PASS_GRAD_WEIGHT ? KERNEL(winograd_backward_weight)(&t, scale)
                                        : KERNEL(winograd_forward)(&t, NULL);
    }
}
