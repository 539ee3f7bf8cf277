"""The classes that train as ops. The others run as themselves in a compiled model.

Many of those have a gradient that is not the derivative of their output, such as ZeroGrad.
"""

from typing import Any

from thnn import ops
from thnn.graph._inner import Traced
from thnn.nn import _containers, _layers
from thnn.nn._compile._compiled import Compiled
from thnn.nn._compile._registry import trains
from thnn.nn._compile._rules import _pointwise
from thnn.nn._layers._dropout import PlaneDropout
from thnn.ops._inner import bernoulli, move, standardized

LAYERS = """
    Linear SpatialConvolution SpatialConvolutionMM SpatialDilatedConvolution VolumetricConvolution
    VolumetricDilatedConvolution SpatialDepthWiseConvolution SpatialFullConvolution
    VolumetricFullConvolution TemporalConvolution
    SpatialMaxPooling VolumetricMaxPooling SpatialAveragePooling VolumetricAveragePooling
    SpatialAdaptiveAveragePooling SpatialAdaptiveMaxPooling TemporalMaxPooling SpatialCrossMapLRN
    SpatialZeroPadding SpatialReflectionPadding SpatialReplicationPadding Padding
    SpatialUpSamplingNearest SpatialUpSamplingBilinear UpSampling
    Threshold ReLU SoftMax SpatialSoftMax LogSoftMax SpatialLogSoftMax SoftSign Exp Log
    Add AddConstant CAdd CMul Mul MulConstant Sum Mean MM
    Identity Contiguous View Reshape Collapse Squeeze Unsqueeze Select Narrow Transpose PixelShuffle
    SelectTable NarrowTable FlattenTable JoinTable SplitTable CAddTable
    CSubTable CMulTable CDivTable
"""
CONTAINERS = "Sequential ConcatTable ParallelTable Concat Parallel DepthConcat gModule Bottle"

trains(*(getattr(_layers, name) for name in LAYERS.split()))
trains(*(cls for cls in vars(_layers).values() if hasattr(cls, "_op")), *_pointwise.DERIVED)
trains(*(getattr(_containers, name) for name in CONTAINERS.split()), Compiled)
trains(_layers.PReLU, by=lambda m, x: ops.prelu(x, m.weight))


def batch_norm(m: _layers.BatchNormalization, x: Traced) -> Any:
    if not m._learns_from(x.array):
        return _pointwise.batch_norm(m, x)
    y, mean, _, variance = standardized(x, m.weight, m.bias, eps=m.eps)
    move(m.running_mean, 1 - m.momentum, mean, m.momentum)
    move(m.running_var, 1 - m.momentum, variance, m.momentum)
    return y


def dropout(m: _layers.Dropout, x: Traced) -> Any:
    if not (m.p and m.train):
        return _pointwise.dropout(m, x)
    noise, one = bernoulli(x, shape=x.shape, p=1 - m.p), x.dtype.type(1)
    return x * (noise * float(one / x.dtype.type(1 - m.p)) if m.v2 else noise)


def plane_dropout(m: PlaneDropout, x: Traced) -> Any:
    if not (m.train or m.stochastic_inference):
        return x * float(1 - m.p)
    return x * bernoulli(x, shape=m._mask_shape(x.array), p=1 - m.p)


trains(
    _layers.BatchNormalization,
    _layers.SpatialBatchNormalization,
    _layers.VolumetricBatchNormalization,
    by=batch_norm,
)
# In evaluation, its gradient would ignore the mask.
trains(_layers.Dropout, by=dropout, unless=lambda m: m.stochastic_inference and not m.train)
trains(_layers.SpatialDropout, _layers.VolumetricDropout, by=plane_dropout)
