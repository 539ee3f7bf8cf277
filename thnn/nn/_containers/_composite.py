"""Layers that Torch7 builds, and saves, as a Sequential of others."""

import math
from collections.abc import Callable
from typing import Any

from thnn._typing import Array
from thnn.nn._containers._branching import ConcatTable
from thnn.nn._containers._container import Sequential
from thnn.nn._core._component import default, misfit, typename
from thnn.nn._core._formula import shaped
from thnn.nn._core._module import Module
from thnn.nn._layers._activation import ReLU
from thnn.nn._layers._arithmetic import Add, CMul, MulConstant, Power
from thnn.nn._layers._identity import Identity
from thnn.nn._layers._linear import Linear
from thnn.nn._layers._pointwise import Sqrt, Square
from thnn.nn._layers._pooling import SpatialAveragePooling
from thnn.nn._layers._reduction import Max, Mean, Normalize
from thnn.nn._layers._shape import View
from thnn.nn._layers._table import JoinTable
from thnn.nn._layers._table_math import CSubTable
from thnn.nn._layers._window import Replicate

__all__ = ["CReLU", "LayerNormalization", "Maxout", "SpatialLPPooling"]


class CReLU(Sequential):
    """Joins `max(x, 0)` and `max(-x, 0)` along the first of a sample's `nInputDims` axes."""

    inplace = False

    def __init__(self, nInputDims: int, inplace: bool | None = False) -> None:
        super().__init__()
        self.nInputDims, self.inplace = self._count("nInputDims", nInputDims), bool(inplace)
        self.add(ConcatTable().add(Identity()).add(MulConstant(-1)))
        self.add(JoinTable(1)).add(ReLU(self.inplace))

    def _layout(self, input: Array) -> tuple[Array, tuple[int, ...]]:
        """Return the input with a row for each sample, and the shape of the output."""
        self._check("input", input)
        if not input.ndim:
            raise misfit(self, "input", input.shape, "at least one axis")
        axis = int(input.ndim == self.nInputDims + 1)
        batch, sample = input.shape[:axis], input.shape[axis:]
        rows = input.reshape(math.prod(batch), math.prod(sample))
        return rows, (*batch, 2 * sample[0], *sample[1:])

    def updateOutput(self, input: Array) -> Any:
        rows, shape = self._layout(input)
        self.output = super().updateOutput(rows).reshape(shape)
        return self.output

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        rows, shape = self._layout(input)
        self._check("gradOutput", gradOutput, input)
        gradOutput = shaped(self, gradOutput, shape).reshape(len(rows), 2 * rows.shape[1])
        self.gradInput = super().updateGradInput(rows, gradOutput).reshape(input.shape)
        return self.gradInput

    # There are no parameters.
    backward = Module.backward
    accGradParameters = Module.accGradParameters
    accUpdateGradParameters = Module.accUpdateGradParameters

    def __repr__(self) -> str:
        return "CReLU()"


class Maxout(Sequential):
    """The largest of `maxoutNumber` linear maps, which first go through the module `preprocess`."""

    def __init__(
        self, inputSize: int, outputSize: int, maxoutNumber: int, preprocess: Module | None = None
    ) -> None:
        super().__init__()
        shape = self._count("maxoutNumber", maxoutNumber), self._count("outputSize", outputSize)
        self.add(Linear(inputSize, math.prod(shape))).add(View(*shape).setNumInputDims(1))
        if preprocess is not None:
            self.add(preprocess)
        self.add(Max(0, 2))


class LayerNormalization(Sequential):
    """Gives the last axis, of length `nOutput`, mean 0 and variance 1, then a gain and a bias."""

    def __init__(
        self,
        nOutput: int,
        bias: float | None = 0,
        eps: float | None = 1e-10,
        affine: bool | None = True,
    ) -> None:
        super().__init__()
        nOutput = self._count("nOutput", nOutput)
        means = Sequential().add(Mean(0, 1)).add(Replicate(nOutput, 0, 0))
        self.add(ConcatTable().add(Identity()).add(means)).add(CSubTable())
        self.add(Normalize(2, eps)).add(MulConstant(math.sqrt(nOutput)))
        if default(affine, True):
            shift, gain = Add(nOutput), CMul(nOutput)
            shift.bias.fill(default(bias, 0))
            gain.weight.fill(1)
            self.add(gain).add(shift)

    def _rows(self, array: Array) -> Array:
        """The modules within take a vector or a matrix."""
        if getattr(array, "ndim", 0) <= 2:
            return array
        return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])

    def updateOutput(self, input: Array) -> Any:
        # Torch7 set Replicate's `ndim` to 1, and so paired a batch's rows with other rows' means.
        vars(self.findModules("nn.Replicate")[0][0])["ndim"] = 0
        self.output = super().updateOutput(self._rows(input)).reshape(input.shape)
        return self.output

    def _on_rows(self, method: Callable[..., Any], input: Array, dy: Array, *factor: Any) -> Any:
        gradInput = method(self._rows(input), self._rows(dy), *factor)
        if gradInput is not None:
            self.gradInput = gradInput.reshape(input.shape)
        return self.gradInput

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        return self._on_rows(super().updateGradInput, input, gradOutput)

    def backward(self, input: Array, gradOutput: Array, scale: float | None = 1) -> Any:
        return self._on_rows(super().backward, input, gradOutput, scale)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        self._on_rows(super().accGradParameters, input, gradOutput, scale)

    def accUpdateGradParameters(self, input: Array, gradOutput: Array, lr: float) -> None:
        self._on_rows(super().accUpdateGradParameters, input, gradOutput, lr)


class SpatialLPPooling(Sequential):
    """`sum(input ** pnorm) ** (1 / pnorm)` over each window. Strides default to the window."""

    def __init__(
        self,
        nInputPlane: int,
        pnorm: float,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
    ) -> None:
        super().__init__()
        if not 0 < self._real("pnorm", pnorm) < math.inf:
            raise ValueError(f"{typename(self)}: pnorm is {pnorm}, expected a positive number")
        self.kW, self.kH = self._count("kW", kW), self._count("kH", kH)
        self.dW, self.dH = self._count("dW", default(dW, kW)), self._count("dH", default(dH, kH))
        self.add(Square() if pnorm == 2 else Power(pnorm))
        self.add(SpatialAveragePooling(kW, kH, self.dW, self.dH)).add(MulConstant(kW * kH))
        self.add(Sqrt() if pnorm == 2 else Power(1 / pnorm))

    # In old files the sum is a SpatialSubSampling, whose weights must not be trained.
    backward = Module.backward
    accGradParameters = Module.accGradParameters
    accUpdateGradParameters = Module.accUpdateGradParameters
    reset = Module.reset

    def updateParameters(self, learningRate: float) -> None:
        pass
