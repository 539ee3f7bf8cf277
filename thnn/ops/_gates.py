"""The activations that let an element through by a function of itself, and one such function."""

import math

from thnn import backend
from thnn._typing import Array
from thnn.ops._activation import abs, bell, forward, sigmoid, square
from thnn.ops._arithmetic import exp
from thnn.ops._logic import less
from thnn.ops._op import op, same_shape
from thnn.ops._rules import Values
from thnn.ops._slopes import from_input, from_output

__all__ = ["gelu", "hard_sigmoid", "hard_swish", "silu"]

GELU_GAIN, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def gated_curvature(x: Values, u: Values, slope: Values, bend: Values) -> Values:
    """The second derivative of `x * sigmoid(u)`, given those of `u`."""
    return bell(u) * (2 * slope + x * (bend + slope * slope * (1 - 2 * sigmoid(u))))


def gelu_curvature(x: Values, approximate: bool) -> Values:
    if not approximate:
        return exp(square(x) / -2) * (2 - square(x)) * (GELU_GAIN / 2)
    a, b = 2 * GELU_GAIN, 2 * GELU_GAIN * GELU_CUBIC
    return gated_curvature(x, x * (a + b * square(x)), a + 3 * b * square(x), 6 * b * x)


@op(shape=same_shape, native=True)
def gelu(x: Array, *, approximate: bool = False) -> Array:
    """`x * (1 + erf(x / sqrt(2))) / 2`.

    With `approximate`, `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` stands for that `erf`.
    """
    return forward(backend.GELU_updateOutput, x, approximate)


from_input(gelu, backend.GELU_updateGradInput, curvature=gelu_curvature)


@op(shape=same_shape, onnx=lambda net, x: net("Mul", x, net("Sigmoid", x)), native=True)
def silu(x: Array) -> Array:
    """`x * sigmoid(x)`, also known as swish."""
    return forward(backend.SiLU_updateOutput, x)


from_input(silu, backend.SiLU_updateGradInput, curvature=lambda x: gated_curvature(x, x, 1, 0))


@op(
    shape=same_shape,
    onnx=lambda net, x, alpha, beta: net("HardSigmoid", x, alpha=float(alpha), beta=float(beta)),
    native=True,
)
def hard_sigmoid(x: Array, *, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    """`alpha * x + beta`, clipped to 0 and 1. The slope at either bend is 0."""
    return forward(backend.HardSigmoid_updateOutput, x, alpha, beta)


from_output(hard_sigmoid, backend.HardSigmoid_updateGradInput, curvature=None)


@op(
    shape=same_shape,
    onnx=lambda net, x: net("Mul", x, net("HardSigmoid", x, alpha=1 / 6)),
    native=True,
)
def hard_swish(x: Array) -> Array:
    """`x * hard_sigmoid(x)`."""
    return forward(backend.HardSwish_updateOutput, x)


from_input(hard_swish, backend.HardSwish_updateGradInput, curvature=lambda x: less(abs(x), 3) / 3)
