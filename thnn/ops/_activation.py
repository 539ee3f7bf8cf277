"""The activations, on THNN's routines."""

from collections.abc import Callable
from typing import Any

import numpy as np

import thnn
from thnn import backend
from thnn._memory import empty_like, zeros
from thnn._typing import Array, Shape
from thnn.ops._arithmetic import add, divide, multiply
from thnn.ops._copying import block_grad, cast, real
from thnn.ops._indexing import where
from thnn.ops._logic import greater
from thnn.ops._op import Backward, composite, expansion_of, gradient_of, inner, op, same_shape
from thnn.ops._routine import Routine, fill, floating, gradient, outline
from thnn.ops._rules import Values, one_axis
from thnn.ops._settings import require, require_choice, with_axis
from thnn.ops._shape import concatenate, split
from thnn.ops._slopes import from_input, from_output, slope
from thnn.ops._views import in_shape, per_channel, unbroadcast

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

SOFTRELU_THRESHOLD = 40.0  # beyond it, log(1 + exp(x)) rounds to x even in float64


def forward(routine: Routine, x: Array, *settings: Any) -> Array:
    x = floating(x)
    return fill(x.shape, x, routine, *settings)


@op(shape=same_shape, onnx="Abs", native=True)
def abs(x: Array) -> Array:
    """Absolute value of each element. The slope at 0 is 1."""
    if x.dtype.kind in "iu":
        return np.abs(x)
    return forward(backend.Abs_updateOutput, x)


from_input(abs, backend.Abs_updateGradInput)


@op(shape=same_shape, onnx=lambda net, x: net("Mul", x, x), native=True)
def square(x: Array) -> Array:
    """Square of each element."""
    if x.dtype.kind in "iu":
        return np.square(x)
    return forward(backend.Square_updateOutput, x)


from_input(square, backend.Square_updateGradInput, curvature=lambda x: 2)


@op(shape=same_shape, onnx="Sqrt", native=True)
def sqrt(x: Array) -> Array:
    """Square root of each element, or NaN for a negative one. The slope at 0 is 0."""
    return forward(backend.Sqrt_updateOutput, x, 0.0)


slope(
    sqrt,
    lambda y, dy, dx: backend.Sqrt_updateGradInput(y, dy, dx, y),  # it reads only the input's shape
    lambda y: where(y, divide(-0.5, square(y)), 0),
    of_output=True,
)


@op(shape=same_shape, onnx="Tanh", native=True)
def tanh(x: Array) -> Array:
    """Hyperbolic tangent of each element."""
    return forward(backend.Tanh_updateOutput, x)


from_output(tanh, backend.Tanh_updateGradInput, curvature=lambda y: -2 * y)


@op(shape=same_shape, onnx="Sigmoid", native=True)
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return forward(backend.Sigmoid_updateOutput, x)


from_output(sigmoid, backend.Sigmoid_updateGradInput, curvature=lambda y: 1 - 2 * y)


@op(shape=same_shape, onnx=lambda net, x: net("Neg", net("Softplus", net("Neg", x))), native=True)
def log_sigmoid(x: Array) -> Array:
    """`-log(1 + exp(-x))`, without overflow."""
    return forward(backend.LogSigmoid_updateOutput, x, None)


def bell(x: Values) -> Values:
    """The slope of the sigmoid."""
    return sigmoid(x) * sigmoid(-x)


from_input(log_sigmoid, backend.LogSigmoid_updateGradInput, None, curvature=lambda x: -bell(x))


@op(shape=same_shape, native=True)
def threshold(x: Array, *, threshold: float, value: float) -> Array:
    """`value`, with a slope of 0, where `x <= threshold`, and elsewhere `x`."""
    return forward(backend.Threshold_updateOutput, x, threshold, value, False)


from_input(threshold, backend.Threshold_updateGradInput, False)


@op(shape=same_shape, native=True)
def relu(x: Array) -> Array:
    """`max(x, 0)`. The slope at 0 is 0."""
    if x.dtype.kind in "iu":
        return np.asarray(np.maximum(x, x.dtype.type(0)))
    return forward(backend.Threshold_updateOutput, x, 0.0, 0.0, False)


where_positive = slope(
    relu,
    lambda y, dy, dx: backend.Threshold_updateGradInput(y, dy, dx, 0, 0, False),
    of_output=True,
)


@op(
    shape=same_shape,
    onnx=lambda net, x, slope: net("LeakyRelu", x, alpha=float(slope)),
    native=True,
)
def leaky_relu(x: Array, *, slope: float = 0.01) -> Array:
    """`slope * x` where `x <= 0`, and elsewhere `x`."""
    return forward(backend.LeakyReLU_updateOutput, x, slope, False)


from_input(leaky_relu, backend.LeakyReLU_updateGradInput, False, of_output=lambda slope: slope >= 0)


def softplus_shape(x: Shape, *, beta: float, **_: Any) -> Shape:
    require(beta > 0, "beta", beta, "a positive number")
    return x


@op(shape=softplus_shape, native=True)
def softplus(x: Array, *, beta: float = 1.0, threshold: float = 20.0) -> Array:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x > threshold`. `beta` is positive."""
    return forward(backend.SoftPlus_updateOutput, x, beta, threshold)


slope(
    softplus,
    lambda x, dy, dx, *settings: backend.SoftPlus_updateGradInput(x, dy, dx, x, *settings),
    lambda x, beta, threshold: where(greater(x * beta, threshold), 0, bell(x * beta) * beta),
)


def shrink_shape(x: Shape, *, lambda_: float) -> Shape:
    require(lambda_ >= 0, "lambda_", lambda_, "at least 0")
    return x


@op(
    shape=shrink_shape,
    onnx=lambda net, x, lambda_: net("Shrink", x, lambd=float(lambda_), bias=float(lambda_)),
    native=True,
)
def soft_shrink(x: Array, *, lambda_: float = 0.5) -> Array:
    """0 where `abs(x) <= lambda_`, and elsewhere `x` moved towards 0 by `lambda_`."""
    return forward(backend.SoftShrink_updateOutput, x, lambda_)


from_input(soft_shrink, backend.SoftShrink_updateGradInput)


@op(
    shape=shrink_shape,
    onnx=lambda net, x, lambda_: net("Shrink", x, lambd=float(lambda_), bias=0.0),
    native=True,
)
def hard_shrink(x: Array, *, lambda_: float = 0.5) -> Array:
    """0 where `abs(x) <= lambda_`, and elsewhere `x`."""
    return forward(backend.HardShrink_updateOutput, x, lambda_)


from_input(hard_shrink, backend.HardShrink_updateGradInput)


def hard_tanh_shape(x: Shape, *, min_value: float, max_value: float) -> Shape:
    require(min_value <= max_value, "min_value", min_value, f"at most max_value, {max_value}")
    return x


@op(
    shape=hard_tanh_shape,
    onnx=lambda net, x, min_value, max_value: net("Clip", x, float(min_value), float(max_value)),
    native=True,
)
def hard_tanh(x: Array, *, min_value: float = -1.0, max_value: float = 1.0) -> Array:
    """`x` clipped to the two bounds. The slope at either bound is 0."""
    return forward(backend.HardTanh_updateOutput, x, min_value, max_value, False)


from_input(hard_tanh, backend.HardTanh_updateGradInput, False, of_output=True)


def elu_shape(x: Shape, *, alpha: float, scale: float) -> Shape:
    # The backward routine tells the two sides apart by the sign of the output.
    require(alpha >= 0, "alpha", alpha, "at least 0")
    require(scale >= 0, "scale", scale, "at least 0")
    return x


@op(shape=elu_shape, native=True)
def elu(x: Array, *, alpha: float = 1.0, scale: float = 1.0) -> Array:
    """`scale * x` where `x > 0`, and elsewhere `scale * alpha * (exp(x) - 1)`.

    Neither `alpha` nor `scale` may be negative.
    """
    return forward(backend.ELU_updateOutput, x, alpha, scale, False)


from_output(elu, backend.ELU_updateGradInput, curvature=lambda y, *_: 1 - greater(y, 0))


@inner(native=True)
def learned_relu(x: Array, slopes: Array) -> Array:
    return forward(backend.PReLU_updateOutput, x, slopes)


@gradient_of(learned_relu)
def _(y: Values, x: Values, slopes: Values) -> Backward:
    return lambda dy: (
        lambda: prelu_gradient(dy, x, slopes),
        lambda: prelu_weight_gradient(dy, x, shape=slopes.shape),
    )


@inner(native=True)
def prelu_gradient(dy: Array, x: Array, slopes: Array) -> Array:
    return gradient(backend.PReLU_updateGradInput, x, dy, slopes)


@expansion_of(prelu_gradient)
def _(dy: Values, x: Values, slopes: Values) -> Values:
    slopes = per_channel(slopes, x.ndim) if x.ndim else in_shape(slopes, ())
    return where(greater(x, 0), dy, dy * slopes)


@inner(native=True)
def prelu_weight_gradient(dy: Array, x: Array, *, shape: Shape) -> Array:
    total = zeros(shape, x.dtype)
    backend.PReLU_accGradParameters(x, dy, None, outline(shape, x.dtype), total, 1.0)
    return total


@expansion_of(prelu_weight_gradient)
def _(dy: Values, x: Values, *, shape: Shape) -> Values:
    terms = where(greater(x, 0), 0, dy * x)
    return in_shape(unbroadcast(terms, (*shape, *[1] * (x.ndim - 2)) if x.ndim else ()), shape)


def prelu_shape(x: Shape, weight: Shape) -> Shape:
    channels = x[1:2] or x
    if weight not in ((), (1,), channels):
        raise ValueError(f"weight has shape {weight}, expected (1,) or {channels} for x of {x}")
    return x


@composite(shape=prelu_shape)
def prelu(x: Values, weight: Values) -> Values:
    """`weight * x` where `x <= 0`, and elsewhere `x`. Both arrays get gradients.

    `weight` holds one slope, or one for each position along axis 1 (axis 0 of a vector).
    """
    x = real(x)
    slopes = cast(weight, x.dtype)
    return learned_relu(x, in_shape(slopes, (slopes.size,)))


@inner(lambda x, **_: [x, x], effect=True)
def random_relu(x: Array, *, lower: float, upper: float, generator: Any) -> tuple[Array, Array]:
    """The result and the slopes."""
    slopes, generator = empty_like(x), thnn.default_generator if generator is None else generator
    y = forward(backend.RReLU_updateOutput, x, slopes, lower, upper, True, False, generator)
    return y, slopes


@gradient_of(random_relu)
def _(results: Values, x: Values, **_: Any) -> Backward:
    slopes = block_grad(results[1])
    return lambda dys: multiply(dys[0], slopes)


def rrelu_shape(x: Shape, *, lower: float, upper: float, **_: Any) -> Shape:
    require(lower <= upper, "lower", lower, f"at most upper, {upper}")
    return x


@composite(shape=rrelu_shape)
def rrelu(
    x: Values,
    *,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: "thnn.Generator | None" = None,
) -> Values:
    """A leaky ReLU whose slope is `(lower + upper) / 2`, or random in training.

    Then each element that is not positive draws a slope between `lower` and `upper`, in C order,
    from `generator` or else `thnn.default_generator`. The gradient uses the same slopes.
    """
    if training:
        return random_relu(real(x), lower=lower, upper=upper, generator=generator)[0]
    return leaky_relu(x, slope=(lower + upper) / 2)


def gated_linear_shape(x: Shape, *, axis: int) -> Shape:
    half, odd = divmod(x[one_axis(axis, len(x))], 2)
    if odd:
        raise ValueError(f"x has shape {x}, expected an even length on axis {axis}")
    return with_axis(x, axis, half)


@op(shape=gated_linear_shape, native=True)
def gated_linear(x: Array, *, axis: int = -1) -> Array:
    """`a * sigmoid(b)`, where `a` and `b` are the two halves of `x` along `axis`."""
    x = floating(x)
    return fill(gated_linear_shape(x.shape, axis=axis), x, backend.GatedLinear_updateOutput, axis)


@gradient_of(gated_linear)
def _(y: Values, x: Values, *, axis: int) -> Backward:
    return lambda dy: gate_gradient(x, dy, axis=axis)


@inner(native=True)
def gate_gradient(x: Array, dy: Array, *, axis: int) -> Array:
    return gradient(backend.GatedLinear_updateGradInput, x, dy, axis)


@expansion_of(gate_gradient)
def _(x: Values, dy: Values, *, axis: int) -> Values:
    a, b = split(x, sections=2, axis=axis)
    return concatenate(dy * sigmoid(b), dy * a * bell(b), dim=axis)


@inner()
def softsign(x: Array) -> Array:
    largest = np.finfo(x.dtype).max
    y = np.clip(x, -largest, largest, out=empty_like(x))  # or infinity would give NaN
    y /= add(abs(y), 1)
    return y


@gradient_of(softsign)
def _(y: Values, x: Values) -> Backward:
    return lambda dy: divide(divide(dy, divisor := add(abs(x), 1)), divisor)


ACTIVATIONS: dict[str, Callable[[Values], Values]] = {
    "relu": relu,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "softrelu": lambda x: softplus(x, threshold=SOFTRELU_THRESHOLD),
    "softsign": lambda x: softsign(real(x)),
}


def activation_shape(x: Shape, *, act_type: str) -> Shape:
    require_choice("act_type", act_type, ACTIVATIONS)
    return x


@composite(shape=activation_shape)
def activation(x: Values, *, act_type: str) -> Values:
    """An activation chosen by name.

    `act_type` is "relu", "sigmoid", "tanh", "softrelu" for `log(1 + exp(x))`, or "softsign" for
    `x / (1 + abs(x))`.
    """
    return ACTIVATIONS[act_type](x)
