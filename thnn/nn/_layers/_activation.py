"""Rectifiers and clamps, which can work in place."""

from typing import Any

import numpy as np

import thnn
from thnn import ops
from thnn._typing import Array
from thnn.nn._core._component import NOTHING, default, typename
from thnn.nn._core._stage import Routines, Stage, fields

__all__ = ["ELU", "Clamp", "HardTanh", "LeakyReLU", "RReLU", "ReLU", "ReLU6", "Threshold"]


class Overwriting(Stage):
    """A function that can put its results in the place of `input` and `gradOutput`."""

    inplace = False

    def __init__(self, inplace: bool | None = False) -> None:
        super().__init__()
        self.inplace = self._flag("the in-place flag", inplace)

    def updateOutput(self, input: Array) -> Array:
        if not self.inplace:
            return super().updateOutput(input)
        self._check("input", input)
        self._forward(input, input)
        self.output = input
        return input

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if not self.inplace or self.gradInput is None:
            return super().updateGradInput(input, gradOutput)
        self._check("gradOutput", gradOutput)
        self._backward(input, gradOutput, gradOutput)
        self.gradInput = gradOutput
        return gradOutput


class Threshold(Overwriting):
    """Keeps what is above `th` (1e-6), and puts `v` (0) elsewhere. With `ip` it works in place."""

    _routines = Routines("Threshold")
    threshold: float = 1e-6
    val: float = 0

    def __init__(
        self, th: float | None = 1e-6, v: float | None = 0, ip: bool | None = False
    ) -> None:
        super().__init__(ip)
        self.threshold = self._real("th", default(th, 1e-6))
        self.val = self._real("v", default(v, 0))
        self.validateParameters()

    def validateParameters(self) -> None:
        """Refuse to work in place if backward could not tell which entries were replaced."""
        if self.inplace and self.val > self.threshold:
            raise ValueError(
                f"{typename(self)}: in place, the value ({self.val}) "
                f"must not exceed the threshold ({self.threshold})"
            )

    @property
    def _settings(self) -> tuple[Any, ...]:
        self.validateParameters()
        return self.threshold, self.val, self.inplace


class ReLU(Threshold):
    """`max(input, 0)`. With `p` it works in place."""

    threshold = 0

    def __init__(self, p: bool | None = False) -> None:
        super().__init__(0, 0, p)


class HardTanh(Overwriting):
    """Clips each element to the range from `min_value` to `max_value`."""

    _routines = Routines("HardTanh")
    _op = ops.hard_tanh
    _settings = fields("min_val max_val inplace")
    min_val: float = -1
    max_val: float = 1

    def __init__(
        self,
        min_value: float | None = -1,
        max_value: float | None = 1,
        inplace: bool | None = False,
    ) -> None:
        super().__init__(inplace)
        self.min_val = self._real("min_value", default(min_value, -1))
        self.max_val = self._real("max_value", default(max_value, 1))
        if not self.min_val < self.max_val:
            raise ValueError(
                f"{typename(self)}: max_value is {self.max_val}, "
                f"expected more than min_value ({self.min_val})"
            )


class Clamp(HardTanh):
    """HardTanh under another name."""

    def __init__(self, min_value: float | None = -1, max_value: float | None = 1) -> None:
        super().__init__(min_value, max_value)


class ReLU6(Overwriting):
    """Clips each element to the range from 0 to 6."""

    _routines = Routines("HardTanh")
    _op = ops.hard_tanh

    @property
    def _settings(self) -> tuple[Any, ...]:
        return 0, 6, self.inplace


class ELU(Overwriting):
    """Keeps what is positive, and puts `alpha * (exp(input) - 1)` elsewhere."""

    _routines = Routines("ELU")
    _op = ops.elu
    alpha: float = 1

    def __init__(self, alpha: float | None = 1, inplace: bool | None = False) -> None:
        super().__init__(inplace)
        self.alpha = self._real("alpha", default(alpha, 1))

    @property
    def _settings(self) -> tuple[Any, ...]:
        return self.alpha, 1, self.inplace

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(gradOutput, gradInput, self.output, self.alpha, 1)

    def __repr__(self) -> str:
        return f"{typename(self)} (alpha:{self.alpha:f})"


class LeakyReLU(Overwriting):
    """Multiplies what is not positive by `negval`. With `ip` it works in place, if `negval >= 0`.

    As in Torch7, a bool in the place of `negval` is ignored.
    """

    _routines = Routines("LeakyReLU")
    _op = ops.leaky_relu
    _settings = fields("negval inplace")
    negval: float = 0.01

    def __init__(self, negval: float | None = 0.01, ip: bool | None = False) -> None:
        super().__init__(ip)
        unset = negval is None or isinstance(negval, bool)
        self.negval = 0.01 if unset else self._real("negval", negval)
        if self.negval < 0:  # backward could not tell the input's sign from the output
            self.inplace = False

    def __repr__(self) -> str:
        return f"{typename(self)}({self.negval:g})"


class RReLU(Overwriting):
    """A leaky ReLU whose slopes are drawn from `l` to `u` in training, and their mean otherwise."""

    _routines = Routines("RReLU")
    _work = ("noise",)
    lower: float = 1 / 8
    upper: float = 1 / 3
    train = True
    noise = NOTHING

    def __init__(
        self,
        l: float | None = 1 / 8,  # noqa: E741
        u: float | None = 1 / 3,
        ip: bool | None = False,
    ) -> None:
        super().__init__(ip)
        self.lower = self._real("l", default(l, 1 / 8))
        self.upper = self._real("u", default(u, 1 / 3))
        if not 0 <= self.lower <= self.upper:
            raise ValueError(
                f"{typename(self)}: l is {self.lower} and u is {self.upper}, expected 0 <= l <= u"
            )
        self.noise, self.train = np.empty(0), True

    @property
    def _settings(self) -> tuple[Any, ...]:
        noise = self.noise if self.train else None
        return noise, self.lower, self.upper, bool(self.train), self.inplace

    def _forward(self, input: Array, output: Any) -> None:
        if self.train:
            self._renew("noise", input)
        self._routines.forward(input, output, *self._settings, thnn.default_generator)

    def __repr__(self) -> str:
        return f"{typename(self)} (l:{self.lower:f}, u:{self.upper:f})"
