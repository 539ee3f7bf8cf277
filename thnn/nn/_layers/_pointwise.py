"""Transfer functions that do not work in place."""

from typing import Any

from thnn import ops
from thnn._arrays import zeros
from thnn._typing import Array
from thnn.nn._core._component import NOTHING, default
from thnn.nn._core._stage import Routines, Stage, fields

__all__ = [
    "GELU",
    "Abs",
    "Cos",
    "Erf",
    "GatedLinearUnit",
    "HardShrink",
    "HardSigmoid",
    "HardSwish",
    "LogSigmoid",
    "PReLU",
    "Rsqrt",
    "SiLU",
    "Sigmoid",
    "Sin",
    "SoftPlus",
    "SoftShrink",
    "Sqrt",
    "Square",
    "Tanh",
]


class Abs(Stage):
    """The absolute value of each element. The slope at 0 is 1."""

    _routines = Routines("Abs")
    _op = ops.abs


class Square(Stage):
    """The square of each element."""

    _routines = Routines("Square")
    _op = ops.square


class Sqrt(Stage):
    """The square root of each element. The slope at 0 is 0. As in Torch7, `b` has no effect."""

    _routines = Routines("Sqrt")
    _op = ops.sqrt
    eps: float = 0

    def __init__(self, b: float | None = 0) -> None:
        super().__init__()
        self.eps = self._real("b", default(b, 0))

    def _forward(self, input: Array, output: Any) -> None:
        self._routines.forward(input, output, 0)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, self.output)


class Squashing(Stage):
    """A function whose slope follows from its output alone."""

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(gradOutput, gradInput, self.output, *self._settings)


class Tanh(Squashing):
    """The hyperbolic tangent of each element."""

    _routines = Routines("Tanh")
    _op = ops.tanh


class Sigmoid(Squashing):
    """`1 / (1 + exp(-input))`."""

    _routines = Routines("Sigmoid")
    _op = ops.sigmoid


class LogSigmoid(Stage):
    """`-log(1 + exp(-input))`."""

    _routines = Routines("LogSigmoid")
    _op = ops.log_sigmoid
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
    _op = ops.softplus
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
    _op = ops.hard_shrink


class SoftShrink(Shrink):
    """Moves each element towards 0 by `lam`, and no further than 0."""

    _routines = Routines("SoftShrink")
    _op = ops.soft_shrink


class GatedLinearUnit(Stage):
    """`a * sigmoid(b)` for the halves `a` and `b` of the axis `dim`, by default the last."""

    _routines = Routines("GatedLinear")
    _op = ops.gated_linear
    dim: int | None = None

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        if dim is not None:
            self.dim = self._integer("dim", dim)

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


# Torch7 does not have the rest.


class GELU(Stage):
    """`input * (1 + erf(input / sqrt(2))) / 2`, or the form with tanh if `approximate`."""

    _routines = Routines("GELU")
    _op = ops.gelu
    approximate = False

    def __init__(self, approximate: bool | None = False) -> None:
        super().__init__()
        self.approximate = default(approximate, False)

    @property
    def _settings(self) -> tuple[Any, ...]:
        return (self.approximate,)


class SiLU(Stage):
    """`input * sigmoid(input)`."""

    _routines = Routines("SiLU")
    _op = ops.silu


class HardSigmoid(Squashing):
    """`alpha * input + beta`, clipped to 0 and 1."""

    _routines = Routines("HardSigmoid")
    _op = ops.hard_sigmoid
    _settings = fields("alpha beta")
    alpha: float = 1 / 6
    beta: float = 0.5

    def __init__(self, alpha: float | None = 1 / 6, beta: float | None = 0.5) -> None:
        super().__init__()
        self.alpha = self._real("alpha", default(alpha, 1 / 6))
        self.beta = self._real("beta", default(beta, 0.5))


class HardSwish(Stage):
    """`input * clip(input / 6 + 1 / 2, 0, 1)`."""

    _routines = Routines("HardSwish")
    _op = ops.hard_swish


class Erf(Stage):
    """The error function of each element."""

    _routines = Routines("Erf")
    _op = ops.erf


class Sin(Stage):
    """The sine of each element."""

    _routines = Routines("Sin")
    _op = ops.sin


class Cos(Stage):
    """The cosine of each element."""

    _routines = Routines("Cos")
    _op = ops.cos


class Rsqrt(Squashing):
    """`1 / sqrt(input)`."""

    _routines = Routines("Rsqrt")
    _op = ops.rsqrt
