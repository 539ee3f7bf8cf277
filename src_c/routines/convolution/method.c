#include "kernels/convolution/convolution.h"

_Atomic conv_method chosen_conv_method = CONV_FASTEST;

void thnn_set_fast_convolution(bool on) { chosen_conv_method = on ? CONV_FASTEST : CONV_DIRECT; }
