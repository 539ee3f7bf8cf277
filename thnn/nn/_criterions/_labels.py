"""Losses whose targets are class numbers, counted from 0."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thnn._arrays import product
from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._indices import as_indices
from thnn.nn._core._stage import Routines
from thnn.nn._criterions._criterion import ONE, Compiled, Criterion, Retargeted, Weighted
from thnn.nn._layers._softmax import LogSoftMax

__all__ = [
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "CrossEntropyCriterion",
    "MultiLabelMarginCriterion",
    "MultiMarginCriterion",
    "SpatialClassNLLCriterion",
]


def classes(criterion: Criterion, target: ArrayLike, count: int | None = None) -> Array:
    return as_indices(criterion, "target", np.atleast_1d(target), count)


class Likelihood(Weighted):
    """A negative log-likelihood, whose mean is over the total weight of the targets."""

    _routines: Routines
    ignoreIndex: int

    def __init__(self, weights: Array | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__(weights, sizeAverage)
        self.total_weight_tensor = np.ones(1)
        # Torch7 expects these in a saved criterion.
        self.output_tensor, self.target = np.zeros(1), np.zeros(1, np.int64)

    def updateOutput(self, input: Array, target: ArrayLike) -> float:
        dtype = self._check("input", input, self.weights)
        loss, total = np.empty(1, dtype), np.empty(1, dtype)
        settings = self.sizeAverage, self.weights, total, self.ignoreIndex
        self._routines.forward(input, classes(self, target), loss, *settings, True)
        self.output, self.total_weight_tensor = loss.item(), total
        return float(self.output)

    def updateGradInput(self, input: Array, target: ArrayLike) -> Array:
        dtype = self._check("input", input, self.weights)
        total = self.total_weight_tensor.astype(dtype, copy=False)
        settings = self.sizeAverage, self.weights, total, self.ignoreIndex
        gradInput = self._blank("gradInput", dtype)
        self._routines.backward(
            input, classes(self, target), ONE[dtype], gradInput, *settings, True
        )
        return self._keep("gradInput", gradInput)


class ClassNLLCriterion(Likelihood):
    """The negative log-likelihood of the target classes, given log-probabilities.

    Classes count from 0 and may have `weights`. With `sizeAverage` the sum is divided by the total
    weight of the targets. Those equal to `ignoreIndex` are left out.
    """

    _routines = Routines("ClassNLLCriterion")
    ignoreIndex = -100

    def __init__(
        self,
        weights: Array | None = None,
        sizeAverage: bool | None = True,
        ignoreIndex: int | None = -100,
    ) -> None:
        super().__init__(weights, sizeAverage)
        self.ignoreIndex = default(ignoreIndex, -100)


class SpatialClassNLLCriterion(Likelihood):
    """ClassNLLCriterion at each pixel, for input `(N, C, H, W)` and target `(N, H, W)`."""

    _routines = Routines("SpatialClassNLLCriterion")
    ignoreIndex = np.iinfo(np.int64).min  # Torch7 ignores no label here


class CrossEntropyCriterion(Criterion):
    """LogSoftMax followed by ClassNLLCriterion. Axes of length 1 are passed over."""

    sizeAverage = oldSizeAverage = True

    def __init__(self, weights: Array | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__()
        self.lsm, self.nll = LogSoftMax(), ClassNLLCriterion(weights, sizeAverage)
        self.sizeAverage = self.oldSizeAverage = self.nll.sizeAverage

    def _prepare(self, input: Array, target: ArrayLike) -> tuple[Array, Array]:
        self._check("input", input, self.nll.weights)
        # Scripts set either this criterion's flag or that of `nll`, so only a change is passed on.
        if self.sizeAverage != self.oldSizeAverage:
            self.nll.sizeAverage = self.oldSizeAverage = self.sizeAverage
        labels = classes(self, np.squeeze(target))
        is_batch = input.ndim == 2 and len(input) == len(labels)
        return input if is_batch else np.atleast_1d(input.squeeze()), labels

    def updateOutput(self, input: Array, target: ArrayLike) -> float:
        scores, labels = self._prepare(input, target)
        self.output = self.nll.updateOutput(self.lsm.updateOutput(scores), labels)
        return float(self.output)

    def updateGradInput(self, input: Array, target: ArrayLike) -> Array:
        scores, labels = self._prepare(input, target)
        slope = self.nll.updateGradInput(self.lsm.output, labels)
        self.lsm.updateGradInput(scores, slope)
        gradInput: Array = self.lsm.gradInput.reshape(input.shape)
        self.gradInput = gradInput
        return gradInput


class MultiMarginCriterion(Weighted, Compiled):
    """The hinge loss, to the power `p`, of the target class's lead over each of the others."""

    _routines = Routines("MultiMarginCriterion")
    p = 1
    margin: float = 1

    def __init__(
        self, p: int | None = 1, weights: Array | None = None, margin: float | None = 1
    ) -> None:
        super().__init__(weights)
        if p not in (None, 1, 2):
            raise ValueError(f"{typename(self)}: p is {p!r}, expected 1 or 2")
        self.p, self.margin = int(default(p, 1)), default(margin, 1)

    def _arguments(self, input: Array, target: ArrayLike) -> tuple[Array, tuple[Any, ...]]:
        self._check("input", input, self.weights)
        return classes(self, target), (self.sizeAverage, self.p, self.weights, self.margin, True)


class MultiLabelMarginCriterion(Compiled):
    """The hinge loss of each target class's lead over the rest. A row of targets ends at -1."""

    _routines = Routines("MultiLabelMarginCriterion")

    def __init__(self) -> None:
        super().__init__()
        self.isTarget = np.empty(0)

    def _arguments(self, input: Array, target: ArrayLike) -> tuple[Array, tuple[Any, ...]]:
        return classes(self, target), (self.isTarget, self.sizeAverage, True)

    def updateOutput(self, input: Array, target: ArrayLike) -> float:
        self._check("input", input)
        self._renew("isTarget", input)
        return super().updateOutput(input, target)


def simplex(count: int) -> Array:
    """Return `count` equidistant unit vectors as the rows of a lower triangle."""
    later = np.arange(count - 1, 0, -1)  # how many vertices follow each but the last
    diagonal = np.sqrt(count / (count - 1) * later / (later + 1))
    vertices: Array = np.tri(count, k=-1) * np.append(-diagonal / later, 0)
    np.fill_diagonal(vertices[:-1], diagonal)
    return vertices


class ClassSimplexCriterion(Retargeted):
    """The squared error from the target class's vertex of a regular simplex."""

    def __init__(self, nClasses: int) -> None:
        super().__init__()
        self.nClasses = self._count("nClasses", nClasses, least=2)
        self.simplex = simplex(self.nClasses)
        self._target = np.zeros(self.nClasses)  # Torch7 expects this in a saved criterion

    def _goal(self, input: Array, target: ArrayLike) -> Array:
        self._check("input", input, self.simplex)
        labels = classes(self, target, self.nClasses)
        if labels.ndim != 1:
            raise ValueError(f"{typename(self)}: target has shape {labels.shape}, not 1-d")
        return self.simplex[labels]

    def getPredictions(self, input: Array) -> Array:
        """Return a row of class scores for each sample."""
        self._check("input", input, self.simplex)
        return product(np.atleast_2d(input), self.simplex.T)

    def getTopPrediction(self, input: Array) -> Array:
        """Return the best class of each sample."""
        return np.ravel(self.getPredictions(input).argmax(axis=-1))
