"""Torch7's `nn`: its classes, arguments and defaults, on NumPy arrays and with 0-based indices.

None stands for any argument's default, as nil did. An array that `forward` or `backward` returned
is never changed by a later call, unless a module was built to work in place.
"""

from thnn.nn._activation import LogSoftMax, ReLU, Sigmoid, SoftMax, Tanh, Threshold
from thnn.nn._arithmetic import (
    Add,
    AddConstant,
    CAdd,
    CMul,
    Exp,
    L1Penalty,
    Log,
    Mul,
    MulConstant,
    Power,
    SoftSign,
    TanhShrink,
    WhiteNoise,
)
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
from thnn.nn._lookup import LookupTable
from thnn.nn._module import Module
from thnn.nn._normalization import BatchNormalization, SpatialBatchNormalization
from thnn.nn._pooling import SpatialMaxPooling
from thnn.nn._product import MM, MV, Bilinear, CosineDistance, DotProduct, PairwiseDistance
from thnn.nn._prototype import Cosine, Euclidean, Kmeans, WeightedEuclidean
from thnn.nn._reduction import Max, Mean, Min, Normalize, Sum
from thnn.nn._shape import Reshape, View
from thnn.nn._sparse import IndexLinear, SparseLinear
from thnn.nn._trainer import StochasticGradient

__all__ = [
    "MM",
    "MV",
    "AbsCriterion",
    "Add",
    "AddConstant",
    "BCECriterion",
    "BatchNormalization",
    "Bilinear",
    "CAdd",
    "CMul",
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "Container",
    "Cosine",
    "CosineDistance",
    "CosineEmbeddingCriterion",
    "Criterion",
    "CriterionTable",
    "CrossEntropyCriterion",
    "DistKLDivCriterion",
    "DistanceRatioCriterion",
    "DotProduct",
    "Dropout",
    "Euclidean",
    "Exp",
    "HingeEmbeddingCriterion",
    "IndexLinear",
    "Jacobian",
    "Kmeans",
    "L1Cost",
    "L1HingeEmbeddingCriterion",
    "L1Penalty",
    "Linear",
    "Log",
    "LogSoftMax",
    "LookupTable",
    "MSECriterion",
    "MarginCriterion",
    "MarginRankingCriterion",
    "Max",
    "Mean",
    "Min",
    "Module",
    "ModuleCriterion",
    "Mul",
    "MulConstant",
    "MultiCriterion",
    "MultiLabelMarginCriterion",
    "MultiLabelSoftMarginCriterion",
    "MultiMarginCriterion",
    "Normalize",
    "PairwiseDistance",
    "ParallelCriterion",
    "Power",
    "ReLU",
    "Reshape",
    "Sequential",
    "Sigmoid",
    "SmoothL1Criterion",
    "SoftMarginCriterion",
    "SoftMax",
    "SoftSign",
    "SparseLinear",
    "SpatialAutoCropMSECriterion",
    "SpatialBatchNormalization",
    "SpatialClassNLLCriterion",
    "SpatialConvolution",
    "SpatialConvolutionMM",
    "SpatialMaxPooling",
    "StochasticGradient",
    "Sum",
    "Tanh",
    "TanhShrink",
    "Threshold",
    "View",
    "WeightedEuclidean",
    "WeightedMSECriterion",
    "WhiteNoise",
]

# Pickles name a class by its module, and must outlive any regrouping of the private ones.
for _name in __all__:
    globals()[_name].__module__ = __name__
