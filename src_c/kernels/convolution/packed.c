/* Chooses between the two packings: panels, which serve both methods, and Winograd's points. */
#include "kernels/convolution/packed.h"

#include "kernels/convolution/panels.h"
#include "kernels/convolution/winograd/winograd.h"

/* A network's weights do not stay in cache, and their points are four times as many. For this few
 * tiles, computing the points again costs less than waiting for them. */
enum { FEW_TILES = 24 };

static bool is_planar(const convolution *conv)
{
    return is_pointwise(&conv->axis[AXIS_T]) && conv->axis[AXIS_T].in == 1;
}

static int64_t panels_length(const convolution *conv)
{
    const bool able = is_planar(conv) && panels_are_able(conv);
    return able ? capped_product(conv->groups, panel_elements(conv)) : 0;
}

static int64_t winograd_length(const convolution *conv)
{
    return is_planar(conv) && winograd_is_able(conv) ? KERNEL(winograd_packed_elements)(conv) : 0;
}

int64_t KERNEL(choose_packing)(const convolution *conv)
{
    if (conv_pixels(conv) == 0)
        return 0;
    /* A narrower register tile is bound by its loads. */
    const int64_t panels = 2 * conv->outputs > 3 * LANES ? panels_length(conv) : 0;
    if (takes_winograd(conv) && (tile_count(conv) > FEW_TILES || !panels))
        return winograd_length(conv);
    return panels;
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

thnn_status KERNEL(conv_forward_packed)(const convolution *given, const void *packed,
                                        int64_t elements)
{
    if (conv_pixels(given) == 0)
        return THNN_OK;
    if (elements != panels_length(given))
        return KERNEL(winograd_forward)(given, packed);
    convolution conv = *given;
    conv.w = (filters){.data = (void *)packed, .group = panel_elements(given)};
    conv.in_panels = true;
    return takes_winograd(&conv) ? KERNEL(winograd_forward)(&conv, NULL)
                                 : KERNEL(panels_forward)(&conv);
}
