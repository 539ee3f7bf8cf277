"""The classes from outside torch/nn that well-known checkpoints hold.

A class that computes what one of thnn.nn does loads as that one. The rest are defined here.
"""

from collections.abc import Callable
from typing import Any

from thnn import _public, nn
from thnn.t7._fields import Fields
from thnn.t7._registry import having, register
from thnn.t7.legacy import _cudnn, _lowering  # noqa: F401 (the rules by which they freeze)
from thnn.t7.legacy._captions import CaptionModel
from thnn.t7.legacy._cudnn import (
    LogSoftMax,
    SoftMax,
    SpatialAveragePooling,
    SpatialMaxPooling,
    VolumetricAveragePooling,
    VolumetricMaxPooling,
)
from thnn.t7.legacy._cudnn_sequences import (
    BatchBRNN,
    BatchBRNNReLU,
    CudnnBGRU,
    CudnnBLSTM,
    CudnnGRU,
    CudnnLSTM,
    CudnnRNN,
    CudnnRNNReLU,
    CudnnRNNTanh,
    TemporalConvolution,
)
from thnn.t7.legacy._holders import (
    DeepMask,
    DenseConnectLayerCustom,
    Inception,
    LanguageModel,
    Serial,
    SharpMask,
)
from thnn.t7.legacy._images import (
    ShaveImage,
    SpatialCircularPadding,
    SpatialSymmetricPadding,
    TotalVariation,
    TVLoss,
)
from thnn.t7.legacy._linear import LinearNoBias
from thnn.t7.legacy._noise import GenNoise, NoiseFill
from thnn.t7.legacy._normalization import (
    AdaptiveInstanceNormalization,
    ConstAffine,
    InstanceNormalization,
    SpatialConstDiagonal,
)
from thnn.t7.legacy._recurrent import LSTM, VanillaRNN
from thnn.t7.legacy._resampling import SpatialReSamplingEx, SpatialUpSampling
from thnn.t7.legacy._stepping import BiRnnJoin, LstmLayer, SharedParallelTable
from thnn.t7.legacy._transformer import (
    AffineGridGeneratorBHWD,
    AffineTransformMatrixGenerator,
    BilinearSamplerBHWD,
)
from thnn.t7.legacy._waifu2x import AuxiliaryLossTable, InplaceClip01, ScaleTable

__all__ = [
    "LSTM",
    "AdaptiveInstanceNormalization",
    "AffineGridGeneratorBHWD",
    "AffineTransformMatrixGenerator",
    "AuxiliaryLossTable",
    "BatchBRNN",
    "BatchBRNNReLU",
    "BiRnnJoin",
    "BilinearSamplerBHWD",
    "CaptionModel",
    "ConstAffine",
    "CudnnBGRU",
    "CudnnBLSTM",
    "CudnnGRU",
    "CudnnLSTM",
    "CudnnRNN",
    "CudnnRNNReLU",
    "CudnnRNNTanh",
    "DeepMask",
    "DenseConnectLayerCustom",
    "GenNoise",
    "Inception",
    "InplaceClip01",
    "InstanceNormalization",
    "LanguageModel",
    "LinearNoBias",
    "LogSoftMax",
    "LstmLayer",
    "NoiseFill",
    "ScaleTable",
    "Serial",
    "SharedParallelTable",
    "SharpMask",
    "ShaveImage",
    "SoftMax",
    "SpatialAveragePooling",
    "SpatialCircularPadding",
    "SpatialConstDiagonal",
    "SpatialMaxPooling",
    "SpatialReSamplingEx",
    "SpatialSymmetricPadding",
    "SpatialUpSampling",
    "TVLoss",
    "TemporalConvolution",
    "TotalVariation",
    "VanillaRNN",
    "VolumetricAveragePooling",
    "VolumetricMaxPooling",
]

SAME_IN_CUDNN = (
    nn.BatchNormalization,
    nn.ReLU,
    nn.Sigmoid,
    nn.SpatialAveragePooling,
    nn.SpatialBatchNormalization,
    nn.SpatialConvolution,
    nn.SpatialDilatedConvolution,
    nn.SpatialLogSoftMax,
    nn.SpatialMaxPooling,
    nn.SpatialSoftMax,
    nn.Tanh,
    nn.VolumetricAveragePooling,
    nn.VolumetricBatchNormalization,
    nn.VolumetricConvolution,
    nn.VolumetricDilatedConvolution,
    nn.VolumetricMaxPooling,
)


def renaming(old: str, new: str, **constants: Any) -> Callable[[Fields], None]:
    def prepare(fields: Fields) -> None:
        if old in fields:
            fields[new] = fields.pop(old)
        fields.update(constants)

    return prepare


def own(name: str, cls: type[nn.Module], **options: Any) -> None:
    """Register a class of this package."""
    register(name, cls, prepare=getattr(cls, "_prepare", None), **options)


_cls: type[nn.Module]
for _cls in SAME_IN_CUDNN:
    register(f"cudnn.{_cls.__name__}", _cls)
for _cls in nn.SpatialFullConvolution, nn.VolumetricFullConvolution:
    register(f"cudnn.{_cls.__name__}", _cls, when=lambda fields: fields.get("groups", 1) == 1)
for _cls in (
    SpatialMaxPooling,
    SpatialAveragePooling,
    VolumetricMaxPooling,
    VolumetricAveragePooling,
):
    own(f"cudnn.{_cls.__name__}", _cls, when=_cudnn.can_outrun_input)
own("cudnn.SoftMax", SoftMax)
own("cudnn.LogSoftMax", LogSoftMax)
register("cudnn.ClippedReLU", nn.HardTanh, prepare=renaming("ceiling", "max_val", min_val=0))
register("cudnn.SpatialCrossMapLRN", nn.SpatialCrossMapLRN, prepare=renaming("K", "k"))
own("cudnn.TemporalConvolution", TemporalConvolution, when=having("kH"))
for _cls in CudnnRNN, CudnnRNNReLU, CudnnRNNTanh, CudnnLSTM, CudnnBLSTM, CudnnGRU, CudnnBGRU:
    own(f"cudnn.{_cls.__name__.removeprefix('Cudnn')}", _cls)

# deepspeech.torch
for _cls in BatchBRNN, BatchBRNNReLU:
    own(f"cudnn.{_cls.__name__}", _cls, when=having("modules", "view_in", "view_out"))

# imagine-nn, and DeepMask on top of it
for _cls in nn.SpatialMaxPooling, nn.SpatialAveragePooling:
    register(f"inn.{_cls.__name__}", _cls, prepare=lambda fields: fields.update(ceil_mode=True))
register("inn.SpatialCrossResponseNormalization", nn.SpatialCrossMapLRN)
own("inn.ConstAffine", ConstAffine)
own("nn.SpatialConstDiagonal", SpatialConstDiagonal)
own("nn.SpatialSymmetricPadding", SpatialSymmetricPadding)
own("nn.DeepMask", DeepMask, when=having("trunk", "maskBranch", "scoreBranch"))
own("nn.SharpMask", SharpMask, when=having("trunk", "refs", "skpos"), one_based=["skpos"])

# fast-neural-style, texture_nets and AdaIN
own("nn.InstanceNormalization", InstanceNormalization)
own("nn.AdaptiveInstanceNormalization", AdaptiveInstanceNormalization)
own("nn.ShaveImage", ShaveImage)
own("nn.TotalVariation", TotalVariation)
own("nn.TVLoss", TVLoss)
own("nn.SpatialCircularPadding", SpatialCircularPadding)
own("nn.GenNoise", GenNoise)
own("nn.NoiseFill", NoiseFill)

# NeuralTalk2 and crnn. The first comes before torch-rnn's namesake, which `find_class` gives.
own("nn.LanguageModel", CaptionModel, when=having("core", "lookup_table"))
for _cls in LstmLayer, BiRnnJoin, SharedParallelTable:
    own(f"nn.{_cls.__name__}", _cls, when=having(*_cls._parts))

# DenseNet, nnx and stnbhwd
own("nn.DenseConnectLayerCustom", DenseConnectLayerCustom, when=having("net1", "net2"))
for _cls in SpatialReSamplingEx, SpatialUpSampling:
    own(f"nn.{_cls.__name__}", _cls, one_based=["yDim", "xDim"])
for _cls in AffineTransformMatrixGenerator, AffineGridGeneratorBHWD, BilinearSamplerBHWD:
    own(f"nn.{_cls.__name__}", _cls)

# dpnn, char-rnn and torch-rnn. The rnn package has another LSTM.
own("nn.Serial", Serial)
own("nn.Inception", Inception, when=lambda fields: fields.keys() & {"modules", "module"})
register("OneHot", nn.OneHot)
own("nn.LSTM", LSTM, when=having("input_dim", "hidden_dim"))
own("nn.VanillaRNN", VanillaRNN)
own("nn.LanguageModel", LanguageModel, when=having("net", "view1", "view2"))

# seq2seq-attn and the rnn package
own("nn.LinearNoBias", LinearNoBias)

# waifu2x, which put its LeakyReLU into nn before nn had one
for _name in "w2nn.LeakyReLU", "nn.LeakyReLU":
    register(_name, nn.LeakyReLU, prepare=renaming("negative_scale", "negval"))
own("w2nn.InplaceClip01", InplaceClip01)
own("w2nn.ScaleTable", ScaleTable)
own("w2nn.AuxiliaryLossTable", AuxiliaryLossTable, one_based=["i"])


_public.publish(__name__)
_public.formerly("thnn.t7._legacy", **{name: globals()[name] for name in __all__})
