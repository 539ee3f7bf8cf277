"""The rules by which the classes from outside torch/nn freeze. Those that draw noise have none."""

import copy
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from thnn import nn, ops
from thnn._tree import is_table
from thnn.graph._inner import Traced, arrays, batch
from thnn.nn._inner import MaxPooling, Scope, lowers, rule_of, trains
from thnn.ops._inner import norm, recurrence
from thnn.t7.legacy import _cudnn as cudnn
from thnn.t7.legacy._bases import InOps
from thnn.t7.legacy._captions import CaptionModel
from thnn.t7.legacy._cudnn_sequences import BatchBRNN, BatchBRNNReLU, CudnnRNN, TemporalConvolution
from thnn.t7.legacy._holders import (
    DeepMask,
    DenseConnectLayerCustom,
    Inception,
    LanguageModel,
    Serial,
    SharpMask,
)
from thnn.t7.legacy._images import (
    RepeatingBorder,
    ShaveImage,
    SpatialCircularPadding,
    SpatialSymmetricPadding,
    TotalVariation,
    TVLoss,
)
from thnn.t7.legacy._linear import LinearNoBias
from thnn.t7.legacy._noise import NoiseFill
from thnn.t7.legacy._normalization import (
    AdaptiveInstanceNormalization,
    ConstAffine,
    InstanceNormalization,
    SpatialConstDiagonal,
)
from thnn.t7.legacy._recurrent import LSTM, Recurrence, VanillaRNN
from thnn.t7.legacy._resampling import SpatialReSamplingEx, SpatialUpSampling
from thnn.t7.legacy._stepping import BiRnnJoin, LstmLayer, SharedParallelTable, Stepping
from thnn.t7.legacy._transformer import (
    AffineGridGeneratorBHWD,
    AffineTransformMatrixGenerator,
    BilinearSamplerBHWD,
)
from thnn.t7.legacy._waifu2x import AuxiliaryLossTable, InplaceClip01, ScaleTable

lowers(LinearNoBias)(rule_of(nn.Linear))
lowers(ShaveImage)(rule_of(nn.Narrow))
lowers(TotalVariation, TVLoss)(rule_of(nn.Identity))
lowers(DeepMask, composite=True)(rule_of(nn.Sequential))
lowers(Serial, composite=True)(rule_of(nn.Decorator))


def has_states(m: CudnnRNN) -> bool:
    return m.rememberStates or m.hiddenInput is not None or m.cellInput is not None


@lowers(TemporalConvolution, SpatialReSamplingEx, SpatialUpSampling)
@lowers(AffineGridGeneratorBHWD, AffineTransformMatrixGenerator)
@lowers(CudnnRNN, *CudnnRNN.__subclasses__(), unless=has_states)
def in_ops(m: InOps, x: Traced) -> Any:
    return m._compute(x, *m.parameters()[0])


# cudnn


@lowers(
    *(cudnn.SpatialMaxPooling, cudnn.VolumetricMaxPooling),
    *(cudnn.SpatialAveragePooling, cudnn.VolumetricAveragePooling),
)
def outrunning_pooling(m: Any, x: Traced) -> Any:
    plain = nn.SpatialMaxPooling if isinstance(m, MaxPooling) else nn.SpatialAveragePooling
    y = rule_of(plain)(m, x)
    dropping, keeping = m._shapes(x.array)
    widths = [(0, kept - left) for left, kept in zip(dropping, keeping, strict=True)]
    return y if dropping == keeping else ops.pad(y, widths=widths, value=m._of_padding)


@lowers(cudnn.SoftMax, cudnn.LogSoftMax)
def softmax_over_sample(m: cudnn.SoftMax | cudnn.LogSoftMax, x: Traced) -> Any:
    normalize = ops.softmax if isinstance(m, cudnn.SoftMax) else ops.log_softmax
    return normalize(x.reshape(*m._rows("input", x.array).shape))


@lowers(BatchBRNN, BatchBRNNReLU, composite=True)
def batch_brnn(m: BatchBRNN, x: Traced, scope: Scope) -> Any:
    m._fit_views(arrays(x))
    return rule_of(nn.Sequential)(m, x, scope)


# Images


@lowers(BilinearSamplerBHWD)
def bilinear_sampler(m: BilinearSamplerBHWD, pair: list[Traced]) -> Any:
    """As four weighted picks from a table with a row for each pixel of the batch."""
    images, points = (batch(x, 4) for x in pair)
    _, height, width, planes = images.shape

    def neighbours(axis: int, size: int) -> Iterator[tuple[Any, Any]]:
        at = (points[..., axis] + 1) * ((size - 1) / 2)
        for offset in 0, 1:
            pixel = ops.hard_tanh(ops.floor(at) + offset, min_value=-1, max_value=size)
            inside = ops.minimum(pixel + 1, size - pixel)  # 0 just beyond an edge, else 1 or more
            weight = ops.relu(1 - abs(at - pixel)) * ops.minimum(inside, 1)
            yield ops.astype(ops.minimum(ops.relu(pixel), size - 1), dtype=np.float64), weight

    ones = ops.ones_like(ops.astype(points[:, :1, :1, 0], dtype=np.float64))
    top = (ops.cumsum(ones, axis=0) - 1) * height
    table, terms = images.reshape(-1, planes), []
    for (y, down), (x, across) in itertools.product(neighbours(0, height), neighbours(1, width)):
        terms.append(ops.take(table, (top + y) * width + x) * (down * across)[..., None])
    return functools.reduce(ops.add, terms)


@lowers(DenseConnectLayerCustom, composite=True)
def dense_layer(m: DenseConnectLayerCustom, input: Any, scope: Scope) -> Any:
    parts = m._parts(input)
    return [*parts, rule_of(nn.Sequential)(m, ops.concatenate(*parts, dim=1), scope)]


@lowers(SpatialSymmetricPadding, SpatialCircularPadding)
def repeating_border(m: RepeatingBorder, x: Traced) -> Any:
    rows, columns = m._sources(x.array)
    return ops.take(ops.take(x, columns, axis=-1), rows, axis=-2)


@lowers(InstanceNormalization)
def instance_normalization(m: InstanceNormalization, x: Traced) -> Any:
    return ops.instance_norm(batch(x, 4), m.weight, m.bias, eps=m.eps)


@lowers(AdaptiveInstanceNormalization)
def adaptive_normalization(m: AdaptiveInstanceNormalization, pair: list[Traced]) -> Any:
    content, style = pair
    if m.disabled:
        return content
    mean = ops.mean(style, axis=(-2, -1), keepdims=True)
    area = math.prod(style.shape[-2:])
    deviation = norm((style - mean).reshape(*style.shape[:-2], 1, area)) / math.sqrt(area)
    return ops.instance_norm(batch(content, 4), eps=m.eps) * deviation + mean


@lowers(ConstAffine, SpatialConstDiagonal)
def constant_affine(m: ConstAffine, x: Traced) -> Any:
    """As a batch normalisation, so that it folds into a convolution."""
    standard = np.zeros_like(m.a), np.ones_like(m.a)
    samples = batch(x, x.ndim + x.ndim % 2)
    return ops.batch_norm(samples, m.a, m.b, *standard, eps=0, fix_gamma=False)


@lowers(InplaceClip01)
def clip(m: InplaceClip01, x: Traced) -> Any:
    return ops.hard_tanh(x, min_value=0, max_value=1)


@lowers(ScaleTable)
def scale(m: ScaleTable, pair: list[Traced]) -> Any:
    return pair[0] * pair[1]


@lowers(AuxiliaryLossTable)
def main_output(m: AuxiliaryLossTable, input: Any) -> Any:
    return input if m.train else input[m.i]


@lowers(Inception, composite=True)
def inception(m: Inception, x: Traced, scope: Scope) -> Any:
    if m._array("input", arrays(x)).ndim != 3:
        return scope.child(0, x)
    return scope.child(0, batch(x, 4)).squeeze(0)


@lowers(SharpMask, composite=True)
def sharp_mask(m: SharpMask, x: Traced, scope: Scope) -> Any:
    mask = scope.child(1, scope.child(0, x))
    for index, position in enumerate(m.skpos, 2):
        mask = scope.child(index, [scope.last_output(m.modules[0]._children()[position]), mask])
    return mask


@lowers(NoiseFill, unless=lambda m: m.num_noise_channels != 0)
def no_noise(m: NoiseFill, x: Traced) -> Any:
    return ops.copy(x)


# crnn and NeuralTalk2


@lowers(LstmLayer, BiRnnJoin, SharedParallelTable, composite=True)
def stepping(m: Stepping, input: Any, scope: Scope) -> Any:
    return m._run(input, functools.partial(scope.child, 0))


@lowers(CaptionModel, composite=True)
def caption_model(m: CaptionModel, input: Any, scope: Scope) -> Any:
    m._check_input(arrays(input))
    codes, words = input
    return stepping(m, [codes, scope.child(1, m._tokens(words))], scope)


# torch-rnn


@lowers(LanguageModel, composite=True)
def language_model(m: LanguageModel, x: Traced, scope: Scope) -> Any:
    hollow = copy.copy(m)  # checks the tokens and resizes the views, and runs no layer
    hollow.modules = [nn.Identity()]
    hollow.updateOutput(arrays(x))
    return scope.child(0, x)


@lowers(LSTM, VanillaRNN, unless=lambda m: m.remember_states)
def recurrent_layer(m: Recurrence, input: Any) -> Any:
    *given, sequence = input if is_table(input) else [input]
    cell, hidden = [None, None, *given][-2:]
    weights = m.weight[: m.input_dim], m.weight[m.input_dim :]
    return recurrence(sequence, *weights, m.bias, hidden, cell)


trains(ShaveImage, InstanceNormalization, ConstAffine, SpatialConstDiagonal, Inception)
trains(LinearNoBias, LanguageModel, LSTM, VanillaRNN)
trains(Serial, DenseConnectLayerCustom, TemporalConvolution, SpatialReSamplingEx, SpatialUpSampling)
trains(AffineGridGeneratorBHWD, AffineTransformMatrixGenerator)
