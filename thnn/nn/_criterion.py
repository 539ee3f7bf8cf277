"""Losses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thnn import backend
from thnn._typing import Array
from thnn.nn._component import TYPE_NAMES, Component, default, typename

# A loss is the root of the backward pass, so its own gradient is 1.
ONE = {dtype: np.ones(1, dtype) for dtype in TYPE_NAMES}


class Criterion(Component):
    """A loss.

    A subclass defines `updateOutput` and `updateGradInput`, which set and return `self.output` and
    `self.gradInput`.
    """

    def __init__(self) -> None:
        self.output = 0.0
        self.gradInput = np.empty(0)

    def forward(self, input: Any, target: Any) -> Any:
        """Return the loss as a float."""
        return self.updateOutput(input, target)

    def backward(self, input: Any, target: Any) -> Any:
        """After `forward`, return the gradient of the loss with respect to `input`."""
        return self.updateGradInput(input, target)

    def __call__(self, input: Any, target: Any) -> tuple[Any, Any]:
        """Return the loss and its gradient."""
        return self.forward(input, target), self.backward(input, target)

    def updateOutput(self, input: Any, target: Any) -> Any:
        """Set and return `output`."""

    def updateGradInput(self, input: Any, target: Any) -> Any:
        """Set and return `gradInput`."""


class ClassNLLCriterion(Criterion):
    """The negative log-likelihood of the target classes, given log-probabilities.

    Classes count from 0 and may have `weights`. With `sizeAverage` the sum is divided by the total
    weight of the targets. Those equal to `ignoreIndex` are left out.
    """

    def __init__(
        self,
        weights: Array | None = None,
        sizeAverage: bool | None = True,
        ignoreIndex: int | None = -100,
    ) -> None:
        super().__init__()
        if weights is not None:
            self._check("weights", weights)
            if weights.ndim != 1:
                raise ValueError(f"{typename(self)}: weights has shape {weights.shape}, not 1-d")
        self.weights = weights
        self.sizeAverage, self.ignoreIndex = default(sizeAverage, True), default(ignoreIndex, -100)
        self.total_weight_tensor = np.ones(1)

    def _classes(self, target: ArrayLike) -> Array:
        """Return int64 labels. Torch7 scripts also keep them in floats, bytes and plain numbers."""
        labels = np.atleast_1d(target)
        if labels.dtype.kind not in "biuf":
            raise TypeError(f"{typename(self)}: target is {labels.dtype}, expected class numbers")
        if labels.dtype == np.int64:
            return labels
        with np.errstate(invalid="ignore"):
            classes = labels.astype(np.int64)
        if (wrong := labels[classes != labels]).size:
            raise ValueError(f"{typename(self)}: target holds {wrong[0]}, which is no class number")
        return classes

    def updateOutput(self, input: Array, target: ArrayLike) -> float:
        dtype = self._check("input", input, self.weights)
        loss, total = np.empty(1, dtype), np.empty(1, dtype)
        settings = self.sizeAverage, self.weights, total, self.ignoreIndex
        backend.ClassNLLCriterion_updateOutput(input, self._classes(target), loss, *settings, True)
        self.output, self.total_weight_tensor = loss.item(), total
        return float(self.output)

    def updateGradInput(self, input: Array, target: ArrayLike) -> Array:
        dtype = self._check("input", input, self.weights)
        total = self.total_weight_tensor.astype(dtype, copy=False)
        settings = self.sizeAverage, self.weights, total, self.ignoreIndex
        gradInput = self._blank("gradInput", dtype)
        backend.ClassNLLCriterion_updateGradInput(
            input, self._classes(target), ONE[dtype], gradInput, *settings, True
        )
        return self._keep("gradInput", gradInput)


class MSECriterion(Criterion):
    """The mean of the squared differences, or their sum without `sizeAverage`."""

    def __init__(self, sizeAverage: bool | None = True) -> None:
        super().__init__()
        self.sizeAverage = default(sizeAverage, True)

    def updateOutput(self, input: Array, target: Array) -> float:
        loss = np.empty(1, self._check("input", input))
        self._check("target", target, input)
        backend.MSECriterion_updateOutput(input, target, loss, self.sizeAverage, True)
        self.output = loss.item()
        return float(self.output)

    def updateGradInput(self, input: Array, target: Array) -> Array:
        dtype = self._check("input", input)
        self._check("target", target, input)
        gradInput = self._blank("gradInput", dtype)
        backend.MSECriterion_updateGradInput(
            input, target, ONE[dtype], gradInput, self.sizeAverage, True
        )
        return self._keep("gradInput", gradInput)
