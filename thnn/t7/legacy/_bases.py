"""The bases of layers that have no routine of their own."""

from typing import Any

import numpy as np

from thnn import autograd
from thnn._arrays import add_scaled
from thnn._typing import Array
from thnn.nn._inner import Plumbing, default


class JointBackward(Plumbing):
    """Finds the gradients of the input and of the parameters in one pass."""

    def _backward(self, input: Any, gradOutput: Array, data: bool, scale: float | None) -> None:
        """Find the input's gradient if `data`, and the parameters' unless `scale` is None."""
        raise NotImplementedError

    def backward(self, input: Any, gradOutput: Array, scale: float | None = 1) -> Any:
        self._backward(input, gradOutput, True, default(scale, 1))
        return self.gradInput

    def updateGradInput(self, input: Any, gradOutput: Array) -> Any:
        self._backward(input, gradOutput, True, None)
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Array, scale: float | None = 1) -> None:
        if self.weight is not None:
            self._backward(input, gradOutput, False, default(scale, 1))


class InOps(JointBackward):
    """Is written once, in ops, for both passes and for freezing. Backward computes it anew."""

    def _compute(self, input: Any, *parameters: Any) -> Any:
        """Return the output, in ops alone, or raise if `input` does not fit."""
        raise NotImplementedError

    def _seed(self, gradOutput: Array, output: Array) -> Array:
        self._check("gradOutput", gradOutput, output)
        return self._shaped("gradOutput", gradOutput, output.shape)

    def _gradients(self, input: Array, gradOutput: Array) -> tuple[Array, ...]:
        """Return the gradient of the input, and then those of the parameters."""
        output, pullback = autograd.vjp(self._compute, input, *self.parameters()[0])
        return pullback(self._seed(gradOutput, output))

    def updateOutput(self, input: Array) -> Array:
        self._check("input", input, self.weight)
        self.output = np.ascontiguousarray(self._compute(input, *self.parameters()[0]))
        return np.asarray(self.output)

    def _backward(self, input: Array, gradOutput: Array, data: bool, scale: float | None) -> None:
        self._check("input", input, self.weight)
        gradInput, *terms = self._gradients(input, gradOutput)
        if data and self.gradInput is not None:
            self.gradInput = gradInput
        if scale is not None:
            for total, term in zip(self.parameters()[1], terms, strict=True):
                add_scaled(total, scale, term)
