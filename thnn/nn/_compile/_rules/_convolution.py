"""Convolutions."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thnn import ops
from thnn._typing import Array
from thnn.graph._inner import Traced, arrays, batch
from thnn.nn import _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._layers._convolution import Convolution
from thnn.nn._layers._convolution_map import ConvolutionMap
from thnn.nn._layers._full_convolution import FullConvolution


@lowers(
    *(_layers.SpatialConvolution, _layers.SpatialConvolutionMM, _layers.SpatialDilatedConvolution),
    *(_layers.VolumetricConvolution, _layers.VolumetricDilatedConvolution),
)
def convolution(m: Convolution, x: Traced) -> Any:
    weight, (stride, pad, dilate, groups) = m._unfolded(m.weight), m._grouping()
    settings = {"stride": stride, "pad": pad, "dilate": dilate, "num_group": groups}
    return ops.convolution(batch(x, weight.ndim), weight, m.bias, **settings)


@lowers(_layers.SpatialDepthWiseConvolution)
def depthwise(m: _layers.SpatialDepthWiseConvolution, x: Traced) -> Any:
    weight = m._unfolded(m.weight).swapaxes(0, 1).reshape(-1, 1, m.kH, m.kW)
    bias = None if m.bias is None else m.bias.T.ravel()
    stride, pad, *_ = m._grouping()
    planes = m.nInputPlane
    return ops.convolution(batch(x, 4), weight, bias, stride=stride, pad=pad, num_group=planes)


@lowers(_layers.SpatialFullConvolution, _layers.VolumetricFullConvolution)
def full_convolution(m: FullConvolution, input: Any) -> Any:
    x = input if isinstance(input, Traced) else input[0]
    *time, width, height = m._unpack(arrays(input))[1][-len(m._axes) :]
    stride, pad, adj = m._in_array_order("d"), m._in_array_order("pad"), (*time, height, width)
    images = batch(x, m.weight.ndim)
    return ops.transposed_convolution(images, m.weight, m.bias, stride=stride, pad=pad, adj=adj)


def all_links(m: ConvolutionMap) -> Array:
    """Return a filter for each input plane and output plane, which is 0 if they are not linked."""
    weight = np.zeros((m.nInputPlane, m.nOutputPlane, *m.weight.shape[1:]), m.weight.dtype)
    sources, targets = m.connTable.astype(np.intp).T
    np.add.at(weight, (sources, targets), m.weight)
    return weight


@lowers(_layers.SpatialConvolutionMap)
def convolution_map(m: ConvolutionMap, x: Traced) -> Any:
    weight = all_links(m).swapaxes(0, 1).copy()
    return ops.convolution(batch(x, 4), weight, m.bias, stride=(m.dH, m.dW))


@lowers(_layers.SpatialFullConvolutionMap)
def full_convolution_map(m: ConvolutionMap, x: Traced) -> Any:
    return ops.transposed_convolution(batch(x, 4), all_links(m), m.bias, stride=(m.dH, m.dW))


@lowers(_layers.SpatialConvolutionLocal)
def local_convolution(m: _layers.SpatialConvolutionLocal, x: Traced) -> Any:
    """Each output pixel multiplies the batch of its patches by a matrix of its own."""
    padded = ops.pad(batch(x, 4), widths=[(m.padH, m.padH), (m.padW, m.padW)])
    pixels, places = m.oH * m.oW, np.arange(np.prod(padded.shape[1:])).reshape(padded.shape[1:])
    windows = sliding_window_view(places, (m.nInputPlane, m.kH, m.kW))[0, :: m.dH, :: m.dW]
    patches = ops.take(ops.flatten(padded), windows.reshape(pixels, -1), axis=1)
    filters = m.weight.reshape(pixels, m.nOutputPlane, -1).swapaxes(1, 2)
    products = ops.matmul(patches.swapaxes(0, 1), filters)
    return products.transpose(1, 2, 0) + m.bias.reshape(m.nOutputPlane, pixels)


@lowers(_layers.TemporalConvolution)
def temporal_convolution(m: _layers.TemporalConvolution, x: Traced) -> Any:
    weight = m.weight.reshape(m.outputFrameSize, m.kW, -1).swapaxes(1, 2).copy()
    rows = batch(x, 3).swapaxes(1, 2)
    return ops.convolution(rows, weight, m.bias, stride=(m.dW,)).swapaxes(1, 2)


@lowers(_layers.TemporalRowConvolution)
def row_convolution(m: _layers.TemporalRowConvolution, x: Traced) -> Any:
    rows = batch(x, 3) if m.featFirst else batch(x, 3).swapaxes(1, 2)
    weight = m.weight.reshape(-1, 1, m.kW)
    y = ops.convolution(rows, weight, m.bias, stride=(m.dW,), num_group=len(weight))
    return y if m.featFirst else y.swapaxes(1, 2)
