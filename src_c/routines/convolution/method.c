#include "kernels/convolution/cost.h"

_Thread_local cost *conv_cost_witness;
_Atomic uint32_t allowed_conv_methods = ALL_CONV_METHODS;

void thnn_set_fast_convolution(bool on)
{
    allowed_conv_methods = on ? ALL_CONV_METHODS : EXACT_CONV_METHODS;
}
_Thread_local conv_method latest_conv_method;
