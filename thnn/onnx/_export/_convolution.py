"""Convolutions and the fully connected layer."""

import math
from typing import Any

from thnn import ops
from thnn.onnx._export._net import Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import Geometry, Integers, overhang, per_axis


@translates(ops.fully_connected)
def fully_connected(
    net: Net, data: Tensor, weight: Tensor, bias: Tensor | None = None, *, flatten: bool
) -> Term:
    # Gemm takes the weight as it is, so one that a lookup table shares is still stored once.
    rows = net.reshape(data, (math.prod(net.shape[:-1]), weight.shape[1]))
    y = net("Gemm", rows, weight, bias, transB=1)
    return y if len(net.shape) == 2 else net.reshape(y, net.shape)


def attributes(
    weight: Tensor,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    num_group: int = 1,
) -> dict[str, Any]:
    geometry = Geometry.of(len(weight.shape) - 2, stride, dilate, pad, num_group)
    return {
        "kernel_shape": weight.shape[2:],
        "strides": geometry.stride,
        "dilations": geometry.dilate,
        "pads": geometry.pad * 2,
        "group": int(num_group),
    }


@translates(ops.convolution, ops.conv2d_shrinking, ops.conv2d_custom_padded)
def convolution(
    net: Net, data: Tensor, weight: Tensor, bias: Tensor | None = None, **settings: Any
) -> Term:
    return net("Conv", data, weight, bias, **attributes(weight, **settings))


@translates(ops.transposed_convolution)
def transposed_convolution(
    net: Net,
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    adj: Integers,
    **settings: Any,
) -> Term:
    extra = per_axis("adj", adj, len(data.shape) - 2, 0)
    shared = attributes(weight, **settings)
    return net("ConvTranspose", data, weight, bias, output_padding=extra, **shared)


@translates(ops.conv2d_padded)
def conv2d_padded(net: Net, image: Tensor, kernel: Tensor) -> Term:
    return convolution(net, image, kernel, pad=overhang(kernel.shape))


@translates(ops.conv2d_same)
def conv2d_same(net: Net, image: Tensor, kernel: Tensor) -> Term:
    pads = (0, 0, *overhang(kernel.shape))
    return net("Conv", image, kernel, kernel_shape=kernel.shape[2:], pads=pads)
