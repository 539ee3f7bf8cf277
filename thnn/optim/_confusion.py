"""Counts of a classifier's answers."""

import operator
from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from thnn._typing import Array


class ConfusionMatrix:
    """Counts in `mat[target, prediction]`. Classes count from 0; a negative target is skipped.

    Give the number of classes, their names, or both. `updateValids` and printing refresh the
    scores: each class's recall `valids` and intersection over union `unionvalids`, their means
    `averageValid` and `averageUnionValid`, and the accuracy `totalValid`.
    """

    def __init__(
        self, nclasses: SupportsIndex | Sequence[object], classes: Sequence[object] | None = None
    ) -> None:
        if isinstance(nclasses, Sequence) or np.ndim(np.asarray(nclasses)):
            classes = list(nclasses)  # type: ignore[arg-type]
            nclasses = len(classes)
        self.nclasses = operator.index(nclasses)
        self.classes = [] if classes is None else list(classes)
        if self.nclasses < 1:
            raise ValueError(f"ConfusionMatrix: {self.nclasses} classes, expected at least 1")
        self.mat: Array = np.zeros((self.nclasses, self.nclasses), np.int64)
        self.zero()

    def zero(self) -> None:
        """Forget all counts."""
        self.mat.fill(0)
        self.valids: Array = np.zeros(self.nclasses, np.float32)
        self.unionvalids: Array = np.zeros(self.nclasses, np.float32)
        self.totalValid = self.averageValid = self.averageUnionValid = 0.0

    def add(self, prediction: ArrayLike, target: ArrayLike) -> None:
        """Count one sample. Each argument is a class, or a vector with a score for each class."""
        self.batchAdd(np.asarray(prediction)[np.newaxis], np.asarray(target)[np.newaxis])

    def batchAdd(self, predictions: ArrayLike, targets: ArrayLike) -> None:
        """Count a batch. Each argument has a class, or a row of scores, for each sample."""
        guesses, truths = self._labels("predictions", predictions), self._labels("targets", targets)
        if len(guesses) != len(truths):
            raise ValueError(
                f"ConfusionMatrix: {len(guesses)} predictions for {len(truths)} targets"
            )
        known = ~(truths < 0)
        pairs = np.stack([truths[known], guesses[known]])
        for name, labels in zip(("target", "prediction"), pairs, strict=True):
            strays = labels[~np.isin(labels, np.arange(self.nclasses))]
            if strays.size:
                raise IndexError(
                    f"ConfusionMatrix: a {name} is {strays[0]}, "
                    f"expected a class from 0 to {self.nclasses - 1}"
                )
        np.add.at(self.mat, tuple(pairs.astype(np.intp)), 1)

    def _labels(self, name: str, given: ArrayLike) -> Array:
        values = np.asarray(given)
        if values.ndim == 2 and values.shape[1] == self.nclasses:
            values = values.argmax(axis=1)
        elif values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"ConfusionMatrix: {name} have shape {values.shape}, "
                f"expected (N,) classes or (N, {self.nclasses}) scores"
            )
        return values.ravel()

    @np.errstate(invalid="ignore")
    def updateValids(self) -> None:
        """Compute the scores. A class that was never a target is left out of the means."""
        hits, targets = self.mat.diagonal(), self.mat.sum(axis=1)
        seen = targets > 0
        self.valids[:] = hits / targets
        self.unionvalids[:] = hits / (targets + self.mat.sum(axis=0) - hits)
        self.totalValid = float(hits.sum() / targets.sum())
        self.averageValid = float(self.valids[seen].sum(dtype=float) / seen.sum())
        self.averageUnionValid = float(self.unionvalids[seen].sum(dtype=float) / seen.sum())

    @np.errstate(invalid="ignore")
    def farFrr(self) -> tuple[Array, Array, Array, Array]:
        """Return each class's rates of false rejection and of false acceptance, twice.

        The first two arrays have -1 for a class that was never a target; the last two omit it.
        """
        seen = self.mat.any(axis=1)
        rates = (self.mat / self.mat.sum(axis=1, keepdims=True))[np.ix_(seen, seen)]
        rejections, acceptances = np.full((2, self.nclasses), -1.0)
        rejections[seen] = 1 - rates.diagonal()
        acceptances[seen] = (rates.sum(axis=0) - rates.diagonal()) / (len(rates) - 1)
        return rejections, acceptances, rejections[seen], acceptances[seen]

    def __str__(self) -> str:
        self.updateValids()
        width, lines = max(8, 1 + len(str(self.mat.max()))), ["ConfusionMatrix:"]
        for target, row in enumerate(self.mat):
            counts = "".join(f"{count:{width}}" for count in row)
            opening = " [" if target else "[["
            closing = "]]" if target == self.nclasses - 1 else "] "
            name = f"\t[class: {self.classes[target]}]" if target < len(self.classes) else ""
            lines.append(
                f"{opening}{counts}{closing}  {100 * float(self.valids[target]):.3f}% {name}"
            )
        lines += [
            f" + average row correct: {100 * self.averageValid:.14g}% ",
            f" + average rowUcol correct (VOC measure): {100 * self.averageUnionValid:.14g}% ",
            f" + global correct: {100 * self.totalValid:.14g}%",
        ]
        return "\n".join(lines)
