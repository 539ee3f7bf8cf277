"""Embeddings."""

from typing import Any, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import zeros
from thnn._typing import Array
from thnn.nn._core._component import default, misfit, typename
from thnn.nn._core._indices import as_indices
from thnn.nn._core._module import Module

__all__ = ["LookupTable"]


class LookupTable(Module):
    """`weight[input]`, for a vector or a matrix of indices of any dtype.

    The row `paddingValue` gets no gradient. With `maxNorm`, forward first shrinks the rows that it
    uses to at most that `normType`-norm.
    """

    _work = ("_input",)
    paddingValue: int | None = -1
    maxNorm: float | None = None
    normType: float | None = None
    shouldScaleGradByFreq = False

    def __init__(
        self,
        nIndex: int,
        nOutput: int,
        paddingValue: int | None = None,
        maxNorm: float | None = None,
        normType: float | None = None,
    ) -> None:
        super().__init__()
        shape = self._count("nIndex", nIndex), self._count("nOutput", nOutput)
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.setPadding(paddingValue).setMaxNorm(maxNorm).setNormType(normType).reset()

    def accUpdateOnly(self) -> Self:
        """Free `gradWeight`, and so leave `backwardUpdate` as the only way to train."""
        self.gradWeight = None
        return self

    def setPadding(self, paddingValue: int | None) -> Self:
        """Choose the row that gets no gradient. None or -1 means no row."""
        row = self._count("paddingValue", default(paddingValue, -1), -1)
        if row >= len(self.weight):
            last = len(self.weight) - 1
            raise IndexError(f"{typename(self)}: paddingValue is {row}, expected at most {last}")
        self.paddingValue = row
        return self

    def setMaxNorm(self, maxNorm: float | None) -> Self:
        """Set the largest norm that a row may have when it is looked up."""
        self.maxNorm = maxNorm
        return self

    def setNormType(self, normType: float | None) -> Self:
        """Set the `p` (2) of the norm that `maxNorm` limits."""
        self.normType = normType
        return self

    def scaleGradByFreq(self) -> Self:
        """Divide a row's gradient by the number of times that the input names it."""
        self.shouldScaleGradByFreq = True
        return self

    def reset(self, stdv: float | None = None) -> Self:
        self.weight[...] = thnn.default_generator.normal(0, default(stdv, 1), self.weight.shape)
        return self

    def _rows(self, input: Array) -> Array:
        rows = as_indices(self, "input", input, len(self.weight))
        if rows.ndim not in (1, 2):
            raise misfit(self, "input", rows.shape, "a vector or a matrix")
        return rows

    def renorm(self, input: Array) -> None:
        """Shrink the rows that `input` names to `maxNorm`, if that is set."""
        if self.maxNorm is not None:
            rows = self._rows(input).ravel()
            backend.LookupTable_renorm(rows, self.weight, self.maxNorm, default(self.normType, 2))

    def updateOutput(self, input: Array) -> Array:
        rows = self._rows(input)
        self.renorm(rows)
        blank = self._blank("output", self.weight.dtype)
        output = self._keep("output", blank.resize_((*rows.shape, self.weight.shape[1])))
        # The rows are checked, and mode="raise" would go through a buffer.
        self.weight.take(rows, axis=0, out=output, mode="clip")
        return output

    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        if self.gradInput is not None:
            self.gradInput = np.zeros_like(input)
        return self.gradInput

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        if self.gradWeight is None:
            raise ValueError(f"{typename(self)}: there is no gradWeight; call backwardUpdate")
        rows = self._rows(input)
        self._check("gradOutput", gradOutput, self.weight)
        settings = self.shouldScaleGradByFreq, default(self.paddingValue, -1), default(scale, 1)
        backend.LookupTable_accGradParameters(
            rows, gradOutput, self.gradWeight, None, None, None, *settings
        )

    def sharedAccUpdateGradParameters(self, input: Array, gradOutput: Array, lr: float) -> None:
        self.defaultAccUpdateGradParameters(input, gradOutput, lr)
