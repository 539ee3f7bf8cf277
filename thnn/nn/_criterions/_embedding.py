"""Losses on distances and pairs, whose targets are 1 and -1. THNN has no routines for them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from thnn import backend
from thnn._sums import inner, norms
from thnn._typing import Array
from thnn.nn._core._component import default, quietly, typename
from thnn.nn._core._formula import untied_signs
from thnn.nn._criterions._criterion import Averaged

__all__ = [
    "CosineEmbeddingCriterion",
    "DistanceRatioCriterion",
    "HingeEmbeddingCriterion",
    "L1HingeEmbeddingCriterion",
    "MarginRankingCriterion",
]

Pair = Sequence[Array]


class Comparison(Averaged):
    """A loss on how alike two things are."""

    def _pair(self, input: Pair) -> tuple[Array, Array]:
        """Return the two inputs, both in the shape of the first."""
        if not isinstance(input, (list, tuple, np.ndarray)) or len(input) != 2:
            raise TypeError(f"{typename(self)}: input must be a list of two arrays")
        first, second = input
        self._check("input[0]", first)
        self._check("input[1]", second, first)
        return first, self._shaped("input[1]", second, first.shape)

    def _signs(self, target: ArrayLike, like: Array) -> Array:
        """Return the target, which may be a plain number, in the shape and dtype of `like`."""
        signs = np.asarray(target)
        if signs.dtype.kind not in "iuf":
            raise TypeError(f"{typename(self)}: target is {signs.dtype}, expected 1s and -1s")
        return self._shaped("target", signs, like.shape).astype(like.dtype, copy=False)

    def _gradients(self, input: Pair, first: Array, second: Array) -> list[Array]:
        gradInput = [first.reshape(input[0].shape), second.reshape(input[1].shape)]
        self.gradInput = gradInput
        return gradInput


class Hinge(Comparison):
    """A comparison that is content once a margin is reached."""

    margin: float = 1

    def __init__(self, margin: float | None = None) -> None:
        super().__init__()
        self.margin = self._real("margin", default(margin, self.margin))


class PairHinge(Hinge):
    """A hinge loss whose input is a list of two arrays."""

    def __init__(self, margin: float | None = None) -> None:
        super().__init__(margin)
        # Torch7's MarginRankingCriterion writes one element to each without resizing it.
        self.gradInput = [np.zeros(1), np.zeros(1)]


class HingeEmbeddingCriterion(Hinge):
    """A distance `x` where the target is 1, and `max(0, margin - x)` where it is -1."""

    @quietly
    def updateOutput(self, input: Array, y: ArrayLike) -> float:
        self._check("input", input)
        signs = self._signs(y, input)
        pull = np.where(signs == -1, 0, input)
        push = np.where(signs == 1, 0, np.maximum(self.margin - input, 0))
        return self._total(pull + push, input.size)

    @quietly
    def updateGradInput(self, input: Array, y: ArrayLike) -> Array:
        self._check("input", input)
        signs, gradInput = self._signs(y, input), self._renew("gradInput", input)
        np.divide(signs, self._divisor(input.size), out=gradInput)
        gradInput[(signs == -1) & (input > self.margin)] = 0
        return gradInput


class L1HingeEmbeddingCriterion(PairHinge):
    """HingeEmbeddingCriterion on the L1 distance of one pair of arrays."""

    def _compare(self, input: Pair, y: ArrayLike) -> tuple[Array, float, bool]:
        """Return the difference, its norm, and whether the pair is meant to be apart."""
        difference = np.subtract(*self._pair(input))
        distance = np.abs(difference).sum(dtype=np.float64)
        return difference, float(distance), bool(self._signs(y, distance) == -1)

    @quietly
    def updateOutput(self, input: Pair, y: ArrayLike) -> float:
        _, distance, apart = self._compare(input, y)
        self.output = float(np.maximum(self.margin - distance, 0)) if apart else distance
        return float(self.output)

    @quietly
    def updateGradInput(self, input: Pair, y: ArrayLike) -> list[Array]:
        difference, distance, apart = self._compare(input, y)
        slope = untied_signs(difference)
        if apart:
            slope *= 0 if distance > self.margin else -1
        return self._gradients(input, slope, -slope)


class MarginRankingCriterion(PairHinge):
    """`max(0, margin - y * (x1 - x2))`: the first input should lead if `y` is 1, else trail."""

    def _shortfall(self, input: Pair, y: ArrayLike) -> tuple[Array, Array, int]:
        """Return by how much the margin is missed, the targets, and the size of the batch."""
        lead = np.subtract(*self._pair(input))
        signs = self._signs(y, lead)
        return self.margin - signs * lead, signs, len(np.atleast_1d(y))

    @quietly
    def updateOutput(self, input: Pair, y: ArrayLike) -> float:
        shortfall, _, count = self._shortfall(input, y)
        return self._total(np.maximum(shortfall, 0), count)

    @quietly
    def updateGradInput(self, input: Pair, y: ArrayLike) -> list[Array]:
        shortfall, signs, count = self._shortfall(input, y)
        slope = signs * (shortfall >= 0) / self._divisor(count)
        return self._gradients(input, -slope, slope)


class CosineEmbeddingCriterion(PairHinge):
    """For pairs of rows, `1 - cos` if the target is 1 and `max(0, cos - margin)` if it is -1."""

    margin = 0

    def _directions(self, input: Pair) -> tuple[Array, Array, Array]:
        """Return the rows of both inputs at unit length, their lengths, and the cosines."""
        first, second = self._pair(input)
        if first.ndim not in (1, 2):
            raise ValueError(f"{typename(self)}: input[0] has shape {first.shape}, not 1-d or 2-d")
        rows = np.stack(np.atleast_2d(first, second))
        lengths = norms(rows, eps=1e-12)
        rows /= lengths
        return rows, lengths, inner(*rows)

    def _losses(self, cosines: Array, signs: Array) -> Array:
        apart = np.maximum(cosines - self.margin, 0)
        return np.where(signs == 1, 1 - cosines, np.where(signs == -1, apart, cosines))

    @quietly
    def updateOutput(self, input: Pair, y: ArrayLike) -> float:
        *_, cosines = self._directions(input)
        return self._total(self._losses(cosines, self._signs(y, cosines)), len(cosines))

    @quietly
    def updateGradInput(self, input: Pair, y: ArrayLike) -> list[Array]:
        rows, lengths, cosines = self._directions(input)
        signs = self._signs(y, cosines)
        slopes = (rows[::-1] - cosines * rows) / lengths
        slopes *= np.where(signs == 1, -1, 1) / self._divisor(len(cosines))
        slopes[:, self._losses(cosines, signs)[:, 0] <= 0] = 0
        # Torch7 resizes the two in place, so they must not share a storage when saved.
        return self._gradients(input, slopes[0].copy(), slopes[1].copy())


class DistanceRatioCriterion(Comparison):
    """`log(1 + exp(X - Y))`, for distances `X` to similar samples and `Y` to dissimilar ones."""

    @quietly
    def updateOutput(self, input: Pair, target: object = None) -> float:
        excess = np.atleast_1d(np.subtract(*self._pair(input)))
        return self._total(np.logaddexp(0, excess), len(excess))

    @quietly
    def updateGradInput(self, input: Pair, target: object = None) -> list[Array]:
        slope = np.atleast_1d(np.subtract(*self._pair(input)))
        backend.Sigmoid_updateOutput(slope, slope)
        slope /= self._divisor(len(slope))
        return self._gradients(input, slope, -slope)
