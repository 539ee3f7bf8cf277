"""Transfer functions with settings, and others whose slope follows from their input."""

from typing import Any

import numpy as np

import thnn
from thnn._arrays import zeros
from thnn._typing import Array
from thnn.nn._component import NOTHING, default, typename
from thnn.nn._stage import Routines, Stage, fields


class Abs(Stage):
    """The absolute value of each element. The slope at 0 is 1."""

    _routines = Routines("Abs")


class Square(Stage):
    """The square of each element."""

    _routines = Routines("Square")


class Sqrt(Stage):
    """The square root of each element. The slope at 0 is 0. As in Torch7, `b` has no effect."""

    _routines = Routines("Sqrt")
    eps: float = 0

    def __init__(self, b: float | None = 0) -> None:
        super().__init__()
        self.eps = self._real("b", default(b, 0))

    def _forward(self, input: Array, output: Any) -> None:
        self._routines.forward(input, output, 0)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.output)


class LogSigmoid(Stage):
    """`-log(1 + exp(-input))`."""

    _routines = Routines("LogSigmoid")
    _work = ("buffer",)
    buffer = NOTHING

    def _forward(self, input: Array, output: Any) -> None:
        buffer = self._blank("buffer", input.dtype)
        self._routines.forward(input, output, buffer)
        self._keep("buffer", buffer)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.buffer)


class SoftPlus(Stage):
    """`log(1 + exp(beta * input)) / beta`, or the input where `beta * input > threshold`."""

    _routines = Routines("SoftPlus")
    _settings = fields("beta threshold")
    beta: float = 1
    threshold: float = 20

    def __init__(self, beta: float | None = 1) -> None:
        super().__init__()
        self.beta, self.threshold = self._real("beta", default(beta, 1)), 20

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.output, *self._settings)


class Shrink(Stage):
    """Zeroes what is within `lam` of 0. Lua's name for that field is a keyword in Python."""

    def __init__(self, lam: float | None = 0.5) -> None:
        super().__init__()
        setattr(self, "lambda", self._real("lam", default(lam, 0.5)))

    @property
    def _settings(self) -> tuple[Any, ...]:
        return (getattr(self, "lambda", 0.5),)


class HardShrink(Shrink):
    """Zeroes what is within `lam` of 0, and keeps the rest."""

    _routines = Routines("HardShrink")


class SoftShrink(Shrink):
    """Moves each element towards 0 by `lam`, and no further than 0."""

    _routines = Routines("SoftShrink")


class GatedLinearUnit(Stage):
    """`a * sigmoid(b)` for the halves `a` and `b` of the axis `dim`, by default the last."""

    _routines = Routines("GatedLinear")
    dim: int | None = None

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        if dim is not None:
            self.dim = self._count("dim", dim, least=-64)

    @property
    def _settings(self) -> tuple[Any, ...]:
        return (default(self.dim, -1),)


class PReLU(Stage):
    """A leaky ReLU that learns its slope: one in all, or one for each of `nOutputPlane`."""

    _routines = Routines("PReLU")
    _work = ("gradWeightBuf", "gradWeightBuf2")
    nOutputPlane = 0

    def __init__(self, nOutputPlane: int | None = None) -> None:
        super().__init__()
        self.nOutputPlane = self._count("nOutputPlane", default(nOutputPlane, 0), least=0)
        self.weight, self.gradWeight = zeros(self.nOutputPlane or 1), zeros(self.nOutputPlane or 1)
        self.weight.fill(0.25)

    @property
    def _settings(self) -> tuple[Any, ...]:
        return (self.weight,)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        self._routines.accumulate(
            input, gradOutput, None, self.weight, self.gradWeight, default(scale, 1)
        )


class Overwriting(Stage):
    """A function that can put its results in the place of `input` and `gradOutput`."""

    inplace = False

    def __init__(self, inplace: bool | None = False) -> None:
        super().__init__()
        if inplace not in (None, False, True):
            raise TypeError(f"{typename(self)}: the in-place flag is {inplace!r}, expected a bool")
        self.inplace = bool(inplace)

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


class HardTanh(Overwriting):
    """Clips each element to the range from `min_value` to `max_value`."""

    _routines = Routines("HardTanh")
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

    @property
    def _settings(self) -> tuple[Any, ...]:
        return 0, 6, self.inplace


class ELU(Overwriting):
    """Keeps what is positive, and puts `alpha * (exp(input) - 1)` elsewhere."""

    _routines = Routines("ELU")
    alpha: float = 1

    def __init__(self, alpha: float | None = 1, inplace: bool | None = False) -> None:
        super().__init__(inplace)
        self.alpha = self._real("alpha", default(alpha, 1))

    def _forward(self, input: Array, output: Any) -> None:
        self._routines.forward(input, output, self.alpha, 1, self.inplace)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(gradOutput, gradInput, self.output, self.alpha, 1)

    def __repr__(self) -> str:
        return f"{typename(self)} (alpha:{self.alpha:f})"


class LeakyReLU(Overwriting):
    """Multiplies what is not positive by `negval`. With `ip` it works in place, if `negval >= 0`.

    As in Torch7, a bool in the place of `negval` is ignored.
    """

    _routines = Routines("LeakyReLU")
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
