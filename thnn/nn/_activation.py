"""Transfer functions."""

import numbers
from typing import ClassVar

import numpy as np

from thnn import backend
from thnn._typing import Array
from thnn.nn._component import default, typename
from thnn.nn._module import Module


class Threshold(Module):
    """Keeps what is above `th` (1e-6), and puts `v` (0) elsewhere. With `ip` it works in place."""

    threshold: float = 1e-6
    val: float = 0
    inplace = False

    def __init__(
        self, th: float | None = 1e-6, v: float | None = 0, ip: bool | None = False
    ) -> None:
        super().__init__()
        self.threshold, self.val, self.inplace = default(th, 1e-6), default(v, 0), bool(ip)
        for name, value in ("th", self.threshold), ("v", self.val):
            if isinstance(value, bool) or not isinstance(value, numbers.Real):
                raise TypeError(f"{typename(self)}: {name} is {value!r}, expected a number")
        if ip not in (None, False, True):
            raise TypeError(f"{typename(self)}: the in-place flag is {ip!r}, expected a bool")
        self.validateParameters()

    def validateParameters(self) -> None:
        """Refuse to work in place if backward could not tell which entries were replaced."""
        if self.inplace and self.val > self.threshold:
            raise ValueError(
                f"{typename(self)}: in place, the value ({self.val}) "
                f"must not exceed the threshold ({self.threshold})"
            )

    def updateOutput(self, input: Array) -> Array:
        self.validateParameters()
        dtype = self._check("input", input)
        if self.inplace:
            backend.Threshold_updateOutput(input, input, self.threshold, self.val, True)
            self.output = input
            return input
        output = self._blank("output", dtype)
        backend.Threshold_updateOutput(input, output, self.threshold, self.val, False)
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        self.validateParameters()
        dtype, settings = self._check("gradOutput", gradOutput), (self.threshold, self.val)
        if self.inplace:
            backend.Threshold_updateGradInput(input, gradOutput, gradOutput, *settings, True)
            self.gradInput = gradOutput
            return gradOutput
        gradInput = self._blank("gradInput", dtype)
        backend.Threshold_updateGradInput(input, gradOutput, gradInput, *settings, False)
        return self._keep("gradInput", gradInput)


class ReLU(Threshold):
    """`max(input, 0)`. With `p` it works in place."""

    threshold = 0

    def __init__(self, p: bool | None = False) -> None:
        super().__init__(0, 0, p)


class Squashing(Module):
    """A function of each element, with no settings, whose slope follows from its output."""

    _forward: ClassVar["staticmethod[..., None]"]
    _backward: ClassVar["staticmethod[..., None]"]

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input))
        self._forward(input, output)
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput))
        self._backward(gradOutput, gradInput, self.output)
        return self._keep("gradInput", gradInput)


class Tanh(Squashing):
    """The hyperbolic tangent of each element."""

    _forward = staticmethod(backend.Tanh_updateOutput)
    _backward = staticmethod(backend.Tanh_updateGradInput)


class Sigmoid(Squashing):
    """`1 / (1 + exp(-input))`."""

    _forward = staticmethod(backend.Sigmoid_updateOutput)
    _backward = staticmethod(backend.Sigmoid_updateGradInput)


class OverClasses(Module):
    """A function along the class axis: 0 for 1-d and 3-d input, and 1 for batches of those."""

    _forward: ClassVar["staticmethod[..., None]"]
    _backward: ClassVar["staticmethod[..., None]"]

    def _axis(self, input: Array) -> int:
        if not 1 <= input.ndim <= 4:
            raise ValueError(
                f"{typename(self)}: input has shape {input.shape}, expected 1-d to 4-d"
            )
        return 1 - input.ndim % 2

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input))
        self._forward(input, output, self._axis(input))
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput))
        self._backward(None, gradOutput, gradInput, self.output, self._axis(self.output))
        return self._keep("gradInput", gradInput)


class SoftMax(OverClasses):
    """`exp(input) / sum(exp(input))` along axis 0 of 1-d and 3-d input, or 1 of 2-d and 4-d."""

    _forward = staticmethod(backend.SoftMax_updateOutput)
    _backward = staticmethod(backend.SoftMax_updateGradInput)


class LogSoftMax(OverClasses):
    """The logarithm of SoftMax, computed without overflow."""

    _forward = staticmethod(backend.LogSoftMax_updateOutput)
    _backward = staticmethod(backend.LogSoftMax_updateGradInput)


class SpatialSoftMax(OverClasses):
    """SoftMax over the planes of `([N,] C, H, W)` images."""

    _forward = staticmethod(backend.SoftMax_updateOutput)
    _backward = staticmethod(backend.SoftMax_updateGradInput)


class SpatialLogSoftMax(OverClasses):
    """LogSoftMax over the planes of `([N,] C, H, W)` images."""

    _forward = staticmethod(backend.LogSoftMax_updateOutput)
    _backward = staticmethod(backend.LogSoftMax_updateGradInput)


class SoftMin(OverClasses):
    """SoftMax of the negated input."""

    _forward = staticmethod(backend.SoftMax_updateOutput)
    _backward = staticmethod(backend.SoftMax_updateGradInput)
    _work = ("mininput",)

    def updateOutput(self, input: Array) -> Array:
        self._check("input", input)
        return super().updateOutput(np.negative(input, out=self._renew("mininput", input)))

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        gradInput = super().updateGradInput(input, gradOutput)
        if gradInput is not None:
            np.negative(gradInput, out=gradInput)
        return gradInput
