"""Functions that keep the shape."""

from typing import Any, TypeVar

from thnn import Generator, ops
from thnn.static._checks import check_rank
from thnn.static._tensor import Axes, Tensor, elementwise, typed

Batch = TypeVar("Batch")
Size = TypeVar("Size")


def abs(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """Absolute value. The slope at 0 is 1."""
    return typed(ops.abs, x)


def sqrt(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """Square root."""
    return typed(ops.sqrt, x)


def rsqrt(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`1 / sqrt(x)`."""
    return typed(ops.rsqrt, x)


def square(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`x * x`."""
    return typed(ops.square, x)


def sin(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """Sine."""
    return typed(ops.sin, x)


def cos(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """Cosine."""
    return typed(ops.cos, x)


def erf(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """The error function."""
    return typed(ops.erf, x)


def sigmoid(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`1 / (1 + exp(-x))`."""
    return typed(ops.sigmoid, x)


def log_sigmoid(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`log(sigmoid(x))`, without overflow."""
    return typed(ops.log_sigmoid, x)


def hard_sigmoid(x: Tensor[*Axes], *, alpha: float = 1 / 6, beta: float = 0.5) -> Tensor[*Axes]:
    """`alpha * x + beta`, clipped to the range from 0 to 1."""
    return typed(ops.hard_sigmoid, x, alpha=alpha, beta=beta)


def tanh(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """Hyperbolic tangent."""
    return typed(ops.tanh, x)


def hard_tanh(
    x: Tensor[*Axes], *, min_value: float = -1.0, max_value: float = 1.0
) -> Tensor[*Axes]:
    """`x`, clipped to a range."""
    return typed(ops.hard_tanh, x, min_value=min_value, max_value=max_value)


def softplus(x: Tensor[*Axes], *, beta: float = 1.0, threshold: float = 20.0) -> Tensor[*Axes]:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds `threshold`."""
    return typed(ops.softplus, x, beta=beta, threshold=threshold)


def soft_shrink(x: Tensor[*Axes], *, lambda_: float = 0.5) -> Tensor[*Axes]:
    """`x`, moved toward 0 by `lambda_` but not past it."""
    return typed(ops.soft_shrink, x, lambda_=lambda_)


def hard_shrink(x: Tensor[*Axes], *, lambda_: float = 0.5) -> Tensor[*Axes]:
    """`x` where `abs(x) > lambda_`, and 0 elsewhere."""
    return typed(ops.hard_shrink, x, lambda_=lambda_)


def threshold(x: Tensor[*Axes], threshold: float, value: float) -> Tensor[*Axes]:
    """`value` where `x <= threshold`, and `x` elsewhere."""
    return typed(ops.threshold, x, threshold=threshold, value=value)


def relu(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`max(x, 0)`."""
    return typed(ops.relu, x)


def leaky_relu(x: Tensor[*Axes], *, slope: float = 0.01) -> Tensor[*Axes]:
    """`x` where it is positive, and `slope * x` elsewhere."""
    return typed(ops.leaky_relu, x, slope=slope)


def elu(x: Tensor[*Axes], *, alpha: float = 1.0, scale: float = 1.0) -> Tensor[*Axes]:
    """The exponential linear unit, as `ops.elu` defines it."""
    return typed(ops.elu, x, alpha=alpha, scale=scale)


def gelu(x: Tensor[*Axes], *, approximate: bool = False) -> Tensor[*Axes]:
    """`x` times the normal distribution function of `x`, or an approximation by `tanh`."""
    return typed(ops.gelu, x, approximate=approximate)


def silu(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`x * sigmoid(x)`."""
    return typed(ops.silu, x)


def hard_swish(x: Tensor[*Axes]) -> Tensor[*Axes]:
    """`x * hard_sigmoid(x)`."""
    return typed(ops.hard_swish, x)


def prelu(x: Tensor[*Axes], weight: Tensor[Any]) -> Tensor[*Axes]:
    """`leaky_relu` with a learned slope: one in all, or one for each channel."""
    return typed(ops.prelu, x, weight)


def rrelu(
    x: Tensor[*Axes],
    *,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor[*Axes]:
    """`leaky_relu` with slopes drawn from a range when training, and otherwise their mean."""
    return typed(ops.rrelu, x, lower=lower, upper=upper, training=training, generator=generator)


def dropout(x: Tensor[*Axes], *, p: float = 0.5, training: bool = False) -> Tensor[*Axes]:
    """In training, zero each element with probability `p` and divide the rest by `1 - p`."""
    return typed(ops.dropout, x, p=p, training=training)


def maximum(a: Tensor[*Axes], b: Tensor[*Axes] | float) -> Tensor[*Axes]:
    """The greater of each pair of elements."""
    return elementwise(ops.maximum, a, b)


def minimum(a: Tensor[*Axes], b: Tensor[*Axes] | float) -> Tensor[*Axes]:
    """The lesser of each pair of elements."""
    return elementwise(ops.minimum, a, b)


def clip(x: Tensor[*Axes], low: float | None = None, high: float | None = None) -> Tensor[*Axes]:
    """`x`, kept within the bounds that are given."""
    return typed(ops.clip, x, low, high)


def cumsum(x: Tensor[*Axes], axis: int) -> Tensor[*Axes]:
    """Running sums along an axis."""
    return typed(ops.cumsum, x, axis=axis)


def softmax(x: Tensor[Size]) -> Tensor[Size]:
    """Softmax of a vector."""
    check_rank("softmax", 1, x=x)
    return softmax_n(x, 0)


def softmax_batch(x: Tensor[Batch, Size]) -> Tensor[Batch, Size]:
    """Softmax of each row of a matrix."""
    check_rank("softmax_batch", 2, x=x)
    return softmax_n(x, 1)


def softmax_n(x: Tensor[*Axes], axis: int) -> Tensor[*Axes]:
    """Softmax along any axis."""
    return typed(ops.softmax, x, axis=axis)


def log_softmax(x: Tensor[Size]) -> Tensor[Size]:
    """Logarithm of the softmax of a vector."""
    check_rank("log_softmax", 1, x=x)
    return log_softmax_n(x, 0)


def log_softmax_batch(x: Tensor[Batch, Size]) -> Tensor[Batch, Size]:
    """Logarithm of the softmax of each row of a matrix."""
    check_rank("log_softmax_batch", 2, x=x)
    return log_softmax_n(x, 1)


def log_softmax_n(x: Tensor[*Axes], axis: int) -> Tensor[*Axes]:
    """Logarithm of the softmax along any axis."""
    return typed(ops.log_softmax, x, axis=axis)
