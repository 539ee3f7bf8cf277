"""Criterions made of criterions and modules, and criterions as modules."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from thnn._arrays import add_scaled
from thnn._tree import mapped
from thnn._typing import Array
from thnn.nn._core._component import Component, default, parse_type, quietly, typename
from thnn.nn._core._module import Module
from thnn.nn._core._plumbing import Stateless, dtype_of
from thnn.nn._criterions._criterion import Criterion

__all__ = [
    "CriterionTable",
    "ModuleCriterion",
    "ModuleFromCriterion",
    "MultiCriterion",
    "ParallelCriterion",
]


def admit(owner: Component, criterion: Criterion) -> Criterion:
    if not isinstance(criterion, Criterion):
        raise TypeError(f"{typename(owner)}: cannot hold {criterion!r}, which is not a criterion")
    return criterion


@quietly
def accumulate(total: Any, weight: float, term: Any) -> None:
    if isinstance(term, list):
        for total_item, item in zip(total, term, strict=False):
            accumulate(total_item, weight, item)
    else:
        add_scaled(total, weight, term)


class WeightedSum(Criterion):
    """A weighted sum of criterions."""

    def __init__(self) -> None:
        super().__init__()
        self.criterions: list[Criterion] = []
        self.weights: list[float] = []

    def add(self, criterion: Criterion, weight: float | None = 1) -> Self:
        """Append a criterion."""
        weights = [*self.weights, float(default(weight, 1))]
        self.criterions.append(admit(self, criterion))
        self.weights = weights
        return self

    def _inputs(self, input: Any) -> Sequence[Any]:
        """Return each criterion's share of the input, or of its gradient."""
        return [input] * len(self.criterions)

    def _targets(self, target: Any) -> Sequence[Any]:
        return [target] * len(self.criterions)

    def _terms(self, input: Any, target: Any) -> Iterator[tuple[float, Criterion, Any, Any]]:
        weights, inputs, targets = (
            map(float, self.weights),
            self._inputs(input),
            self._targets(target),
        )
        return zip(weights, self.criterions, inputs, targets, strict=True)

    def updateOutput(self, input: Any, target: Any) -> float:
        terms = self._terms(input, target)
        self.output = float(sum(weight * loss.updateOutput(x, y) for weight, loss, x, y in terms))
        return float(self.output)

    def updateGradInput(self, input: Any, target: Any) -> Any:
        terms, gradInput = self._terms(input, target), mapped(np.zeros_like, input)
        for total, (weight, loss, x, y) in zip(self._inputs(gradInput), terms, strict=True):
            accumulate(total, weight, loss.updateGradInput(x, y))
        self.gradInput = gradInput
        return gradInput


class MultiCriterion(WeightedSum):
    """A weighted sum of criterions that all see the same input and target."""


class ParallelCriterion(WeightedSum):
    """A weighted sum of criterions, each with its own input and, unless `repeatTarget`, target."""

    repeatTarget: bool | None = None

    def __init__(self, repeatTarget: bool | None = None) -> None:
        super().__init__()
        self.gradInput, self.repeatTarget = [], repeatTarget

    def _shares(self, name: str, values: Any) -> Sequence[Any]:
        count = len(self.criterions)
        if not isinstance(values, (list, tuple, np.ndarray)):
            raise TypeError(f"{typename(self)}: {name} is {type(values).__name__}, expected a list")
        if len(values) < count:
            raise ValueError(
                f"{typename(self)}: {name} has length {len(values)}, for {count} criterions"
            )
        return list(values[:count])

    def _inputs(self, input: Any) -> Sequence[Any]:
        return self._shares("input", input)

    def _targets(self, target: Any) -> Sequence[Any]:
        return super()._targets(target) if self.repeatTarget else self._shares("target", target)


class ModuleCriterion(Criterion):
    """A criterion whose input and target first pass through modules, which are not trained."""

    inputModule: Module | None = None
    targetModule: Module | None = None
    castTarget = True

    def __init__(
        self,
        criterion: Criterion,
        inputModule: Module | None = None,
        targetModule: Module | None = None,
        castTarget: bool | None = True,
    ) -> None:
        super().__init__()
        self.criterion, self.castTarget = admit(self, criterion), default(castTarget, True)
        self.inputModule, self.targetModule = inputModule, targetModule
        if inputModule is not None and inputModule.parameters()[0]:
            warnings.warn(
                f"{typename(self)} does not update inputModule's parameters", stacklevel=2
            )

    def updateOutput(self, input: Any, target: Any) -> Any:
        if self.inputModule is not None:
            input = self.inputModule.forward(input)
        if self.targetModule is not None:
            target = self.targetModule.forward(target)
        self.output = self.criterion.forward(input, target)
        return self.output

    def updateGradInput(self, input: Any, target: Any) -> Any:
        if self.targetModule is not None:
            target = self.targetModule.output
        if self.inputModule is None:
            self.gradInput = self.criterion.backward(input, target)
        else:
            slope = self.criterion.backward(self.inputModule.output, target)
            self.gradInput = self.inputModule.backward(input, slope)
        return self.gradInput


class CriterionTable(Module):
    """A criterion as a module. It takes `[input, target]`, and ignores `gradOutput`."""

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        self.criterion = admit(self, criterion)
        self.gradInput = [criterion.gradInput]

    def _operands(self, input: Any) -> Sequence[Any]:
        if not isinstance(input, (list, tuple)) or len(input) not in (1, 2):
            raise TypeError(f"{typename(self)}: input must be a list of an input and its target")
        return input

    def updateOutput(self, input: Any) -> Any:
        self.output = self.criterion.forward(*self._operands(input))
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any = None) -> Any:
        self.gradInput = [self.criterion.backward(*self._operands(input))]
        return self.gradInput


class ModuleFromCriterion(Stateless):
    """Turns `[prediction, target]` into a criterion's loss, of shape `(1,)`."""

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        self.criterion = admit(self, criterion)
        self.output, self.gradInput = np.zeros(1), [np.empty(0), np.empty(0)]

    def _forward(self, input: Any) -> Array:
        prediction, target = self._table("input", input, 2)
        loss = self.criterion.updateOutput(prediction, target)
        return np.array([loss], dtype_of(prediction, parse_type(self._type)))

    def _backward(self, input: Any, gradOutput: Array) -> list[Any]:
        prediction, target = self._table("input", input, 2)
        scale = self._shaped("gradOutput", gradOutput, (1,)).item()
        gradient = self.criterion.updateGradInput(prediction, target)
        return [mapped(lambda x: x * scale, gradient), self._zeros("gradInput", target)]
