#include "kernels/convolution/packed.h"

#include "kernels/convolution/depthwise/depthwise.h"
#include "kernels/convolution/direct.h"
#include "kernels/convolution/product.h"
#include "kernels/convolution/windows.h"
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/convolution/winograd/winograd.h"

/* A network's weights do not stay in cache, and their points are several times as many. Most of
 * the waiting for them and the arithmetic overlap. */
static double with_streaming(double cycles, int64_t elements)
{
    enum { BYTES_PER_CYCLE = 5 };
    const double waiting = (double)elements * sizeof(real) / BYTES_PER_CYCLE;
    return fmax(cycles, waiting) + fmin(cycles, waiting) / 3;
}

/* The remainder by CONV_METHODS is the method, so that no two have the same length. */
static int64_t packing_length(const convolution *conv, conv_pass pass, conv_method method)
{
    tiling t;
    if (!KERNEL(plan_tiling)(&t, conv, pass, method))
        return 0;
    return round_up(KERNEL(winograd_packed_elements)(&t), CONV_METHODS) + method;
}

/* The choice must not depend on the layout, and packings are mostly used with channels last. */
static convolution as_channels_last(const convolution *given)
{
    convolution conv = *given;
    conv.x = conv.y = (images){.channel = 1, .axis[AXIS_W] = LANES};
    return conv;
}

static conv_method cheapest_tiling(const convolution *given, conv_pass pass, bool packs_points,
                                   double *least)
{
    const convolution conv = as_channels_last(given);
    conv_method best = BY_TILES;
    *least = INFINITY;
    const uint32_t allowed = allowed_conv_methods;
    for (conv_method method = BY_TILES; method < CONV_METHODS; method++) {
        tiling t;
        if (!(allowed >> method & 1) || !KERNEL(plan_tiling)(&t, &conv, pass, method))
            continue;
        /* A transform's points may be packed, or else be computed in each call. */
        for (int ready = method == BY_TILES; ready <= (packs_points || method == BY_TILES);
             ready++) {
            const conv_method packing = ready ? method : BY_TILES;
            const double cycles =
                with_streaming(cycles_of(KERNEL(winograd_forward_cost)(&t, ready)),
                               packing_length(&conv, pass, packing));
            if (cycles < *least && (ready || pass == PASS_OUTPUT)) {
                *least = cycles;
                best = packs_points ? packing : method;
            }
        }
    }
    return best;
}

int64_t KERNEL(choose_packing)(const convolution *conv, conv_pass pass, conv_method *method)
{
    if (conv_pixels(conv) == 0)
        return 0;
    double cycles;
    *method = cheapest_tiling(conv, pass, true, &cycles);
    const convolution last = as_channels_last(conv);
    if (pass == PASS_OUTPUT && cycles_of(KERNEL(windows_cost)(&last)) < cycles) {
        cycles = cycles_of(KERNEL(windows_cost)(&last));
        *method = BY_TILES;
    }
    /* Few outputs leave lanes idle, and other methods may then do better even without a packing. */
    if (2 * (pass == PASS_OUTPUT ? conv->outputs : conv->inputs) <=
            (conv_taps(conv) > 1 ? 3 : 1) * LANES &&
        allowed_conv_methods >> BY_PATCHES & 1 &&
        cycles > fmin(cycles_of(KERNEL(direct_cost)(&last, pass)),
                      cycles_of(KERNEL(depthwise_cost)(&last, pass))))
        return 0;
    return packing_length(conv, pass, *method);
}

bool KERNEL(packing_fits)(const convolution *conv, conv_pass pass, int64_t elements)
{
    const conv_method method = elements % CONV_METHODS;
    return method >= BY_TILES && elements == packing_length(conv, pass, method);
}

thnn_status KERNEL(conv_pack)(const convolution *conv, conv_pass pass, conv_method method,
                              void *packed)
{
    tiling t;
    KERNEL(plan_tiling)(&t, conv, pass, method);
    memset(packed, 0, (size_t)packing_length(conv, pass, method) * sizeof(real)); /* the gaps */
    return KERNEL(winograd_pack)(&t, packed);
}

thnn_status KERNEL(convolve_packed)(const convolution *given, conv_pass pass, const void *packed,
                                    int64_t elements)
{
    if (conv_pixels(given) == 0)
        return THNN_OK;
    tiling t;
    const conv_method method = latest_conv_method = elements % CONV_METHODS;
    KERNEL(plan_tiling)(&t, given, pass, method);
    if (method != BY_TILES || pass == PASS_GRAD_INPUT)
        return KERNEL(winograd_forward)(&t, packed);

    const filter_layout l = lay_out_all_filters(&t);
    convolution conv = *given;
    conv.packed = true;
    conv.w = (filters){(void *)packed,
                       group_filter_elements(&l),
                       l.chunks * l.matrices.elements,
                       l.matrices.row,
                       {0}};
    if (cycles_of(KERNEL(product_cost)(&conv, PASS_OUTPUT)) < INFINITY) {
        latest_conv_method = BY_PRODUCT;
        return KERNEL(product_pass)(&conv, PASS_OUTPUT, 1);
    }
    double cycles;
    const conv_method best = latest_conv_method = cheapest_tiling(&conv, pass, false, &cycles);
    if (cycles_of(KERNEL(windows_cost)(&conv)) < cycles) {
        latest_conv_method = BY_PATCHES;
        return KERNEL(windows_forward)(&conv);
    }
    KERNEL(plan_tiling)(&t, &conv, pass, best);
    return KERNEL(winograd_forward)(&t, best == BY_TILES ? packed : NULL);
}

bool KERNEL(ramps_unpacked)(const convolution *conv)
{
    return conv->inputs == 1 && conv->groups > 1 && conv->x.channel == 1 &&
           allowed_conv_methods >> BY_STENCILS & 1 &&
           cycles_of(KERNEL(depthwise_cost)(conv, PASS_OUTPUT)) < INFINITY;
}
