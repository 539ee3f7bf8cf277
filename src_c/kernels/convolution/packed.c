#include "kernels/convolution/packed.h"

#include "kernels/convolution/depthwise/depthwise.h"
#include "kernels/convolution/direct.h"
#include "kernels/convolution/product.h"
#include "kernels/convolution/winograd/spectra.h"
#include "kernels/convolution/winograd/winograd.h"

/* A network's weights do not stay in cache, and their points are several times as many. For this
 * few tiles, computing the points again costs less than waiting for them. */
enum { FEW_TILES = 24 };

/* The remainder by CONV_METHODS is the method, so that no two have the same length. */
static int64_t packing_length(const convolution *conv, conv_method method)
{
    tiling t;
    if (!KERNEL(plan_tiling)(&t, conv, false, method))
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

static conv_method cheapest_tiling(const convolution *given, bool packs_points, double *least)
{
    const convolution conv = as_channels_last(given);
    conv_method best = BY_TILES;
    *least = INFINITY;
    const uint32_t allowed = allowed_conv_methods;
    for (conv_method method = BY_TILES; method < CONV_METHODS; method++) {
        tiling t;
        if (!(allowed >> method & 1) || !KERNEL(plan_tiling)(&t, &conv, false, method))
            continue;
        const bool ready = method == BY_TILES || (packs_points && tile_count(&t) > FEW_TILES);
        const double cycles = cycles_of(KERNEL(winograd_forward_cost)(&t, ready));
        if (cycles < *least) {
            *least = cycles;
            best = ready || !packs_points ? method : BY_TILES;
        }
    }
    return best;
}

int64_t KERNEL(choose_packing)(const convolution *conv, conv_method *method)
{
    if (conv_pixels(conv) == 0)
        return 0;
    double cycles;
    *method = cheapest_tiling(conv, true, &cycles);
    /* Few outputs leave lanes idle, and other methods may then do better even without a packing. */
    const convolution last = as_channels_last(conv);
    if (2 * conv->outputs <= 3 * LANES && allowed_conv_methods >> BY_PATCHES & 1 &&
        cycles > fmin(cycles_of(KERNEL(direct_cost)(&last, PASS_OUTPUT)),
                      cycles_of(KERNEL(depthwise_cost)(&last, PASS_OUTPUT))))
        return 0;
    return packing_length(conv, *method);
}

bool KERNEL(packing_fits)(const convolution *conv, int64_t elements)
{
    const conv_method method = elements % CONV_METHODS;
    return method >= BY_TILES && elements == packing_length(conv, method);
}

thnn_status KERNEL(conv_pack)(const convolution *conv, conv_method method, void *packed)
{
    tiling t;
    KERNEL(plan_tiling)(&t, conv, false, method);
    memset(packed, 0, (size_t)packing_length(conv, method) * sizeof(real)); /* the gaps */
    return KERNEL(winograd_pack)(&t, packed);
}

thnn_status KERNEL(conv_forward_packed)(const convolution *given, const void *packed,
                                        int64_t elements)
{
    if (conv_pixels(given) == 0)
        return THNN_OK;
    tiling t;
    const conv_method method = elements % CONV_METHODS;
    KERNEL(plan_tiling)(&t, given, false, method);
    if (method != BY_TILES)
        return KERNEL(winograd_forward)(&t, packed);

    const filter_layout l = lay_out_all_filters(&t);
    convolution conv = *given;
    conv.packed = true;
    conv.w = (filters){(void *)packed,
                       group_filter_elements(&l),
                       l.chunks * l.matrices.elements,
                       l.matrices.row,
                       {0}};
    if (cycles_of(KERNEL(product_cost)(&conv, PASS_OUTPUT)) < INFINITY)
        return KERNEL(product_pass)(&conv, PASS_OUTPUT, 1);
    double cycles;
    const conv_method best = cheapest_tiling(&conv, false, &cycles);
    KERNEL(plan_tiling)(&t, &conv, false, best);
    return KERNEL(winograd_forward)(&t, best == BY_TILES ? packed : NULL);
}
