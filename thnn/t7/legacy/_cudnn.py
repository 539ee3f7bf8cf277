"""The layers of cudnn that compute something no layer of nn does."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn._windows import Windows
from thnn.dynamic import Tensor
from thnn.nn._inner import Window


def can_outrun_input(fields: Mapping[str, Any]) -> bool:
    """Say whether, for some size of input, a pooling's last window starts beyond it."""
    return bool(fields.get("ceil_mode")) and any(
        fields.get(f"pad{axis}", 0) + fields.get(f"d{axis}", 1) > fields[f"k{axis}"]
        for axis in "TWH"
        if f"k{axis}" in fields
    )


def corner(array: Array, shape: tuple[int, ...]) -> Array:
    return array[tuple(map(slice, shape))]


class Outrunning(Window):
    """Mixed into a pooling, keeps the last window that nn drops for holding only padding."""

    _of_padding: ClassVar[float]

    def _shapes(self, input: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the shape of the output in nn, and in cudnn."""
        rank = len(self._axes)
        self._check_rank(input, rank + 1)
        dropping, keeping = list(input.shape[:-rank]), list(input.shape[:-rank])
        for axis, size in zip("THW"[-rank:], input.shape[-rank:], strict=True):
            kernel, stride, pad = (getattr(self, prefix + axis) for prefix in ("k", "d", "pad"))
            windows = Windows(size, kernel, stride, pad, bool(self.ceil_mode))
            keeping.append(windows.number)
            dropping.append(windows.trimmed().number)
        return tuple(dropping), tuple(keeping)

    def _forward(self, input: Array, output: Any) -> None:
        super()._forward(input, pooled := Tensor(dtype=input.dtype))
        result = np.asarray(output.resize_(self._shapes(input)[1]))
        result.fill(self._of_padding)
        corner(result, pooled.shape)[...] = pooled

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        dropping, keeping = self._shapes(input)
        self._check_gradient(gradOutput, keeping)
        super()._backward(input, corner(gradOutput, dropping), gradInput)

    def __repr__(self) -> str:
        return f"cud{super().__repr__()}"


class SpatialMaxPooling(Outrunning, nn.SpatialMaxPooling):
    """cudnn.SpatialMaxPooling."""

    _of_padding = -math.inf


class VolumetricMaxPooling(Outrunning, nn.VolumetricMaxPooling):
    """cudnn.VolumetricMaxPooling."""

    _of_padding = -math.inf


class SpatialAveragePooling(Outrunning, nn.SpatialAveragePooling):
    """cudnn.SpatialAveragePooling."""

    _of_padding = 0


class VolumetricAveragePooling(Outrunning, nn.VolumetricAveragePooling):
    """cudnn.VolumetricAveragePooling."""

    _of_padding = 0


class OverSample(nn.Module):
    """Mixed into a softmax, has it span all the planes and positions of an image at once."""

    def _rows(self, name: str, array: Array) -> Array:
        self._check(name, array)
        batch = 1 - array.ndim % 2
        return array.reshape(*array.shape[:batch], math.prod(array.shape[batch:]))

    def updateOutput(self, input: Array) -> Array:
        result: Array = super().updateOutput(self._rows("input", input)).reshape(input.shape)
        self.output = result
        return result

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        rows = self._rows("input", input), self._rows("gradOutput", gradOutput)
        output, self.output = self.output, self._rows("output", self.output)
        try:
            result: Array = super().updateGradInput(*rows).reshape(input.shape)
        finally:
            self.output = output
        self.gradInput = result
        return result

    def __repr__(self) -> str:
        return f"cudnn.{type(self).__name__}"


class SoftMax(OverSample, nn.SoftMax):
    """cudnn.SoftMax."""


class LogSoftMax(OverSample, nn.LogSoftMax):
    """cudnn.LogSoftMax."""
