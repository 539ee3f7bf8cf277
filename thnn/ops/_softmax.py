"""Softmax and its relatives."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty, empty_like, mask
from thnn._typing import Array, Shape
from thnn.ops._arithmetic import divide, exp, multiply
from thnn.ops._copying import real
from thnn.ops._indexing import where
from thnn.ops._op import Backward, composite, expansion_of, gradient_of, inner, op, refusal
from thnn.ops._reduction import sum
from thnn.ops._routine import fill, floating, like
from thnn.ops._rules import Values
from thnn.ops._settings import require, require_choice, require_shape, with_axis
from thnn.ops._views import in_shape

__all__ = ["log_softmax", "logsumexp", "softmax", "softmax_output"]


@inner(native=True)
def soft_max(x: Array, *, axis: int, log: bool) -> Array:
    routine = backend.LogSoftMax_updateOutput if log else backend.SoftMax_updateOutput
    return fill(x.shape, x, routine, axis)


@gradient_of(soft_max)
def _(y: Values, x: Values, **settings: Any) -> Backward:
    return lambda dy: soft_max_gradient(dy, y, **settings)


@inner(native=True)
def soft_max_gradient(dy: Array, y: Array, *, axis: int, log: bool) -> Array:
    routine = backend.LogSoftMax_updateGradInput if log else backend.SoftMax_updateGradInput
    dx = empty_like(y)
    routine(None, dy, dx, y, axis)
    return dx


@expansion_of(soft_max_gradient)
def _(dy: Values, y: Values, *, axis: int, log: bool) -> Values:
    if log:
        return dy - exp(y) * sum(dy, axis=axis, keepdims=True)
    return y * (dy - sum(dy * y, axis=axis, keepdims=True))


def normalize(x: Values, axis: int | None, *, log: bool = False) -> Values:
    """Softmax or its logarithm, along an axis or over all elements."""
    if axis is None:
        return in_shape(soft_max(in_shape(x, (x.size,)), axis=0, log=log), x.shape)
    return soft_max(x, axis=axis, log=log)


def softmax_shape(
    x: Shape, length: Shape | None = None, *, axis: int | None, temperature: float | None = None
) -> Shape:
    require_shape("length", length, () if axis is None else with_axis(x, axis))
    if temperature is not None:
        require(abs(temperature) > 0, "temperature", temperature, "a number other than 0")
    return x


@inner(indexed=True)
def beyond(length: Array, *, shape: Shape, axis: int | None) -> Array:
    """A mask of the positions that `length` leaves out."""
    if axis is None:
        return mask(np.greater_equal, np.arange(math.prod(shape)).reshape(shape), length)
    along_last = mask(np.greater_equal, np.arange(shape[axis]), np.expand_dims(length, -1))
    return np.moveaxis(along_last, -1, axis)


@composite(shape=softmax_shape)
def softmax(
    x: Values, length: Values = None, *, axis: int | None = -1, temperature: float | None = None
) -> Values:
    """`exp(x) / sum(exp(x))` along `axis`, or over all elements if it is None, without overflow.

    `x` is first divided by `temperature`, if given. `length` holds integers, in `x`'s shape without
    the axis: positions from there on are left out, and give 0.
    """
    x = real(x) if temperature is None else divide(real(x), float(temperature))
    if length is None:
        return normalize(x, axis)
    left_out = beyond(length, shape=x.shape, axis=axis)
    return where(left_out, 0, normalize(where(left_out, -math.inf, x), axis))  # NaN if all are


@composite(shape=softmax_shape)
def log_softmax(x: Values, *, axis: int | None = -1) -> Values:
    """`x - log(sum(exp(x)))` along `axis`, or over all elements if it is None, without overflow."""
    return normalize(real(x), axis, log=True)


def logsumexp_shape(x: Shape) -> Shape:
    if 0 in x:
        raise ValueError(f"x has shape {x}, expected at least one element")
    return ()


@op(shape=logsumexp_shape)
def logsumexp(x: Array) -> Array:
    """`log(sum(exp(x)))` over all elements, without overflow. It is `-inf` if they all are."""
    x = floating(x)
    peak = x.argmax()
    y = np.array(x.flat[peak])
    if np.isfinite(y):
        y -= normalize(x, None, log=True).flat[peak]
    return y


gradient_of(logsumexp)(lambda y, x: lambda dy: multiply(normalize(x, None), dy))


def softmax_output_shape(
    x: Shape,
    label: Shape,
    *,
    multi_output: bool,
    preserve_shape: bool,
    normalization: str,
    smooth_alpha: float,
    **_: Any,
) -> Shape:
    require_choice("normalization", normalization, ("null", "batch", "valid"))
    require(0 <= smooth_alpha <= 1, "smooth_alpha", smooth_alpha, "a number from 0 to 1")
    if len(x) != 2 and not (multi_output or preserve_shape):
        raise ValueError(f"x has shape {x}, expected a matrix, multi_output or preserve_shape")
    indices = with_axis(x, 1 if multi_output else -1)
    if label not in (indices, x):
        raise ValueError(f"label has shape {label}, expected {indices} or {x}")
    return x


def one_hot(label: Array, classes: int, ignored: Array, alpha: float) -> Array:
    """Return the smoothed distribution of each label, along a new last axis."""
    hot = mask(np.equal, np.expand_dims(np.trunc(label), -1), np.arange(classes))
    stray = ~(hot.any(axis=-1) | ignored)
    if stray.any():
        raise IndexError(
            f"softmax_output: label holds {label[stray][0]}, expected a class from 0 to "
            f"{classes - 1} or ignore_label"
        )
    distributions = empty(hot.shape, np.dtype(np.float64))
    distributions.fill(alpha / max(classes - 1, 1))
    np.copyto(distributions, 1 - alpha, where=hot)
    return distributions


@op(shape=softmax_output_shape)
def softmax_output(
    x: Array,
    label: Array,
    *,
    grad_scale: float = 1.0,
    ignore_label: float = -1,
    use_ignore: bool = False,
    multi_output: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Array:
    """The softmax `s` of `x`, with the gradient of a cross-entropy loss, as in MXNet.

    The classes lie along axis 1 of a matrix. Other ranks need `multi_output` (axis 1) or
    `preserve_shape` (the last axis). `label` holds class indices, in `x`'s shape without that axis.
    Only the backward pass reads it, and raises IndexError for one that is neither a class nor
    `ignore_label`.

    The gradient of `x` is `(s - onehot(label)) * grad_scale / divisor`. It ignores the gradient of
    the result, unless `out_grad` asks to multiply by it. By `normalization`, the divisor is

    - "null": 1, or with `multi_output` the number of labels in a sample;
    - "batch": the number of labels;
    - "valid": the number of labels other than `ignore_label`, and at least 1.

    `use_ignore` zeroes the gradient where the label is `ignore_label`. Except with `multi_output`,
    `smooth_alpha` is taken from the label's class and shared among the others. A `label` of `x`'s
    own shape is a distribution, and gives the gradient `(s - label) * grad_scale`.
    """
    x = floating(x)
    return fill(x.shape, x, backend.SoftMax_updateOutput, 1 if multi_output else -1)


@gradient_of(softmax_output)
def _(s: Values, x: Values, label: Values, **settings: Any) -> Backward:
    return lambda dy: (label_gradient(s, dy, label, settings=settings), None)


@inner()
def label_gradient(s: Array, dy: Array, label: Array, *, settings: dict[str, Any]) -> Array:
    dx, divisor, multi_output = empty_like(s), 1, settings["multi_output"]
    axis, label = 1 if multi_output else -1, np.asarray(label)
    if label.shape == s.shape:
        np.subtract(s, like(s, label), out=dx)
    else:
        ignored = label == settings["ignore_label"]
        target = one_hot(
            label, s.shape[axis], ignored, 0 if multi_output else settings["smooth_alpha"]
        )
        np.subtract(s, np.moveaxis(target, -1, axis), out=dx)
        if settings["use_ignore"]:
            np.copyto(dx, 0, where=np.expand_dims(ignored, axis))
        divisor = {
            "null": math.prod(label.shape[1:]) if multi_output else 1,
            "batch": label.size,
            "valid": label.size - int(np.count_nonzero(ignored)),
        }[settings["normalization"]]
    dx *= settings["grad_scale"] / max(divisor, 1)
    if settings["out_grad"]:
        dx *= dy
    return dx


gradient_of(label_gradient)(refusal("softmax_output"))
