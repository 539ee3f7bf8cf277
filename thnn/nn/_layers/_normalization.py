"""Normalisation across a batch, and across planes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import as_batch, zeros
from thnn._typing import Array
from thnn.backend._inner import (
    private_LocalResponse_updateGradInput,
    private_LocalResponse_updateOutput,
)
from thnn.nn._core._component import NOTHING, default, typename
from thnn.nn._core._module import Module
from thnn.nn._core._stage import Stage

__all__ = [
    "BatchNormalization",
    "SpatialBatchNormalization",
    "SpatialCrossMapLRN",
    "VolumetricBatchNormalization",
]


class BatchNormalization(Module):
    """Standardises each feature of an `(N, nOutput)` batch, then scales and shifts it if `affine`.

    Training uses the batch's statistics, and moves `running_mean` and `running_var` towards them
    by `momentum`. Evaluation uses those, as does training on a single value per feature.
    """

    nDim = 2
    eps: float = 1e-5
    momentum: float = 0.1
    affine = True
    train = True
    save_mean: Array | None = None
    save_std: Array | None = None
    _work = ("save_mean", "save_std")

    def __init__(
        self,
        nOutput: int,
        eps: float | None = 1e-5,
        momentum: float | None = 0.1,
        affine: bool | None = True,
    ) -> None:
        super().__init__()
        features = self._count("nOutput", nOutput)
        self.eps = self._real("eps", default(eps, 1e-5))
        self.momentum = self._real("momentum", default(momentum, 0.1))
        self.affine, self.train = default(affine, True), True
        self.running_mean, self.running_var = zeros(features), zeros(features)
        if self.affine:
            self.weight, self.gradWeight = zeros(features), zeros(features)
            self.bias, self.gradBias = zeros(features), zeros(features)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        """Draw the weight from 0 to 1 whatever `stdv` is, and forget the running statistics."""
        if self.weight is not None:
            self.weight[...] = thnn.default_generator.uniform(0, 1, self.weight.shape)
        if self.bias is not None:
            self.bias.fill(0)
        self.running_mean.fill(0)
        self.running_var.fill(1)
        return self

    def _batch(self, name: str, array: Array) -> Array:
        """Check an argument. In evaluation a single sample becomes a batch of one."""
        self._check(name, array, self.running_mean)
        batch = array if self.train else as_batch(array, self.nDim)
        if batch.ndim != self.nDim or batch.shape[1] != self.running_mean.size:
            raise ValueError(
                f"{typename(self)}: {name} has shape {array.shape}, expected a {self.nDim}-d "
                f"batch with {self.running_mean.size} features on axis 1"
            )
        return batch

    def _learns_from(self, batch: Array) -> bool:
        return bool(self.train) and batch.size > self.running_mean.size

    def updateOutput(self, input: Array) -> Array:
        input = self._batch("input", input)
        output, learning = self._blank("output", input.dtype), self._learns_from(input)
        mean, std = self._blank("save_mean", input.dtype), self._blank("save_std", input.dtype)
        arrays = self.weight, self.bias, self.running_mean, self.running_var, mean, std
        backend.BatchNormalization_updateOutput(
            input, output, *arrays, learning, self.momentum, self.eps
        )
        if learning:
            self._keep("save_mean", mean)
            self._keep("save_std", std)
        return self._keep("output", output)

    def _backward(self, input: Array, gradOutput: Array, data: bool, scale: float | None) -> None:
        """Find the input's gradient if `data`, and the parameters' unless `scale` is None."""
        input, gradOutput = self._batch("input", input), self._batch("gradOutput", gradOutput)
        wanted = data and self.gradInput is not None
        gradInput = self._blank("gradInput", input.dtype) if wanted else None
        gradWeight, gradBias = (None, None) if scale is None else (self.gradWeight, self.gradBias)
        weight = self.weight if wanted else None
        learning = self._learns_from(input)
        mean, std = (self.save_mean, self.save_std) if learning else (None, None)
        statistics = self.running_mean, self.running_var, mean, std
        settings = learning, default(scale, 1), self.eps
        backend.BatchNormalization_backward(
            input, gradOutput, gradInput, gradWeight, gradBias, weight, *statistics, *settings
        )
        if gradInput is not None:
            self._keep("gradInput", gradInput)

    def backward(self, input: Array, gradOutput: Array, scale: float | None = 1) -> Any:
        self._backward(input, gradOutput, True, default(scale, 1))
        return self.gradInput

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        self._backward(input, gradOutput, True, None)
        return self.gradInput

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        self._backward(input, gradOutput, False, default(scale, 1))

    def __repr__(self) -> str:
        return f"{typename(self)} ({self.nDim}D) ({self.running_mean.size})"


class SpatialBatchNormalization(BatchNormalization):
    """BatchNormalization of each plane of `(N, nOutput, H, W)` images."""

    nDim = 4


class VolumetricBatchNormalization(BatchNormalization):
    """BatchNormalization of each plane of `(N, nOutput, T, H, W)` volumes."""

    nDim = 5


class SpatialCrossMapLRN(Stage):
    """`input / (k + alpha * mean(input ** 2)) ** beta`, with the mean over `size` nearby planes."""

    _work = ("scale", "paddedRatio", "accumRatio")
    alpha: float = 1e-4
    beta: float = 0.75
    k: float = 1
    scale: Array = NOTHING

    def __init__(
        self, size: int, alpha: float | None = 1e-4, beta: float | None = 0.75, k: float | None = 1
    ) -> None:
        super().__init__()
        self.size = self._count("size", size)
        self.alpha = self._real("alpha", default(alpha, 1e-4))
        self.beta = self._real("beta", default(beta, 0.75))
        self.k = self._real("k", default(k, 1))

    @property
    def _settings(self) -> tuple[Any, ...]:
        return self.size, self.alpha, self.beta, self.k

    def _run(self, routine: Callable[..., None], result: Any, *arrays: Array) -> None:
        self._check_rank(arrays[0], 3)
        arrays = *arrays, np.asarray(result.resize_(arrays[0].shape))
        routine(*(np.moveaxis(x, -3, -1) for x in arrays), *self._settings)

    def _forward(self, input: Array, output: Any) -> None:
        self._run(private_LocalResponse_updateOutput, output, input)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, input.shape)
        self._run(private_LocalResponse_updateGradInput, gradInput, input, gradOutput)
