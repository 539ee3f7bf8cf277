"""Upsampling, and pooling to a given size."""

from typing import Any

import numpy as np

from thnn import ops
from thnn._windows import Windows
from thnn.onnx._export._net import Lengths, Net, Tensor, Term
from thnn.onnx._export._pooling import reduced
from thnn.onnx._export._registry import translates


@translates(ops.upsample_nearest)
def upsample_nearest(net: Net, x: Tensor, *, scale: int) -> Term:
    scales = np.array([1, 1] + [scale] * (len(x.shape) - 2), float)
    # Pixel centres never fall on a boundary, where rounding could pick the neighbour.
    return net("Resize", x, None, scales, mode="nearest")


@translates(ops.upsample_linear)
def upsample_linear(net: Net, x: Tensor, *, align_corners: bool, **_: Any) -> Term:
    rule = "align_corners" if align_corners else "half_pixel"
    settings = {"mode": "linear", "coordinate_transformation_mode": rule}
    return net("Resize", x, None, None, Lengths(net.shape), **settings)


@translates(ops.adaptive_pooling)
def adaptive_pooling(net: Net, x: Tensor, *, pool_type: str, **_: Any) -> Term:
    sizes = list(zip(x.shape[2:], net.shape[2:], strict=True))
    if not any(length % count for length, count in sizes):
        axes = [Windows(length, length // count, length // count) for length, count in sizes]
        return reduced(net, x, axes, pool_type)

    y: Term = x
    for axis, (length, count) in enumerate(sizes, 2):
        windows = np.arange(count).reshape(count, 1)
        starts, ends = windows * length // count, -(-(windows + 1) * length // count)
        taps = starts + np.arange((ends - starts).max())
        y = net("Gather", y, np.minimum(taps, ends - 1), axis=axis)  # short ones repeat their end
        if pool_type == "avg":
            weights = (taps < ends) / (ends - starts)
            y = net("Mul", y, weights.reshape(*taps.shape, *(1,) * (len(x.shape) - 1 - axis)))
        y = net.reduce("ReduceSum" if pool_type == "avg" else "ReduceMax", y, [axis + 1])
    return y
