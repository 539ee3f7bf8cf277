"""Max pooling that tells where it found each maximum, and its undoing."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn.onnx._export._net import FLOAT, INTEGER, Lengths, Net, Tensor, Term
from thnn.onnx._export._padding import extended
from thnn.onnx._export._pooling import trailing_pad, window_attributes
from thnn.onnx._export._registry import translates
from thnn.ops._inner import Integers, dilated_windows, window_settings


@translates(ops.max_pool_with_indices)
def max_pool_with_indices(
    net: Net, x: Tensor, *, ceil_mode: bool, **settings: Integers
) -> list[Term]:
    sizes = x.shape[2:]
    kernels, *_, dilations = columns = window_settings(len(sizes), **settings)
    axes = dilated_windows(sizes, columns, ceil_mode)
    # ONNX Runtime wants less padding than there are taps, however far apart those are.
    excess = [max(trailing_pad(a) - taps + 1, 0) for a, taps in zip(axes, kernels, strict=True)]
    x = extended(net, x, [(0, width) for width in (0, 0, *excess)], "constant", -math.inf)
    axes = [a._replace(size=a.size + width) for a, width in zip(axes, excess, strict=True)]
    attributes = window_attributes(net, axes) | {"kernel_shape": kernels, "dilations": dilations}
    y, found = net.several(2, "MaxPool", x, **attributes)

    indices = net("Mod", found, Lengths(math.prod(x.shape[2:])))  # ONNX counts through the batch
    if any(excess):
        places = np.pad(np.arange(math.prod(sizes)).reshape(sizes), [(0, n) for n in excess])
        indices = net("Gather", places.ravel(), indices)
    return [y, indices]


@translates(ops.max_unpool, convert=False)
def max_unpool(net: Net, x: Tensor, indices: Tensor, **_: Any) -> Term:
    rows, spread = ((*shape[:2], math.prod(shape[2:])) for shape in (x.shape, net.shape))
    places = net.reshape(net.converted(indices, INTEGER), rows)
    values = net.reshape(net.converted(x, FLOAT), rows)
    zeros = net("Expand", 0.0, Lengths(spread))
    return net.reshape(net("ScatterElements", zeros, places, values, axis=2), net.shape)
