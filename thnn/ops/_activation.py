"""The activations, on THNN's routines."""

from collections.abc import Callable
from typing import Any

import numpy as np

import thnn
from thnn import backend
from thnn._memory import empty_like, zeros
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op, same_shape
from thnn.ops._routine import Pair, fill, floating, gradient, like
from thnn.ops._rules import one_axis
from thnn.ops._settings import require, require_choice, with_axis

__all__ = [
    "abs",
    "activation",
    "elu",
    "gated_linear",
    "hard_shrink",
    "hard_tanh",
    "leaky_relu",
    "log_sigmoid",
    "prelu",
    "relu",
    "rrelu",
    "sigmoid",
    "soft_shrink",
    "softplus",
    "sqrt",
    "square",
    "tanh",
    "threshold",
]

Routine = Callable[..., None]

SOFTRELU_THRESHOLD = 40.0  # beyond it, log(1 + exp(x)) rounds to x even in float64


def forward(routine: Routine, x: Array, *settings: Any) -> Array:
    x = floating(x)
    return fill(x.shape, x, routine, *settings)


def from_input(routine: Routine, x: Array, *settings: Any) -> Callable[[Array], Array]:
    """Return the backward pass of a routine that takes `(input, gradOutput, gradInput, ...)`."""
    return lambda dy: gradient(routine, floating(x), dy, *settings)


def from_output(routine: Routine, y: Array, *settings: Any) -> Callable[[Array], Array]:
    """Return the backward pass of a routine that takes `(gradOutput, gradInput, output, ...)`."""
    return lambda dy: fill(y.shape, dy, routine, y, *settings)


@op(shape=same_shape, onnx="Abs", native=True)
def abs(x: Array) -> Result:
    """Absolute value of each element. The slope at 0 is 1."""
    if x.dtype.kind in "iu":
        return np.abs(x), None
    return forward(backend.Abs_updateOutput, x), from_input(backend.Abs_updateGradInput, x)


@op(shape=same_shape, onnx=lambda net, x: net("Mul", x, x), native=True)
def square(x: Array) -> Result:
    """Square of each element."""
    if x.dtype.kind in "iu":
        return np.square(x), None
    return forward(backend.Square_updateOutput, x), from_input(backend.Square_updateGradInput, x)


@op(shape=same_shape, onnx="Sqrt", native=True)
def sqrt(x: Array) -> Result:
    """Square root of each element, or NaN for a negative one. The slope at 0 is 0."""
    y = forward(backend.Sqrt_updateOutput, x, 0.0)
    return y, from_input(backend.Sqrt_updateGradInput, y, y)  # it reads only the input's shape


@op(shape=same_shape, onnx="Tanh", native=True)
def tanh(x: Array) -> Result:
    """Hyperbolic tangent of each element."""
    y = forward(backend.Tanh_updateOutput, x)
    return y, from_output(backend.Tanh_updateGradInput, y)


@op(shape=same_shape, onnx="Sigmoid", native=True)
def sigmoid(x: Array) -> Result:
    """`1 / (1 + exp(-x))`."""
    y = forward(backend.Sigmoid_updateOutput, x)
    return y, from_output(backend.Sigmoid_updateGradInput, y)


@op(shape=same_shape, onnx=lambda net, x: net("Neg", net("Softplus", net("Neg", x))), native=True)
def log_sigmoid(x: Array) -> Result:
    """`-log(1 + exp(-x))`, without overflow."""
    y = forward(backend.LogSigmoid_updateOutput, x, None)
    return y, from_input(backend.LogSigmoid_updateGradInput, x, None)


@op(shape=same_shape, native=True)
def threshold(x: Array, *, threshold: float, value: float) -> Result:
    """`value`, with a slope of 0, where `x <= threshold`, and elsewhere `x`."""
    y = forward(backend.Threshold_updateOutput, x, threshold, value, False)
    return y, from_input(backend.Threshold_updateGradInput, x, threshold, value, False)


@op(shape=same_shape, native=True)
def relu(x: Array) -> Result:
    """`max(x, 0)`. The slope at 0 is 0."""
    if x.dtype.kind in "iu":
        return np.maximum(x, x.dtype.type(0)), None
    y = forward(backend.Threshold_updateOutput, x, 0.0, 0.0, False)
    # y is positive where x is, and the next op is likely to keep it anyway.
    return y, from_input(backend.Threshold_updateGradInput, y, 0.0, 0.0, False)


@op(
    shape=same_shape,
    onnx=lambda net, x, slope: net("LeakyRelu", x, alpha=float(slope)),
    native=True,
)
def leaky_relu(x: Array, *, slope: float = 0.01) -> Result:
    """`slope * x` where `x <= 0`, and elsewhere `x`."""
    y = forward(backend.LeakyReLU_updateOutput, x, slope, False)
    return y, from_input(backend.LeakyReLU_updateGradInput, x, slope, False)


def softplus_shape(x: Shape, *, beta: float, **_: Any) -> Shape:
    require(beta > 0, "beta", beta, "a positive number")
    return x


@op(shape=softplus_shape, native=True)
def softplus(x: Array, *, beta: float = 1.0, threshold: float = 20.0) -> Result:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x > threshold`. `beta` is positive."""
    y = forward(backend.SoftPlus_updateOutput, x, beta, threshold)
    return y, from_input(backend.SoftPlus_updateGradInput, x, y, beta, threshold)


def shrink_shape(x: Shape, *, lambda_: float) -> Shape:
    require(lambda_ >= 0, "lambda_", lambda_, "at least 0")
    return x


@op(
    shape=shrink_shape,
    onnx=lambda net, x, lambda_: net("Shrink", x, lambd=float(lambda_), bias=float(lambda_)),
    native=True,
)
def soft_shrink(x: Array, *, lambda_: float = 0.5) -> Result:
    """0 where `abs(x) <= lambda_`, and elsewhere `x` moved towards 0 by `lambda_`."""
    y = forward(backend.SoftShrink_updateOutput, x, lambda_)
    return y, from_input(backend.SoftShrink_updateGradInput, x, lambda_)


@op(
    shape=shrink_shape,
    onnx=lambda net, x, lambda_: net("Shrink", x, lambd=float(lambda_), bias=0.0),
    native=True,
)
def hard_shrink(x: Array, *, lambda_: float = 0.5) -> Result:
    """0 where `abs(x) <= lambda_`, and elsewhere `x`."""
    y = forward(backend.HardShrink_updateOutput, x, lambda_)
    return y, from_input(backend.HardShrink_updateGradInput, x, lambda_)


def hard_tanh_shape(x: Shape, *, min_value: float, max_value: float) -> Shape:
    require(min_value <= max_value, "min_value", min_value, f"at most max_value, {max_value}")
    return x


@op(
    shape=hard_tanh_shape,
    onnx=lambda net, x, min_value, max_value: net("Clip", x, float(min_value), float(max_value)),
    native=True,
)
def hard_tanh(x: Array, *, min_value: float = -1.0, max_value: float = 1.0) -> Result:
    """`x` clipped to the two bounds. The slope at either bound is 0."""
    y = forward(backend.HardTanh_updateOutput, x, min_value, max_value, False)
    return y, from_input(backend.HardTanh_updateGradInput, x, min_value, max_value, False)


def elu_shape(x: Shape, *, alpha: float, scale: float) -> Shape:
    # The backward routine tells the two sides apart by the sign of the output.
    require(alpha >= 0, "alpha", alpha, "at least 0")
    require(scale >= 0, "scale", scale, "at least 0")
    return x


@op(shape=elu_shape, native=True)
def elu(x: Array, *, alpha: float = 1.0, scale: float = 1.0) -> Result:
    """`scale * x` where `x > 0`, and elsewhere `scale * alpha * (exp(x) - 1)`.

    Neither `alpha` nor `scale` may be negative.
    """
    y = forward(backend.ELU_updateOutput, x, alpha, scale, False)
    return y, from_output(backend.ELU_updateGradInput, y, alpha, scale)


def prelu_shape(x: Shape, weight: Shape) -> Shape:
    channels = x[1:2] or x
    if weight not in ((), (1,), channels):
        raise ValueError(f"weight has shape {weight}, expected (1,) or {channels} for x of {x}")
    return x


@op(shape=prelu_shape, native=True)
def prelu(x: Array, weight: Array) -> Result:
    """`weight * x` where `x <= 0`, and elsewhere `x`. Both arrays get gradients.

    `weight` holds one slope, or one for each position along axis 1 (axis 0 of a vector).
    """
    x = floating(x)
    shape, slopes = np.shape(weight), like(x, weight).reshape(-1)
    to_x = from_input(backend.PReLU_updateGradInput, x, slopes)

    def to_weight(dy: Array) -> Array:
        dw = zeros(slopes.shape, x.dtype)
        backend.PReLU_accGradParameters(x, dy, None, slopes, dw, 1.0)
        return dw.reshape(shape)

    y = forward(backend.PReLU_updateOutput, x, slopes)
    return y, lambda dy: (lambda: to_x(dy), lambda: to_weight(dy))


def rrelu_shape(x: Shape, *, lower: float, upper: float, **_: Any) -> Shape:
    require(lower <= upper, "lower", lower, f"at most upper, {upper}")
    return x


@op(shape=rrelu_shape)
def rrelu(
    x: Array,
    *,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: "thnn.Generator | None" = None,
) -> Result:
    """A leaky ReLU whose slope is `(lower + upper) / 2`, or random in training.

    Then each element that is not positive draws a slope between `lower` and `upper`, in C order,
    from `generator` or else `thnn.default_generator`. The gradient uses the same slopes.
    """
    x = floating(x)
    settings = empty_like(x) if training else None, lower, upper, bool(training), False
    generator = thnn.default_generator if generator is None else generator
    y = forward(backend.RReLU_updateOutput, x, *settings, generator)
    return y, from_input(backend.RReLU_updateGradInput, x, *settings)


def gated_linear_shape(x: Shape, *, axis: int) -> Shape:
    half, odd = divmod(x[one_axis(axis, len(x))], 2)
    if odd:
        raise ValueError(f"x has shape {x}, expected an even length on axis {axis}")
    return with_axis(x, axis, half)


@op(shape=gated_linear_shape, native=True)
def gated_linear(x: Array, *, axis: int = -1) -> Result:
    """`a * sigmoid(b)`, where `a` and `b` are the two halves of `x` along `axis`."""
    x = floating(x)
    y = fill(gated_linear_shape(x.shape, axis=axis), x, backend.GatedLinear_updateOutput, axis)
    return y, from_input(backend.GatedLinear_updateGradInput, x, axis)


def softsign(x: Array) -> Pair:
    x = floating(x)
    largest = np.finfo(x.dtype).max
    y = np.clip(x, -largest, largest, out=empty_like(x))  # or infinity would give NaN
    divisor = forward(backend.Abs_updateOutput, y)
    divisor += 1
    y /= divisor

    def backward(dy: Array) -> Array:
        dx: Array = np.divide(dy, divisor, out=empty_like(divisor))
        dx /= divisor
        return dx

    return y, backward


ACTIVATIONS: dict[str, Callable[[Array], Result]] = {
    "relu": relu._definition,
    "sigmoid": sigmoid._definition,
    "tanh": tanh._definition,
    "softrelu": lambda x: softplus._definition(x, threshold=SOFTRELU_THRESHOLD),
    "softsign": softsign,
}


def activation_shape(x: Shape, *, act_type: str) -> Shape:
    require_choice("act_type", act_type, ACTIVATIONS)
    return x


@op(shape=activation_shape)
def activation(x: Array, *, act_type: str) -> Result:
    """An activation chosen by name.

    `act_type` is "relu", "sigmoid", "tanh", "softrelu" for `log(1 + exp(x))`, or "softsign" for
    `x / (1 + abs(x))`.
    """
    return ACTIVATIONS[act_type](x)
