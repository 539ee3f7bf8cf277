"""Fully connected layers for sparse input."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thnn import backend
from thnn._arrays import product, zeros
from thnn._typing import Array
from thnn.dynamic import Tensor
from thnn.nn._core._component import default, misfit, typename
from thnn.nn._core._formula import shaped
from thnn.nn._core._indices import as_indices
from thnn.nn._core._module import Module, draw

__all__ = ["IndexLinear", "SparseLinear"]

# Values of Torch7's `sparseUpdate`: whether gradWeight is known to be zero.
ZEROED, ACCUMULATED = 0, 2


class Sparse(Module):
    weightDecay: float = 0
    doGradInput = False

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, self.weight.shape[1], self.weight, self.bias)
        self.bias *= 1e-6
        return self


class SparseLinear(Sparse):
    """Linear, for samples given as `(n, 2)` arrays of columns and values.

    The input is one sample, a list of them, or an `(N, n, 2)` array.
    """

    _work = ("lastInput", "formatted_input")
    sparseUpdate = ACCUMULATED
    # The entries of the only pass since the gradients were zeroed. No other column needs a visit.
    _touched: Array | None = None

    def __init__(self, inputSize: int, outputSize: int, doGradInput: bool | None = False) -> None:
        super().__init__()
        shape = self._count("outputSize", outputSize), self._count("inputSize", inputSize)
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.bias, self.gradBias = zeros(shape[0]), zeros(shape[0])
        self.weightDecay, self.doGradInput = 0, self._flag("doGradInput", doGradInput)
        self.sparseUpdate, self.gradInput = ZEROED, []
        self.reset()

    def _entries(self, input: Any) -> tuple[Array, tuple[int, ...]]:
        """Return the input as the routines take it, and the shape of the output."""
        listed, outputs = isinstance(input, (list, tuple)), len(self.weight)
        samples = input if listed else [input]
        for sample in samples:
            self._check("input", sample, self.weight)
            if sample.shape[-1:] != (2,) or sample.ndim not in ((2,) if listed else (2, 3)):
                raise misfit(self, "input", sample.shape, "(n, 2), a list of those, or (N, n, 2)")
        if not listed and input.ndim == 3:
            return input, (len(input), outputs)
        counts = [len(sample) for sample in samples]
        entries = np.empty((sum(counts), 3), self.weight.dtype)
        if samples:
            entries[:, 0] = np.repeat(np.arange(len(samples)), counts)
            np.concatenate(samples, out=entries[:, 1:])
        return entries, (len(samples), outputs) if listed else (outputs,)

    def updateOutput(self, input: Any) -> Array:
        entries, shape = self._entries(input)
        output = self._keep("output", self._blank("output", entries.dtype).resize_(shape))
        routine = backend.SparseLinear_updateOutput
        if entries.ndim == 3:
            routine = backend.SparseLinear_legacyUpdateOutput
        routine(entries, np.atleast_2d(output), self.weight, self.bias)
        return output

    def _rows(self, gradOutput: Array, shape: tuple[int, ...]) -> Array:
        self._check("gradOutput", gradOutput, self.weight)
        return np.atleast_2d(shaped(self, gradOutput, shape))

    def updateGradInput(self, input: Any, gradOutput: Array) -> Any:
        if self.gradInput is None:
            return None
        stacked = isinstance(input, np.ndarray) and input.ndim == 3
        if not self.doGradInput:
            self.gradInput = np.zeros_like(input) if stacked else []
            return self.gradInput
        dense = product(self._rows(gradOutput, self._entries(input)[1]), self.weight)
        pairs = np.empty((*dense.shape, 2), dense.dtype)
        pairs[..., 0], pairs[..., 1] = np.arange(dense.shape[1]), dense
        self.gradInput = pairs if stacked else list(pairs)
        return self.gradInput

    def _accumulate(
        self, totals: list[Array], input: Any, gradOutput: Array, decay: float, scale: float
    ) -> Array:
        entries, shape = self._entries(input)
        routine = backend.SparseLinear_accGradParameters
        if entries.ndim == 3:
            routine = backend.SparseLinear_legacyAccGradParameters
        rows = self._rows(gradOutput, shape)
        routine(entries, rows, totals[0], totals[1], self.weight, None, decay, scale)
        return entries

    def accGradParameters(self, input: Any, gradOutput: Array, scale: float | None = 1) -> None:
        gradients, decay = self.parameters()[1], self.weightDecay
        entries = self._accumulate(gradients, input, gradOutput, decay, default(scale, 1))
        sparse = self.sparseUpdate == ZEROED and not decay and not self.shared
        self._touched, self.sparseUpdate = entries.copy() if sparse else None, ACCUMULATED

    def accUpdateGradParameters(self, input: Any, gradOutput: Array, lr: float) -> None:
        self._accumulate(self.parameters()[0], input, gradOutput, -lr * self.weightDecay, -lr)

    def updateParameters(self, learningRate: float) -> None:
        if self._touched is None:
            super().updateParameters(learningRate)
            return
        routine = backend.SparseLinear_updateParameters
        if self._touched.ndim == 3:
            routine = backend.SparseLinear_legacyUpdateParameters
        routine(self.weight, self.bias, self.gradWeight, self.gradBias, self._touched, learningRate)

    def zeroGradParameters(self) -> None:
        if self._touched is None:
            super().zeroGradParameters()
        elif self._touched.ndim == 3:
            backend.SparseLinear_legacyZeroGradParameters(
                self.gradWeight, self.gradBias, self._touched
            )
        else:
            backend.SparseLinear_zeroGradParameters(self.gradWeight, self.gradBias, self._touched)
        self._touched, self.sparseUpdate = None, ZEROED

    def clearState(self) -> Self:
        self._touched = None
        return super().clearState()


class IndexLinear(Sparse):
    """Linear for very many features, of which key `k` has the row `k + keysOffset` of `weight`.

    The input is `[keys, values]`, with a vector or a list of vectors for each, or else
    `[keys, values, sizes]` with the samples joined. The weight's gradient is kept by entry, for
    `updateParameters` alone. With `normalize`, each feature is divided by the largest magnitude
    that it had after a call of `training()`. The parameters start at zero.
    """

    _work = ("normalizedValues", "gradWeightBuffer", "valuesBuffer", "keys", "values")
    normalize = 0
    offset = 0

    def __init__(
        self,
        inputSize: int,
        outputSize: int,
        doGradInput: bool | None = False,
        keysOffset: int | None = 0,
        weight: Array | None = None,
        bias: Array | None = None,
        normalize: bool | None = False,
    ) -> None:
        super().__init__()
        self.normalize = 4 if normalize else 0  # leading columns, which hold the statistics
        if weight is None:
            width = self._count("outputSize", outputSize) + self.normalize
            weight = zeros((self._count("inputSize", inputSize), width))
        dtype = self._check("weight", weight)
        if weight.ndim != 2 or weight.shape[1] <= self.normalize:
            raise misfit(self, "weight", weight.shape, f"(rows, {self.normalize} + outputs)")
        self.inputSize, self.outputSize = len(weight), weight.shape[1] - self.normalize
        self.weight, self.bias = weight, default(bias, zeros(self.outputSize, dtype))
        self.gradWeight, self.gradBias = np.empty(0, dtype), zeros(self.outputSize, dtype)
        self.gradWeightBuffer, self.valuesBuffer = np.empty(0, dtype), np.empty(0, dtype)
        self.normalizedValues = np.empty(0, dtype)
        self.sizesCache: list[Array] = []
        self.cumSumSizesCache: list[Array] = []
        self.weightDecay, self.doGradInput = 0, bool(doGradInput)
        self.offset = self._integer("keysOffset", default(keysOffset, 0))
        self._forget_passes()

    def _forget_passes(self) -> None:
        # Torch7 leaves stale items in the lists, and reads only those before `counter`.
        self.running: dict[str, Any] = {"keys": [], "gradWeight": [], "cumSumSizes": []}
        self.running["counter"] = 1

    def _passes(self, field: str) -> list[Array]:
        return list(self.running[field][: self.running["counter"] - 1])

    def reset(self, stdv: float | None = None) -> Self:
        super().reset(stdv)
        self.weight[:, : self.normalize] = 0
        return self

    def _entries(self, input: Sequence[Any]) -> tuple[Array, Array, Array]:
        """Return the keys and values of all samples, and how many each sample has."""
        if not isinstance(input, (list, tuple)) or len(input) not in (2, 3):
            raise TypeError(f"{typename(self)}: expected [keys, values] or [keys, values, sizes]")
        keys, values = (part if isinstance(part, (list, tuple)) else [part] for part in input[:2])
        keys = [as_indices(self, "keys", sample) for sample in keys]
        for sample in values:
            self._check("values", sample, self.weight)
        shapes, value_shapes = [sample.shape for sample in keys], [v.shape for v in values]
        if shapes != value_shapes or any(len(shape) != 1 for shape in shapes):
            raise misfit(self, "keys", shapes, f"vectors that match the values, {value_shapes}")
        sizes = input[2] if len(input) == 3 else [len(sample) for sample in keys]
        return (
            np.concatenate([np.empty(0, np.int64), *keys]),
            np.concatenate([np.empty(0, self.weight.dtype), *values]),
            as_indices(self, "sizes", np.atleast_1d(sizes)),
        )

    def _single(self, input: Sequence[Any]) -> bool:
        return len(input) == 2 and isinstance(input[0], np.ndarray)

    def updateOutput(self, input: Sequence[Any]) -> Array:
        keys, values, sizes = self._entries(input)
        output, normalized = self._blank("output", values.dtype), Tensor(dtype=values.dtype)
        batch = keys, self.offset, values, sizes, sizes.cumsum()
        backend.IndexLinear_updateOutput(
            *batch, output, self.weight, self.bias, normalized, bool(self.train)
        )
        self._keep("normalizedValues", normalized)
        rows = self._keep("output", output)
        if self._single(input):
            self.output = rows = rows[0]
        return rows

    def _backward_batch(
        self, input: Sequence[Any], gradOutput: Array
    ) -> tuple[Array, int, Array, Array, None, Array]:
        """Return the leading arguments of the routines that accumulate."""
        keys, values, sizes = self._entries(input)
        self._check("gradOutput", gradOutput, self.weight)
        rows = shaped(self, gradOutput, (len(sizes), len(self.bias)))
        values = self.normalizedValues if self.normalize else values
        return keys, self.offset, values, sizes, None, rows

    def updateGradInput(self, input: Sequence[Any], gradOutput: Array) -> Any:
        if self.gradInput is None:
            return None
        self.gradInput = []
        if self.doGradInput:
            if self.normalize:
                raise ValueError(f"{typename(self)}: with normalize, there is no gradInput")
            dense = product(self._backward_batch(input, gradOutput)[-1], self.weight.T)
            parts: list[Any] = [np.tile(np.arange(len(self.weight)), (len(dense), 1)), dense]
            if len(input) == 2:
                parts = [part[0] if self._single(input) else list(part) for part in parts]
            self.gradInput = parts
        return self.gradInput

    def accGradParameters(
        self, input: Sequence[Any], gradOutput: Array, scale: float | None = 1
    ) -> None:
        batch, rows = self._backward_batch(input, gradOutput), Tensor(dtype=self.weight.dtype)
        backend.IndexLinear_accGradParameters(
            *batch, rows, self.gradBias, self.weight, self.bias, None, 0, default(scale, 1)
        )
        latest = {"keys": batch[0], "gradWeight": np.array(rows), "cumSumSizes": batch[3].cumsum()}
        for field, array in latest.items():
            self.running[field] = [*self._passes(field), array]
        self.running["counter"] += 1

    def accUpdateGradParameters(self, input: Sequence[Any], gradOutput: Array, lr: float) -> None:
        backend.IndexLinear_accUpdateGradParameters(
            *self._backward_batch(input, gradOutput), self.weight, self.bias, self.weightDecay, lr
        )

    def updateParameters(self, learningRate: float) -> None:
        if passes := self._passes("keys"):
            keys, rows = np.concatenate(passes), np.concatenate(self._passes("gradWeight"))
            settings = self.offset, self.weightDecay, learningRate
            backend.IndexLinear_updateParameters(
                rows, self.gradBias, self.weight, self.bias, keys, None, *settings
            )

    def zeroGradParameters(self) -> None:
        self.gradBias.fill(0)
        self._forget_passes()
