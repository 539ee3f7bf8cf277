/* thnn: Torch's THNN kernels, with SIMD and OpenMP.
 *
 * A routine checks all of its arguments before it writes anything. It returns THNN_OK, or a status
 * whose reason thnn_last_error() gives. It never prints, aborts or exits.
 *
 * The Python bindings, their docstrings and the routine reference are generated from the headers
 * that have an @family comment. tools/headers.py describes the notation. */
#ifndef THNN_H
#define THNN_H

#include "thnn/activation.h"
#include "thnn/convolution.h"
#include "thnn/core.h"
#include "thnn/criterion.h"
#include "thnn/inference.h"
#include "thnn/linear.h"
#include "thnn/normalization.h"
#include "thnn/padding.h"
#include "thnn/pooling.h"
#include "thnn/random.h"
#include "thnn/recurrent.h"
#include "thnn/resampling.h"
#include "thnn/softmax.h"
#include "thnn/sparse.h"
#include "thnn/unfold.h"

#endif
