"""The Criterion protocol, and the losses that compare elements one by one."""

from typing import Any, Self

import numpy as np

from thnn import backend
from thnn._typing import Array
from thnn.nn._core._component import TYPE_NAMES, Component, default, quietly, typename
from thnn.nn._core._stage import Routines
from thnn.nn._layers._pointwise import Sigmoid

__all__ = [
    "AbsCriterion",
    "BCECriterion",
    "Criterion",
    "DistKLDivCriterion",
    "L1Cost",
    "MSECriterion",
    "MarginCriterion",
    "MultiLabelSoftMarginCriterion",
    "SmoothL1Criterion",
    "SoftMarginCriterion",
    "SpatialAutoCropMSECriterion",
    "WeightedMSECriterion",
]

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

    def forward(self, input: Any, target: Any = None) -> Any:
        """Return the loss as a float."""
        return self.updateOutput(input, target)

    def backward(self, input: Any, target: Any = None) -> Any:
        """After `forward`, return the gradient of the loss with respect to `input`."""
        return self.updateGradInput(input, target)

    def __call__(self, input: Any, target: Any = None) -> tuple[Any, Any]:
        """Return the loss and its gradient."""
        return self.forward(input, target), self.backward(input, target)

    def updateOutput(self, input: Any, target: Any) -> Any:
        """Set and return `output`."""

    def updateGradInput(self, input: Any, target: Any) -> Any:
        """Set and return `gradInput`."""


class Averaged(Criterion):
    """A sum of losses, which is their mean if `sizeAverage` is set."""

    sizeAverage = True

    def __init__(self, sizeAverage: bool | None = True) -> None:
        super().__init__()
        self.sizeAverage = default(sizeAverage, True)

    def _divisor(self, count: int) -> int:
        return max(count, 1) if self.sizeAverage else 1

    def _total(self, losses: Array, count: int) -> float:
        self.output = float(losses.sum(dtype=np.float64)) / self._divisor(count)
        return float(self.output)


class Weighted(Averaged):
    """A loss that may have a weight for each class."""

    weights: Array | None = None

    def __init__(self, weights: Array | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__(sizeAverage)
        if weights is not None:
            self._check("weights", weights)
            if weights.ndim != 1:
                raise ValueError(f"{typename(self)}: weights has shape {weights.shape}, not 1-d")
            self.weights = weights

    def _weights_like(self, target: Array) -> Array | None:
        """Return the weights, repeated for each row of `target`."""
        if self.weights is None:
            return None
        if target.shape[-1:] != self.weights.shape:
            raise ValueError(
                f"{typename(self)}: target has shape {target.shape}, expected rows as long as the "
                f"{self.weights.size} weights"
            )
        return np.broadcast_to(self.weights, target.shape)


class Compiled(Averaged):
    """A loss whose pair of routines has settings of its own."""

    _routines: Routines

    def _arguments(self, input: Array, target: Any) -> tuple[Array, tuple[Any, ...]]:
        """Return the target for the routines, and the settings that follow their result."""
        raise NotImplementedError

    def _backward(self, input: Array, target: Array, *rest: Any) -> None:
        self._routines.backward(input, target, ONE[input.dtype], *rest)

    def updateOutput(self, input: Array, target: Any) -> float:
        loss = np.empty(1, self._check("input", input))
        target, settings = self._arguments(input, target)
        self._routines.forward(input, target, loss, *settings)
        self.output = loss.item()
        return float(self.output)

    def updateGradInput(self, input: Array, target: Any) -> Array:
        dtype = self._check("input", input)
        target, settings = self._arguments(input, target)
        gradInput = self._blank("gradInput", dtype)
        self._backward(input, target, gradInput, *settings)
        return self._keep("gradInput", gradInput)


class Elementwise(Averaged):
    """A loss whose pair of routines has no setting but `sizeAverage`."""

    _routines: Routines

    def updateOutput(self, input: Array, target: Array) -> float:
        loss = np.empty(1, self._check("input", input))
        self._check("target", target, input)
        self._routines.forward(input, target, loss, self.sizeAverage, True)
        self.output = loss.item()
        return float(self.output)

    def updateGradInput(self, input: Array, target: Array) -> Array:
        dtype = self._check("input", input)
        self._check("target", target, input)
        gradInput = self._blank("gradInput", dtype)
        self._routines.backward(input, target, ONE[dtype], gradInput, self.sizeAverage, True)
        return self._keep("gradInput", gradInput)


class AbsCriterion(Elementwise):
    """The mean of the absolute differences, or their sum without `sizeAverage`."""

    _routines = Routines("AbsCriterion")


class SmoothL1Criterion(Elementwise):
    """The Huber loss: half the squared difference up to 1, and linear from there."""

    _routines = Routines("SmoothL1Criterion")


class MSECriterion(Elementwise):
    """The mean of the squared differences, or their sum without `sizeAverage`."""

    _routines = Routines("MSECriterion")


class Retargeted(MSECriterion):
    """The squared error from a goal that is derived from the target."""

    def _goal(self, input: Array, target: Any) -> Array:
        raise NotImplementedError

    def updateOutput(self, input: Array, target: Any) -> float:
        return super().updateOutput(input, self._goal(input, target))

    def updateGradInput(self, input: Array, target: Any) -> Array:
        return super().updateGradInput(input, self._goal(input, target))


class WeightedMSECriterion(Retargeted):
    """The squared error from `w * target`. `w` is as large as the input, or as one sample."""

    def __init__(self, w: Array) -> None:
        super().__init__()
        self._check("w", w)
        self.weight = w.copy()

    def _goal(self, input: Array, target: Array) -> Array:
        self._check("input", input, self.weight)
        self._check("target", target, input)
        sample = input.shape[1:] if input.ndim == self.weight.ndim + 1 else input.shape
        weight = self._shaped("weight", self.weight, sample)
        goal: Array = weight * self._shaped("target", target, input.shape)
        return goal


class SpatialAutoCropMSECriterion(Retargeted):
    """The squared error from the centre of a target that may be higher and wider than the input."""

    def _goal(self, input: Array, target: Array) -> Array:
        self._check("input", input)
        self._check("target", target, input)
        if input.ndim in (3, 4) and input.ndim == target.ndim:
            height, width = input.shape[-2:]
            top, left = (target.shape[-2] - height) // 2, (target.shape[-1] - width) // 2
            if top >= 0 and left >= 0:
                return target[..., top : top + height, left : left + width]
        raise ValueError(
            f"{typename(self)}: input has shape {input.shape} and target {target.shape}, expected "
            "both 3-d or both 4-d, and the target at least as high and wide"
        )


class DistKLDivCriterion(Elementwise):
    """The Kullback-Leibler divergence, given log-probabilities and target probabilities."""

    _routines = Routines("DistKLDivCriterion")

    def __init__(self) -> None:
        super().__init__()


class SoftMarginCriterion(Elementwise):
    """The logistic loss `log(1 + exp(-x * y))`, for targets of 1 and -1."""

    _routines = Routines("SoftMarginCriterion")

    def __init__(self) -> None:
        super().__init__()


class MarginCriterion(Compiled):
    """The hinge loss `max(0, margin - x * y)`, for targets of 1 and -1."""

    _routines = Routines("MarginCriterion")
    margin: float = 1

    def __init__(self, margin: float | None = 1) -> None:
        super().__init__()
        self.margin = self._real("margin", default(margin, 1))

    def _arguments(self, input: Array, target: Array) -> tuple[Array, tuple[Any, ...]]:
        self._check("target", target, input)
        return target, (self.sizeAverage, self.margin)

    def _backward(self, input: Array, target: Array, *rest: Any) -> None:
        self._routines.backward(input, target, *rest)  # this one takes no gradOutput


class BCECriterion(Weighted, Compiled):
    """The binary cross-entropy of probabilities, with optional `weights` for the columns."""

    _routines = Routines("BCECriterion")

    def _arguments(self, input: Array, target: Array) -> tuple[Array, tuple[Any, ...]]:
        self._check("input", input, self.weights)
        self._check("target", target, input)
        return target, (self.sizeAverage, self._weights_like(target), True)


class MultiLabelSoftMarginCriterion(Weighted):
    """The binary cross-entropy of `sigmoid(input)`, which stays exact where that saturates."""

    def __init__(self, weights: Array | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__(weights, sizeAverage)
        self.sigmoid = Sigmoid()

    def _operands(self, input: Array, target: Array) -> tuple[Array, Array | int]:
        """Return the target and the weights, paired with the elements of `input`."""
        self._check("input", input, self.weights)
        self._check("target", target, input)
        paired, weights = self._shaped("target", target, input.shape), self._weights_like(target)
        return paired, 1 if weights is None else weights.reshape(input.shape)

    @quietly
    def updateOutput(self, input: Array, target: Array) -> float:
        target, weights = self._operands(input, target)
        losses = input * ((input >= 0) - target) + np.log1p(np.exp(-np.abs(input)))
        return self._total(weights * losses, input.size)

    @quietly
    def updateGradInput(self, input: Array, target: Array) -> Array:
        target, weights = self._operands(input, target)
        gradInput = self._renew("gradInput", input)
        backend.Sigmoid_updateOutput(input, gradInput)
        gradInput -= target
        gradInput *= weights / self._divisor(input.size)
        return gradInput


class L1Cost(Criterion):
    """The sum of the absolute values of the input. It needs no target."""

    def updateOutput(self, input: Array, target: object = None) -> float:
        loss = np.empty(1, self._check("input", input))
        backend.L1Cost_updateOutput(input, loss)
        self.output = loss.item()
        return float(self.output)

    def updateGradInput(self, input: Array, target: object = None) -> Array:
        gradInput = self._blank("gradInput", self._check("input", input))
        backend.L1Cost_updateGradInput(input, None, gradInput)
        return self._keep("gradInput", gradInput)

    def clearState(self) -> Self:
        """Let go of the last gradient."""
        self.gradInput = np.empty(0, self.gradInput.dtype)
        self._kept.clear()
        return self
