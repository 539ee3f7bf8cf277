"""Losses. Targets and sample weights are converted to the prediction's dtype."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty_like, mask, zeros
from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.ops._arithmetic import apply
from thnn.ops._op import Result, op
from thnn.ops._routine import fill, floating, like, outline
from thnn.ops._rules import unbroadcast
from thnn.ops._settings import require_choice, require_shape, with_axis
from thnn.ops._softmax import normalize

__all__ = [
    "loss_cross_entropy",
    "loss_softmax_cross_entropy",
    "mse_loss",
    "nll_loss",
    "sigmoid_bce",
    "softmax_ce",
    "squared_difference",
]

NO_LABEL = np.iinfo(np.int64).min  # for the routine's ignore_index, which cannot be left out


def paired_shape(pred: Shape, target: Shape) -> Shape:
    require_shape("target", target, pred)
    return pred


def total_shape(pred: Shape, target: Shape) -> Shape:
    require_shape("target", target, pred)
    return ()


def weigh(weight: Array, values: Array) -> Array:
    """Return `weight * values`, where a weight of 0 cancels even an infinity."""
    product: Array = np.multiply(weight, values, out=empty_like(values))
    cancelled = mask(np.isinf, values)
    cancelled &= mask(np.equal, weight, 0)
    np.copyto(product, 0, where=cancelled)
    return product


@op(shape=paired_shape)
def squared_difference(pred: Array, target: Array) -> Result:
    """`(pred - target)**2` for each element. `target` gets no gradient."""
    pred = floating(pred)
    target, y = like(pred, target), empty_like(pred)
    backend.MSECriterion_updateOutput(pred, target, y, False, False)

    def backward(dy: Array) -> tuple[Array, None]:
        dx = empty_like(pred)
        backend.MSECriterion_updateGradInput(pred, target, dy, dx, False, False)
        return dx, None

    return y, backward


@op(shape=total_shape)
def mse_loss(pred: Array, target: Array) -> Result:
    """The mean of `(pred - target)**2`, as a 0-d array, or 0 if there are no elements.

    The two arrays have one shape, and both get gradients.
    """
    pred = floating(pred)
    target, loss = like(pred, target), np.empty(1, pred.dtype)
    backend.MSECriterion_updateOutput(pred, target, loss, True, True)

    def gradient(x: Array, other: Array, dy: Array) -> Array:
        dx = empty_like(x)
        backend.MSECriterion_updateGradInput(x, other, dy.reshape(1), dx, True, True)
        return dx

    return loss.reshape(()), lambda dy: (
        lambda: gradient(pred, target, dy),
        lambda: gradient(target, pred, dy),
    )


def nll_loss_shape(log_probabilities: Shape, labels: Shape) -> Shape:
    if len(log_probabilities) not in (1, 2):
        raise ValueError(f"log_probabilities has shape {log_probabilities}, expected ([N,] C)")
    require_shape("labels", labels, log_probabilities[:-1])
    return ()


def class_indices(labels: Any) -> Array:
    given = np.asarray(labels).reshape(-1)
    indices = given.astype(np.int64, copy=False)
    stray = indices == NO_LABEL
    if indices is not given:
        stray |= indices != given
    if np.count_nonzero(stray):
        raise IndexError(f"nll_loss: labels holds {given[stray][0]}, expected a class index")
    return indices


@op(shape=nll_loss_shape)
def nll_loss(log_probabilities: Array, labels: Array) -> Result:
    """The mean of `-log_probabilities[n, labels[n]]`, as a 0-d array, or 0 for an empty batch.

    The shapes are `(N, C)` and `(N,)`, or `(C,)` and `()`. A label may have any dtype, but raises
    IndexError unless it is a whole number from 0 to `C - 1`.
    """
    x, labels = floating(log_probabilities), class_indices(labels)
    loss, blank = np.empty(1, x.dtype), outline(x)
    settings = True, None, np.empty(1, x.dtype), NO_LABEL, True
    backend.ClassNLLCriterion_updateOutput(x, labels, loss, *settings)

    def backward(dy: Array) -> tuple[Array, None]:
        dx = empty_like(blank)
        backend.ClassNLLCriterion_updateGradInput(blank, labels, dy.reshape(1), dx, *settings)
        return dx, None

    return loss.reshape(()), backward


@op(shape=total_shape)
def loss_cross_entropy(pred: Array, target: Array) -> Result:
    """`-sum(target * log(pred))` over all elements, where `pred` holds probabilities.

    Both get gradients. A target of 0 adds nothing to the loss or to `pred`'s gradient, even where
    `pred` is 0.
    """
    pred = floating(pred)
    target, logs = like(pred, target), np.log(pred, out=empty_like(pred))

    def to_pred(dy: Array) -> Array:
        dx = zeros(pred.shape, pred.dtype)
        np.divide(target, pred, out=dx, where=mask(np.not_equal, target, 0))
        dx *= -dy
        return dx

    return np.asarray(-summed(weigh(target, logs)).reshape(())), lambda dy: (
        lambda: to_pred(dy),
        lambda: np.multiply(logs, -dy, out=empty_like(logs)),
    )


@op(shape=total_shape)
def loss_softmax_cross_entropy(logits: Array, target: Array) -> Result:
    """`-sum(target * log(s))`, where `s` is one softmax over all elements, whatever the rank.

    `target` need not sum to 1, and gets no gradient.
    """
    logs, to_logits = normalize(floating(logits), None, log=True)
    target = like(logs, target)

    def backward(dy: Array) -> tuple[Array, None]:
        return to_logits(np.multiply(target, -dy, out=empty_like(target))), None

    return np.asarray(-summed(weigh(target, logs)).reshape(())), backward


def per_sample_shape(losses: Shape, weight: Shape | None) -> Shape:
    if not losses:
        raise ValueError("pred has shape (), expected an axis of samples")
    if weight is not None and (
        len(weight) > len(losses)
        or any(w not in (1, n) for w, n in zip(weight[::-1], losses[::-1], strict=False))
    ):
        raise ValueError(
            f"sample_weight has shape {weight}, expected one that broadcasts to {losses}"
        )
    return losses[:1]


def per_sample(
    losses: Array,
    weight: Array | None,
    mean: bool,
    to_pred: Callable[[Array], Array],
    to_label: Callable[[Array], Array],
) -> Result:
    """Weigh `losses` and reduce all axes but 0. The two functions take the gradient of `losses`."""
    weight, inner = like(losses, weight), tuple(range(1, losses.ndim))
    count = max(math.prod(losses.shape[1:]), 1) if mean else 1
    weighted = losses if weight is None else np.multiply(losses, weight, out=empty_like(losses))

    def backward(dy: Array) -> tuple[Any, ...]:
        spread = np.expand_dims(dy / count, inner)
        scaled = spread if weight is None else apply(np.multiply, spread, weight)
        return (
            lambda: to_pred(scaled),
            lambda: to_label(scaled),
            lambda: unbroadcast(apply(np.multiply, spread, losses), np.shape(weight)),
        )

    return summed(weighted, inner, mean=count > 1).reshape(len(weighted)), backward


def sigmoid_bce_shape(pred: Shape, label: Shape, sample_weight: Shape | None, *, agg: str) -> Shape:
    require_choice("agg", agg, ("mean", "sum"))
    require_shape("label", label, pred)
    return per_sample_shape(pred, sample_weight)


@op(shape=sigmoid_bce_shape)
def sigmoid_bce(
    pred: Array, label: Array, sample_weight: Array | None = None, *, agg: str = "mean"
) -> Result:
    """Binary cross-entropy of logits, with one loss for each sample.

    It is `log(1 + exp(pred)) - pred * label`, times `sample_weight` broadcast to that shape, and
    then the "mean" or "sum", by `agg`, over every axis but 0. All three arrays get gradients.
    """
    pred = floating(pred)
    label = like(pred, label)
    # In this form a confident, correct logit keeps its tiny loss instead of cancelling it.
    losses = weigh(apply(np.subtract, mask(np.greater, pred, 0), label), pred)
    tails = fill(pred.shape, pred, backend.Abs_updateOutput)
    backend.LogSigmoid_updateOutput(tails, tails, None)
    losses -= tails

    def to_pred(dy: Array) -> Array:
        dx = fill(pred.shape, pred, backend.Sigmoid_updateOutput)
        dx -= label
        dx *= dy
        return dx

    def to_label(dy: Array) -> Any:
        return apply(np.multiply, pred, apply(np.negative, dy))

    return per_sample(losses, sample_weight, agg == "mean", to_pred, to_label)


def softmax_ce_shape(pred: Shape, label: Shape, sample_weight: Shape | None, *, axis: int) -> Shape:
    if math.prod(label) != math.prod(pred):
        raise ValueError(f"label has shape {label}, expected as many elements as pred's {pred}")
    return per_sample_shape(with_axis(pred, axis, 1), sample_weight)


@op(shape=softmax_ce_shape)
def softmax_ce(
    pred: Array, label: Array, sample_weight: Array | None = None, *, axis: int = -1
) -> Result:
    """Cross-entropy of logits against dense labels, with one loss for each sample.

    `label` is reshaped to `pred`'s shape. The loss is `-sum(label * log_softmax(pred))` along
    `axis`, which stays with length 1; times `sample_weight` broadcast to that shape, so `(N, 1)`
    for a matrix; and then the mean over every axis but 0. All three arrays get gradients.
    """
    logs, to_logits = normalize(floating(pred), axis, log=True)
    shape, label = np.shape(label), like(logs, label).reshape(logs.shape)

    def to_pred(dy: Array) -> Array:
        return to_logits(np.multiply(label, -dy, out=empty_like(logs)))

    def to_label(dy: Array) -> Any:
        return np.multiply(logs, -dy, out=empty_like(logs)).reshape(shape)

    losses = -summed(weigh(label, logs), axis)
    return per_sample(losses, sample_weight, True, to_pred, to_label)
