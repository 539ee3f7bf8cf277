"""Criterions of sequences and of padded batches."""

from typing import Any

import numpy as np

from thnn import nn
from thnn._tree import mapped_arrays
from thnn.nn._inner import misfit, typename
from thnn.rnn._masking import among_zeros, first_array, present, rows_of
from thnn.rnn._sequences import gathered, steps_of


class Wrapping(nn.Criterion):
    def __init__(self, criterion: nn.Criterion) -> None:
        super().__init__()
        if not isinstance(criterion, nn.Criterion):
            raise TypeError(f"{typename(self)}: criterion is {criterion!r}, expected a criterion")
        self.criterion = criterion


class Stepwise(Wrapping):
    """Sums a criterion over the steps. Each has a clone, since a criterion may keep results."""

    _work = ("clones",)
    sizeAverage = False

    def __init__(self, criterion: nn.Criterion) -> None:
        super().__init__(criterion)
        self.clones: list[nn.Criterion] = []

    def _targets(self, target: Any, count: int) -> list[Any]:
        raise NotImplementedError

    def _each(self, method: str, input: Any, target: Any) -> list[Any]:
        inputs = steps_of(self, "input", input)
        self.clones += [self.criterion.clone() for _ in inputs[len(self.clones) :]]
        calls = zip(self.clones, inputs, self._targets(target, len(inputs)), strict=False)
        return [getattr(criterion, method)(*pair) for criterion, *pair in calls]

    def updateOutput(self, input: Any, target: Any) -> Any:
        losses = self._each("forward", input, target)
        self.output = sum(losses) / (len(losses) if self.sizeAverage else 1)
        return self.output

    def updateGradInput(self, input: Any, target: Any) -> Any:
        self.gradInput = gathered(self._each("backward", input, target), input)
        if self.sizeAverage:
            self.gradInput = mapped_arrays(lambda each: each / len(input), self.gradInput)
        return self.gradInput


class SequencerCriterion(Stepwise):
    """The sum of a criterion over the steps of an input and a target, or else the mean."""

    def __init__(self, criterion: nn.Criterion, sizeAverage: bool | None = False) -> None:
        super().__init__(criterion)
        self.sizeAverage = self._flag("sizeAverage", sizeAverage)

    def _targets(self, target: Any, count: int) -> list[Any]:
        return steps_of(self, "target", target, count)


class RepeaterCriterion(Stepwise):
    """The sum of a criterion over the steps of an input, each against the same target."""

    def _targets(self, target: Any, count: int) -> list[Any]:
        return [target] * count


class MaskZeroCriterion(Wrapping):
    """A criterion of the samples whose first input, of `nInputDim` axes, is not all zeros."""

    def __init__(self, criterion: nn.Criterion, nInputDim: int) -> None:
        super().__init__(criterion)
        self.nInputDim = self._count("nInputDim", nInputDim, least=0)

    def _present(self, input: Any, target: Any) -> tuple[Any, Any]:
        """Return which samples count, and those of the input and the target."""
        if not (kept := present(self, input)).ndim:
            shape = first_array(self, input).shape
            raise misfit(self, "input", shape, f"a batch, of {self.nInputDim + 1} axes")
        if isinstance(target, list | tuple) and all(map(np.isscalar, target)):
            target = np.array(target)
        return kept, rows_of(self, [input, target], kept)

    def updateOutput(self, input: Any, target: Any) -> Any:
        kept, pair = self._present(input, target)
        self.output = self.criterion.forward(*pair) if kept.any() else 0.0
        return self.output

    def updateGradInput(self, input: Any, target: Any) -> Any:
        kept, pair = self._present(input, target)
        self.gradInput = among_zeros(
            self.criterion.backward(*pair) if kept.any() else pair[0], kept
        )
        return self.gradInput
