/* Chooses between the two packings. */
#include "kernels/convolution/packed.h"

#include "kernels/convolution/panels.h"
#include "kernels/convolution/winograd/winograd.h"
#include "kernels/gemm/block.h"

static bool is_planar(const convolution *conv)
{
    return is_pointwise(&conv->axis[AXIS_T]) && conv->axis[AXIS_T].in == 1;
}

static int64_t panels_length(const convolution *conv)
{
    return is_planar(conv) && panels_are_able(conv) ? panel_elements(conv) : 0;
}

static int64_t winograd_length(const convolution *conv)
{
    return is_planar(conv) && winograd_is_able(conv) ? KERNEL(winograd_packed_elements)(conv) : 0;
}

/* A network's weights do not stay in cache, and Winograd's are four times as many. */
static double bound_by_memory(double cycles, int64_t elements)
{
    const double bytes_per_cycle = 8;
    return fmax(cycles, (double)elements * sizeof(real) / bytes_per_cycle);
}

int64_t KERNEL(choose_packing)(const convolution *conv)
{
    const conv_method method = chosen_conv_method;
    const int64_t transformed = method == CONV_DIRECT ? 0 : winograd_length(conv);
    const int64_t direct = panels_length(conv);
    if (conv_pixels(conv) == 0)
        return 0;
    if (transformed && (method == CONV_WINOGRAD_IF_ABLE ||
                        bound_by_memory(winograd_cycles(conv, true), transformed) <
                            bound_by_memory(product_cycles(conv_multiplications(conv)),
                                            conv->groups * conv->outputs * panel_depth(conv))))
        return transformed;
    /* A narrower register tile is bound by its loads. */
    return 2 * conv->outputs > 3 * LANES ? direct : 0;
}

bool KERNEL(packing_fits)(const convolution *conv, int64_t elements)
{
    return elements > 0 && (elements == panels_length(conv) || elements == winograd_length(conv));
}

void KERNEL(conv_pack)(const convolution *conv, void *packed, int64_t elements)
{
    memset(packed, 0, (size_t)elements * sizeof(real)); /* the gaps */
    (elements == panels_length(conv) ? KERNEL(pack_panels) : KERNEL(winograd_pack))(conv, packed);
}

thnn_status KERNEL(conv_forward_packed)(const convolution *conv, const void *packed,
                                        int64_t elements)
{
    if (conv_pixels(conv) == 0)
        return THNN_OK;
    return elements == panels_length(conv) ? KERNEL(panels_forward)(conv, packed)
                                           : KERNEL(winograd_forward)(conv, packed);
}
