"""Torch7's `nn`: its classes, arguments and defaults, on NumPy arrays and with 0-based indices.

None stands for any argument's default, as nil did. An array that `forward` or `backward` returned
is never changed by a later call, unless a module was built to work in place.
"""

from thnn.nn._activation import LogSoftMax, ReLU, Sigmoid, SoftMax, Tanh, Threshold
from thnn.nn._container import Container, Sequential
from thnn.nn._convolution import SpatialConvolution, SpatialConvolutionMM
from thnn.nn._criterion import (
    AbsCriterion,
    BCECriterion,
    Criterion,
    DistKLDivCriterion,
    L1Cost,
    MarginCriterion,
    MSECriterion,
    MultiLabelSoftMarginCriterion,
    SmoothL1Criterion,
    SoftMarginCriterion,
    SpatialAutoCropMSECriterion,
    WeightedMSECriterion,
)
from thnn.nn._criterion_composite import (
    CriterionTable,
    ModuleCriterion,
    MultiCriterion,
    ParallelCriterion,
)
from thnn.nn._criterion_embedding import (
    CosineEmbeddingCriterion,
    DistanceRatioCriterion,
    HingeEmbeddingCriterion,
    L1HingeEmbeddingCriterion,
    MarginRankingCriterion,
)
from thnn.nn._criterion_labels import (
    ClassNLLCriterion,
    ClassSimplexCriterion,
    CrossEntropyCriterion,
    MultiLabelMarginCriterion,
    MultiMarginCriterion,
    SpatialClassNLLCriterion,
)
from thnn.nn._dropout import Dropout
from thnn.nn._jacobian import Jacobian
from thnn.nn._linear import Linear
from thnn.nn._module import Module
from thnn.nn._normalization import BatchNormalization, SpatialBatchNormalization
from thnn.nn._pooling import SpatialMaxPooling
from thnn.nn._shape import Reshape, View
from thnn.nn._trainer import StochasticGradient

__all__ = [
    "AbsCriterion",
    "BCECriterion",
    "BatchNormalization",
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "Container",
    "CosineEmbeddingCriterion",
    "Criterion",
    "CriterionTable",
    "CrossEntropyCriterion",
    "DistKLDivCriterion",
    "DistanceRatioCriterion",
    "Dropout",
    "HingeEmbeddingCriterion",
    "Jacobian",
    "L1Cost",
    "L1HingeEmbeddingCriterion",
    "Linear",
    "LogSoftMax",
    "MSECriterion",
    "MarginCriterion",
    "MarginRankingCriterion",
    "Module",
    "ModuleCriterion",
    "MultiCriterion",
    "MultiLabelMarginCriterion",
    "MultiLabelSoftMarginCriterion",
    "MultiMarginCriterion",
    "ParallelCriterion",
    "ReLU",
    "Reshape",
    "Sequential",
    "Sigmoid",
    "SmoothL1Criterion",
    "SoftMarginCriterion",
    "SoftMax",
    "SpatialAutoCropMSECriterion",
    "SpatialBatchNormalization",
    "SpatialClassNLLCriterion",
    "SpatialConvolution",
    "SpatialConvolutionMM",
    "SpatialMaxPooling",
    "StochasticGradient",
    "Tanh",
    "Threshold",
    "View",
    "WeightedMSECriterion",
]

# Pickles name a class by its module, and must outlive any regrouping of the private ones.
for _name in __all__:
    globals()[_name].__module__ = __name__
