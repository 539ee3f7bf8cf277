"""Pooling.

Runtimes disagree on `ceil_mode`: on the last window, and on its divisor. So it is never set, and
what the last window overhangs is written as more padding.
"""

import functools
import math

import numpy as np

from thnn import ops
from thnn._windows import Windows
from thnn.onnx._export._activation import scaled
from thnn.onnx._export._net import FLOAT, Constant, Net, Tensor, Term
from thnn.onnx._export._padding import slicez
from thnn.onnx._export._registry import translates
from thnn.ops._inner import Integers, pooling_windows


def trailing_pad(axis: Windows) -> int:
    reach = (axis.number - 1) * axis.stride + axis.kernel
    return max(axis.pad, reach - axis.pad - axis.size)


def window_attributes(net: Net, axes: list[Windows]) -> dict[str, list[int]]:
    net.assumed.extend(axis.size for axis in axes)
    return {
        "kernel_shape": [axis.kernel for axis in axes],
        "strides": [axis.stride for axis in axes],
        "pads": [axis.pad for axis in axes] + [trailing_pad(axis) for axis in axes],
    }


def keep_padding_apart(net: Net, x: Term) -> None:
    """If `x` was padded with zeros, make them negative zeros.

    ONNX Runtime 1.18 merges a Pad of plain zeros into a MaxPool, whose own padding never wins.
    """
    zero = Constant(np.array(0, FLOAT), "")
    for kind, inputs, outputs, _ in net.nodes:
        if kind == "Pad" and outputs == [net.reference(x, "")] and inputs[2:] == [zero]:
            inputs[2] = Constant(np.array(-0.0, FLOAT), "negative_zero")


def pool(net: Net, kind: str, x: Term, axes: list[Windows], **attributes: int) -> Term:
    if kind == "MaxPool":
        keep_padding_apart(net, x)
    return net(kind, x, **window_attributes(net, axes), **attributes)


def reduced(net: Net, x: Term, axes: list[Windows], pool_type: str) -> Term:
    """Return the maxima or means of windows that need no padding."""
    kind = "MaxPool" if pool_type == "max" else "AveragePool"
    whole = all(axis.kernel == axis.size for axis in axes)
    return net(f"Global{kind}", x) if whole else pool(net, kind, x, axes)


def means(net: Net, x: Term, axes: list[Windows], count_include_pad: bool) -> Term:
    padded = count_include_pad and any(axis.pad for axis in axes)
    y = pool(net, "AveragePool", x, axes, count_include_pad=int(padded))
    if not padded or all(trailing_pad(axis) == axis.pad for axis in axes):
        return y
    # The overhang has been counted with the padding.
    factors = [axis.kernel / axis.cells(padding=True) for axis in axes]
    return net("Mul", y, functools.reduce(np.multiply.outer, factors))


def sums(net: Net, x: Term, axes: list[Windows]) -> Term:
    y = pool(net, "AveragePool", x, axes, count_include_pad=1)
    return scaled(net, y, math.prod(axis.kernel for axis in axes))


@translates(ops.pooling)
def pooling(
    net: Net,
    x: Tensor,
    *,
    kernel: Integers,
    pool_type: str,
    stride: Integers,
    pad: Integers,
    pooling_convention: str,
    count_include_pad: bool,
    global_pool: bool,
    p_value: int | None,
) -> Term:
    if global_pool:
        axes = [Windows(size, size) for size in x.shape[2:]]
        if pool_type in ("max", "avg"):
            return reduced(net, x, axes, pool_type)
    else:
        axes = pooling_windows(x.shape, kernel, stride, pad, pooling_convention)

    if pool_type == "max":
        return pool(net, "MaxPool", x, axes)
    if pool_type == "avg":
        return means(net, x, axes, count_include_pad)
    if pool_type == "sum" or p_value == 1:
        return sums(net, x, axes)
    if p_value == 2:
        return net("Sqrt", sums(net, net("Mul", x, x), axes))
    cubes = sums(net, net("Mul", net("Mul", x, x), x), axes)
    return net("Mul", net("Sign", cubes), net("Pow", net("Abs", cubes), 1 / 3))


@translates(ops.max_pool1)
def max_pool1(net: Net, x: Tensor, *, ksize: int, stride: int) -> Term:
    axes = [Windows(x.shape[0], int(ksize), int(stride))]
    return net.reshape(pool(net, "MaxPool", net.reshape(x, (1, 1, *x.shape)), axes), net.shape)


@translates(ops.max_pool2d_unpadded)
def max_pool2d_unpadded(net: Net, x: Tensor, *, ksize: int, stride: int) -> Term:
    axes = [Windows((n - 1) * stride + ksize, int(ksize), int(stride)) for n in net.shape[2:]]
    covered = slicez(net, x, shape=(*x.shape[:2], axes[0].size, axes[1].size), offset=(0,) * 4)
    return pool(net, "MaxPool", covered, axes)
