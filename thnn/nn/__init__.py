"""Torch7's `nn`: its classes, arguments and defaults, on NumPy arrays and with 0-based indices.

None stands for any argument's default, as nil did. An array that `forward` or `backward` returned
is never changed by a later call, unless a module was built to work in place.
"""

from thnn.nn._activation import LogSoftMax, ReLU, Sigmoid, SoftMax, Tanh, Threshold
from thnn.nn._container import Container, Sequential
from thnn.nn._convolution import SpatialConvolution, SpatialConvolutionMM
from thnn.nn._criterion import ClassNLLCriterion, Criterion, MSECriterion
from thnn.nn._dropout import Dropout
from thnn.nn._linear import Linear
from thnn.nn._module import Module
from thnn.nn._normalization import BatchNormalization, SpatialBatchNormalization
from thnn.nn._pooling import SpatialMaxPooling
from thnn.nn._shape import Reshape, View

__all__ = [
    "BatchNormalization",
    "ClassNLLCriterion",
    "Container",
    "Criterion",
    "Dropout",
    "Linear",
    "LogSoftMax",
    "MSECriterion",
    "Module",
    "ReLU",
    "Reshape",
    "Sequential",
    "Sigmoid",
    "SoftMax",
    "SpatialBatchNormalization",
    "SpatialConvolution",
    "SpatialConvolutionMM",
    "SpatialMaxPooling",
    "Tanh",
    "Threshold",
    "View",
]

# Pickles name a class by its module, and must outlive any regrouping of the private ones.
for _name in __all__:
    globals()[_name].__module__ = __name__
