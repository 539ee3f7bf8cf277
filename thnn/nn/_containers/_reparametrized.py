"""Layers whose weight is derived from their parameters on each pass."""

import math
from typing import Any, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import product, zeros
from thnn._sums import inner, norms, summed
from thnn._typing import Array, Shape
from thnn.nn._containers._branching import ParallelTable
from thnn.nn._containers._container import Sequential
from thnn.nn._containers._decorator import Decorator
from thnn.nn._core._component import default, misfit, quietly, typename
from thnn.nn._core._formula import Formula, vectors_shape
from thnn.nn._core._indices import as_indices
from thnn.nn._core._module import Module, draw
from thnn.nn._layers._identity import Identity
from thnn.nn._layers._linear import Linear
from thnn.nn._layers._lookup import LookupTable
from thnn.nn._layers._product import MM

__all__ = ["LinearWeightNorm", "PartialLinear", "WeightNorm"]


class LengthAndDirection(Module):
    """Each output's weights are `g * v / norm(v)`, with a row of `v` and a number of `g`."""

    v: Array
    g: Array
    gradV: Any = None
    gradG: Any = None

    def _norms(self) -> Array:
        raise NotImplementedError

    def _weight_rows(self) -> Array:
        rows: Array = self.v * (self.g.reshape(-1, 1) / self._norms())
        return rows

    def _pull_back(self, grad_rows: Array) -> None:
        """Add to the gradients of `v` and `g`, given that of `_weight_rows()`."""
        lengths, (gradV, gradG, *_) = self._norms(), self.parameters()[1]
        along = inner(grad_rows, self.v) / lengths
        gradV += (grad_rows - self.v * (along / lengths)) * (self.g.reshape(-1, 1) / lengths)
        gradG += along.reshape(gradG.shape)

    def parameters(self) -> tuple[list[Array], list[Array]]:
        # Torch7 stores these in whatever shape it last viewed them in.
        if self.gradV.shape != self.v.shape or self.gradG.shape != self.g.shape:
            self.gradV = self.gradV.reshape(self.v.shape)
            self.gradG = self.gradG.reshape(self.g.shape)
        count = 2 if self.bias is None else 3
        return [self.v, self.g, self.bias][:count], [self.gradV, self.gradG, self.gradBias][:count]

    zeroGradParameters = Module.zeroGradParameters
    updateParameters = Module.updateParameters

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        Module.sharedAccUpdateGradParameters(self, input, gradOutput, lr)

    defaultAccUpdateGradParameters = sharedAccUpdateGradParameters = accUpdateGradParameters


class LinearWeightNorm(LengthAndDirection, Linear):
    """Linear, with `weight = g * v / max(norm(v), eps)` for each row."""

    _work = ("norm", "scale")
    eps = 1e-16

    def __init__(
        self, inputSize: int, outputSize: int, bias: bool | None = True, eps: float | None = 1e-16
    ) -> None:
        Module.__init__(self)
        self.eps = self._real("eps", default(eps, 1e-16))
        self.inputSize = self._count("inputSize", inputSize)
        self.outputSize = rows = self._count("outputSize", outputSize)
        self.v, self.gradV, self.weight = (zeros((rows, self.inputSize)) for _ in range(3))
        self.g, self.gradG, self.norm, self.scale = (zeros((rows, 1)) for _ in range(4))
        if default(bias, True):
            self.bias, self.gradBias = zeros(rows), zeros(rows)
        self.reset()

    @classmethod
    def fromLinear(cls, linear: Linear) -> Self:
        """Return a layer that computes what `linear` does."""
        outputs, inputs = linear.weight.shape
        module = cls(inputs, outputs, linear.bias is not None)
        module.type(linear.weight.dtype)
        if linear.bias is not None:
            module.bias[...] = linear.bias
        return module.initFromWeight(linear.weight)

    def toLinear(self) -> Linear:
        """Return a Linear that computes what this layer does."""
        linear = Linear(self.inputSize, self.outputSize, self.bias is not None).type(self.v.dtype)
        linear.weight[...] = self._weight_rows()
        if self.bias is not None:
            linear.bias[...] = self.bias
        return linear

    def initFromWeight(self, weight: Array | None = None) -> Self:
        """Set `v` and `g` so that they give `weight`, by default the present one."""
        rows = default(weight, self.weight)
        if rows.shape != self.v.shape:
            raise misfit(self, "weight", rows.shape, self.v.shape)
        self.v[...] = rows
        self.g[...] = self._norms()
        self.updateWeightMatrix()
        return self

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, self.inputSize, self.v, self.bias)
        return self.initFromWeight(self.v)

    def _norms(self) -> Array:
        return np.maximum(norms(self.v), self.eps)

    def updateWeightMatrix(self) -> None:
        """Derive `weight` from `v` and `g`, as every forward pass does."""
        self.weight = self._weight_rows()

    def evaluate(self) -> None:
        self.updateWeightMatrix()  # Torch7 relies on the saved weight in this mode
        super().evaluate()

    def updateOutput(self, input: Array) -> Array:
        self.updateWeightMatrix()
        return super().updateOutput(input)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        gradWeight, scale = np.zeros_like(self.v), default(scale, 1)
        backend.Linear_accGradParameters(
            input, gradOutput, None, None, self.bias, gradWeight, self.gradBias, None, scale
        )
        self._pull_back(gradWeight)

    def __repr__(self) -> str:
        return f"{typename(self)}({self.inputSize} -> {self.outputSize}){self._bias_note()}"


class WeightNorm(LengthAndDirection, Decorator):
    """Gives a module the weights `g * v / sqrt(sum(v ** 2) + 1e-4)` for each of its outputs.

    `outputDim` is the weight's axis of outputs. `v` is drawn anew, and the bias is zeroed.
    """

    outputDim = 0

    def __init__(self, module: Module, outputDim: int | None = 0) -> None:
        super().__init__(module)
        if module.weight is None:
            raise ValueError(f"{typename(self)}: {typename(module)} has no weight")
        self.outputDim = self._count("outputDim", default(outputDim, 0), 0)
        if self.outputDim >= module.weight.ndim:
            raise misfit(self, "the weight", module.weight.shape, f"an axis {outputDim}")
        self.weight, self.gradWeight = module.weight, module.gradWeight
        self.bias, self.gradBias = module.bias, module.gradBias
        self.weightSize, self.viewOut = self.weight.shape, self.permuteIn(self.weight).shape
        rows, self.otherDims = self.viewOut[0], math.prod(self.viewOut[1:])
        self.viewIn, dtype = (rows, self.otherDims), self.weight.dtype
        self.v, self.gradV = (zeros(self.viewIn, dtype) for _ in range(2))
        self.g, self.gradG, self._norm, self._scale = (zeros((rows, 1), dtype) for _ in range(4))
        self.resetInit()

    def permuteIn(self, inpt: Array) -> Array:
        """View an array like the weight with its axis of outputs first."""
        return np.moveaxis(inpt, self.outputDim, 0)

    def permuteOut(self, inpt: Array) -> Array:
        """Undo `permuteIn`."""
        return np.moveaxis(inpt, 0, self.outputDim)

    def resetInit(self) -> None:
        """Draw `v` with the variance `2 / inputs`, make `g` its norms, and zero the bias."""
        deviation = math.sqrt(2 / self.v.shape[1])
        self.v[...] = thnn.default_generator.normal(0, deviation, self.v.shape)
        self.g[...] = norms(self.v).reshape(self.g.shape)
        if self.bias is not None:
            self.bias.fill(0)

    def _norms(self) -> Array:
        return norms(self.v, eps=1e-4)

    def updateWeight(self) -> None:
        """Derive the module's weight from `v` and `g`, as every forward pass does."""
        weight = self.permuteIn(self.modules[0].weight)
        weight[...] = self._weight_rows().reshape(weight.shape)

    def evaluate(self) -> None:
        self.updateWeight()  # Torch7 relies on the saved weight in this mode
        super().evaluate()

    def share(self, mlp: Module, *names: str) -> Self:
        super().share(mlp, *names)
        return Module.share(self, mlp, *names)

    def updateOutput(self, input: Any) -> Any:
        self.updateWeight()
        return super().updateOutput(input)

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        gradWeight = self.modules[0].gradWeight
        gradWeight.fill(0)
        super().accGradParameters(input, gradOutput, scale)
        self._pull_back(self.permuteIn(gradWeight).reshape(self.v.shape))


class PartialLinear(Formula):
    """A Linear that computes only the outputs chosen with `setPartition`."""

    def __init__(self, inputsize: int, outputsize: int, bias: bool | None = True) -> None:
        super().__init__()
        self.inputsize = self._count("inputsize", inputsize)
        self.outputsize = self._count("outputsize", outputsize)
        # Torch7 runs this network. Here it only holds the weight.
        operands = ParallelTable().add(Identity()).add(LookupTable(outputsize, inputsize))
        self.network = Sequential().add(operands).add(MM(False, True))
        if default(bias, True):
            self.bias, self.gradBias = zeros((1, self.outputsize)), zeros((1, self.outputsize))
        self.allcolumns = np.arange(self.outputsize)
        self.resetPartition()

    def setPartition(self, indices: Array) -> None:
        """Choose the outputs, in order."""
        partition = as_indices(self, "indices", np.array(indices), self.outputsize)
        if partition.ndim != 1:
            raise misfit(self, "indices", partition.shape, "a vector")
        self.partition = partition

    def resetPartition(self) -> None:
        """Go back to all outputs."""
        self.partition = np.arange(self.outputsize)

    def parameters(self) -> tuple[list[Array], list[Array]]:
        (weights, gradients), (biases, gradBiases) = self.network.parameters(), super().parameters()
        return weights + biases, gradients + gradBiases

    def _chosen(self) -> tuple[Array, Array]:
        """Return the numbers of the chosen outputs, and their weights."""
        rows = as_indices(self, "partition", self.partition, self.outputsize)
        return rows, self.parameters()[0][0][rows]

    def _output_shape(self, input: Array) -> Shape:
        return vectors_shape(self, input, self.inputsize, len(self.partition))

    def _evaluate(self, input: Array, output: Array) -> None:
        rows, weight = self._chosen()
        product(np.atleast_2d(input), weight.T, np.atleast_2d(output))
        if self.bias is not None:
            output += self.bias[0, rows]

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        product(np.atleast_2d(gradOutput), self._chosen()[1], np.atleast_2d(gradInput))

    @quietly
    def _add_gradients(
        self, totals: list[Array], input: Array, gradOutput: Array, scale: float
    ) -> None:
        columns = np.atleast_2d(self._fitted(input, gradOutput)).T
        rows = as_indices(self, "partition", self.partition, self.outputsize)
        terms = product(columns, np.atleast_2d(input)), summed(columns, 1)
        tables = totals[0], *(bias.T for bias in totals[1:])
        for table, term in zip(tables, terms, strict=False):
            backend.LookupTable_accGradParameters(
                rows, term, table, None, None, None, False, -1, scale
            )

    def __repr__(self) -> str:
        return f"{typename(self)}({self.inputsize} -> {self.outputsize}){self._bias_note()}"
