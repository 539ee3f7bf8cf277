"""Layers that scale and shift planes, all by way of the batch normalisation routine."""

import math
from typing import Any, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import as_batch, zeros
from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.nn import Module, SpatialBatchNormalization
from thnn.nn._inner import Formula, Overwriting, PairFormula, default, misfit, typename
from thnn.t7._fields import Fields


def as_channels(images: Array) -> Array:
    """View each plane of each image as a channel of one sample."""
    return images.reshape(1, math.prod(images.shape[:-2]), math.prod(images.shape[-2:]))


def standardise(
    images: Array, output: Array, weight: Array | None, bias: Array | None, eps: float
) -> tuple[Array, Array]:
    """Normalise each plane by itself, and return the means and the inverse deviations."""
    channels, result = as_channels(images), as_channels(output)
    mean, inverse_std = np.zeros((2, channels.shape[1]), images.dtype)
    if channels.shape[2] == 1:  # the routine refuses a lone value, which is its own mean
        mean[...], result[0, :, 0] = images.ravel(), default(bias, np.zeros_like(mean))
    else:
        backend.BatchNormalization_updateOutput(
            channels, result, weight, bias, None, None, mean, inverse_std, True, 0, eps
        )
    return mean, inverse_std


def pull_back(
    images: Array,
    gradOutput: Array,
    gradInput: Array | None,
    weight: Array | None,
    statistics: tuple[Array, Array],
) -> tuple[Array, Array]:
    """Fill the `gradInput` of `standardise`, and return the gradients of its weight and bias."""
    channels, gradients = as_channels(images), as_channels(gradOutput)
    gradWeight, gradBias = np.zeros((2, channels.shape[1]), images.dtype)
    if channels.shape[2] == 1:
        gradBias[...] = gradOutput.ravel()
        if gradInput is not None:
            gradInput.fill(0)
    else:
        results = None if gradInput is None else as_channels(gradInput), gradWeight, gradBias
        backend.BatchNormalization_backward(
            channels, gradients, *results, weight, None, None, *statistics, True, 1, 0
        )
    return gradWeight, gradBias


def check_images(module: Module, name: str, images: Array, planes: int) -> None:
    if images.ndim not in (3, 4) or images.shape[-3] != planes:
        raise misfit(module, name, images.shape, f"([N,] {planes}, H, W)")


def forget_inner_layer(fields: Fields) -> None:
    """Lua kept a batch normalisation for the last size of batch, and makes another at -1."""
    fields.pop("bn", None)
    fields.update(dict.fromkeys(fields.keys() & {"prev_N", "prev_batch_size", "batchSize"}, -1))


def inner_layer(module: Any) -> Fields:
    """Lua's `clearState` expects one to be there."""
    layer = SpatialBatchNormalization(module.nOutput, module.eps, affine=False)
    return {"bn": layer.type(module._type)}


class InstanceNormalization(Formula):
    """Standardises each plane of each image, in evaluation too, then scales and shifts it."""

    _prepare, _for_lua = staticmethod(forget_inner_layer), inner_layer
    _work = ("save_mean", "save_std")
    eps: float = 1e-5
    save_mean = save_std = np.empty(0)

    def __init__(self, nOutput: int, eps: float | None = 1e-5, *, affine: bool = True) -> None:
        super().__init__()
        self.nOutput, self.eps = self._count("nOutput", nOutput), default(eps, 1e-5)
        # These serve only the variant of texture_nets, should that load this module.
        self.running_mean, self.running_var = np.zeros(self.nOutput), np.ones(self.nOutput)
        self.affine, self.momentum = affine, 0
        if affine:
            self.weight, self.gradWeight = zeros(self.nOutput), zeros(self.nOutput)
            self.bias, self.gradBias = zeros(self.nOutput), zeros(self.nOutput)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the weight from 0 to 1, whatever `stdv` is."""
        if self.weight is not None:
            self.weight[...] = thnn.default_generator.uniform(0, 1, self.weight.shape)
            self.bias.fill(0)
        return self

    def _output_shape(self, input: Array) -> Shape:
        check_images(self, "input", input, self.nOutput)
        return input.shape

    def _tiled(self, parameter: Array | None, input: Array) -> Array | None:
        return None if parameter is None else np.tile(parameter, math.prod(input.shape[:-3]))

    def _evaluate(self, input: Array, output: Array) -> None:
        weight, bias = self._tiled(self.weight, input), self._tiled(self.bias, input)
        self.save_mean, self.save_std = standardise(input, output, weight, bias, self.eps)

    def _pull_back(self, input: Array, gradOutput: Array, gradInput: Array | None) -> list[Array]:
        weight, statistics = self._tiled(self.weight, input), (self.save_mean, self.save_std)
        gradients = pull_back(input, gradOutput, gradInput, weight, statistics)
        return [summed(gradient.reshape(-1, self.nOutput), 0)[0] for gradient in gradients]

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        self._pull_back(input, gradOutput, gradInput)

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        return self._pull_back(input, gradOutput, None)

    def __repr__(self) -> str:
        return f"{typename(self)}({self.nOutput})"


class AdaptiveInstanceNormalization(PairFormula):
    """Gives each plane of `[content, style]`'s content the mean and deviation of the style's."""

    _prepare, _for_lua = staticmethod(forget_inner_layer), inner_layer
    eps: float = 1e-5
    disabled = False

    def __init__(
        self, nOutput: int, disabled: bool | None = False, eps: float | None = 1e-5
    ) -> None:
        super().__init__()
        self.nOutput = self._count("nOutput", nOutput)
        self.disabled, self.eps = bool(disabled), default(eps, 1e-5)

    def _output_shape(self, input: list[Array]) -> Shape:
        content, style = input
        if not self.disabled:
            check_images(self, "the content", content, self.nOutput)
            if style.shape[:-2] != content.shape[:-2]:
                raise self._mismatch(input, "as many images and planes in both")
        return content.shape

    def _moments(self, style: Array, standardised: Array) -> tuple[Array, Array]:
        """Return each plane's deviation and mean."""
        mean, inverse_std = standardise(style, standardised, None, None, 0)
        return np.where(inverse_std == 0, 0, 1 / inverse_std), mean

    def _evaluate(self, input: list[Array], output: Array) -> None:
        content, style = input
        if self.disabled:
            output[...] = content
        else:
            moments = self._moments(style, np.empty(style.shape, style.dtype))
            standardise(content, output, *moments, self.eps)

    def _differentiate(self, input: list[Array], gradOutput: Array, gradInput: list[Array]) -> None:
        (content, style), (gradContent, gradStyle) = input, gradInput
        if self.disabled:
            gradContent[...], gradStyle[...] = gradOutput, 0
            return
        std, _ = self._moments(style, gradStyle)
        statistics = standardise(content, gradContent, None, None, self.eps)
        gradStd, gradMean = pull_back(content, gradOutput, gradContent, std, statistics)
        # The slope of a deviation is the standardised value, and that of a mean 1, over the area.
        planes = as_channels(gradStyle)[0]
        planes *= gradStd[:, np.newaxis]
        planes += gradMean[:, np.newaxis]
        planes /= planes.shape[1]


class ConstAffine(Overwriting):
    """`a * input + b` for each feature or plane. Neither is learned."""

    def __init__(self, nOutputPlane: int, inplace: bool | None = False) -> None:
        super().__init__(inplace)
        planes = self._count("nOutputPlane", nOutputPlane)
        self.a, self.b = np.ones(planes), np.zeros(planes)

    def _apply(self, name: str, source: Array, target: Any, shift: Array | None) -> None:
        self._check(name, source, self.a)
        result = target if target is source else np.asarray(target.resize_(source.shape))
        batch, results = (as_batch(x, x.ndim + x.ndim % 2) for x in (source, result))
        if batch.shape[1:2] != (self.a.size,):
            raise ValueError(f"{self}: {name} has shape {source.shape}, not {self.a.size} planes")
        standard = np.zeros_like(self.a), np.ones_like(self.a), None, None
        backend.BatchNormalization_updateOutput(
            batch, results, self.a, shift, *standard, False, 0, 0
        )

    def _forward(self, input: Array, output: Any) -> None:
        self._apply("input", input, output, self.b)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, input.shape)
        self._apply("gradOutput", gradOutput, gradInput, None)

    def __repr__(self) -> str:
        return f"inn.ConstAffine({self.a.size})"


class SpatialConstDiagonal(ConstAffine):
    """ConstAffine under its name in DeepMask."""

    def __repr__(self) -> str:
        return f"{typename(self)}({self.a.size})"
