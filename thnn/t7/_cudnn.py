"""The layers of cudnn that compute something no layer of nn does."""

import math

import numpy as np

from thnn import backend, nn
from thnn._typing import Array
from thnn.nn._component import default
from thnn.nn._module import Affine


class GroupedConvolution(Affine):
    """A convolution in which each of `groups` sets of output planes sees its own input planes."""

    groups: int
    nInputPlane: int
    nOutputPlane: int

    def _axes(self) -> str:
        return "HW" if self.weight.ndim == 4 else "THW"

    def _settings(self) -> tuple[list[int], list[int], list[int], int]:
        stride, padding, dilation = (
            [getattr(self, f"{name}{axis}", absent) for axis in self._axes()]
            for name, absent in (("d", 1), ("pad", 0), ("dilation", 1))
        )
        return stride, padding, dilation, self.groups

    def _batch(self, name: str, array: Array) -> Array:
        self._check(name, array, self.weight)
        return array[np.newaxis] if array.ndim == self.weight.ndim - 1 else array

    def updateOutput(self, input: Array) -> Array:
        batch, output = self._batch("input", input), self._blank("output", self.weight.dtype)
        backend.Convolution_updateOutput(batch, output, self.weight, self.bias, *self._settings())
        result = self._keep("output", output)
        self.output = result = result if batch is input else result[0]
        return result

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        x, dy = self._batch("input", input), self._batch("gradOutput", gradOutput)
        gradInput = self._blank("gradInput", self.weight.dtype)
        backend.Convolution_updateGradInput(x, dy, gradInput, self.weight, *self._settings())
        self.gradInput = result = self._keep("gradInput", gradInput).reshape(input.shape)
        return result

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        x, dy = self._batch("input", input), self._batch("gradOutput", gradOutput)
        backend.Convolution_accGradParameters(
            x, dy, self.gradWeight, self.gradBias, *self._settings(), default(scale, 1)
        )

    def _ungrouped(self) -> nn.Module:
        """Return the same function, on the same parameters, in layers that run without a GPU."""
        rank, axes = self.weight.ndim - 1, self._axes()
        stride, padding, dilation, groups = self._settings()
        kind = ("Spatial" if rank == 3 else "Volumetric") + "Dilated" * (max(dilation) > 1)
        cls = getattr(nn, f"{kind}Convolution")
        inputs, outputs = self.nInputPlane // groups, self.nOutputPlane // groups
        settings = {"k": self.weight.shape[2:], "d": stride, "pad": padding, "dilation": dilation}
        branches = vars(nn)["ConcatTable"]()
        for group in range(groups):
            part = cls.__new__(cls)  # the constructor would use up random numbers
            nn.Module.__init__(part)
            part.nInputPlane, part.nOutputPlane = inputs, outputs
            for name, values in settings.items():
                vars(part).update(zip((name + axis for axis in axes), values, strict=True))
            for name in "weight", "bias", "gradWeight", "gradBias":
                if (array := getattr(self, name)) is not None:
                    setattr(part, name, array[group * outputs : (group + 1) * outputs])
            branches.add(
                nn.Sequential().add(vars(nn)["Narrow"](-rank, group * inputs, inputs)).add(part)
            )
        joined = nn.Sequential().add(branches).add(vars(nn)["JoinTable"](0, rank))
        return joined.float() if self.weight.dtype == np.float32 else joined

    def __repr__(self) -> str:
        planes = f"{self.nInputPlane} -> {self.nOutputPlane}"
        kernel = "x".join(map(str, self.weight.shape[:1:-1]))
        return f"cudnn convolution({planes}, {kernel}, {self.groups} groups){self._bias_note()}"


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
