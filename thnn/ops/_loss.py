"""Losses. Targets and sample weights are converted to the prediction's dtype."""

import math
from typing import Any

import numpy as np

from thnn import backend
from thnn._memory import empty, empty_like, mask
from thnn._typing import Array, Shape
from thnn.ops._activation import sigmoid
from thnn.ops._arithmetic import apply, divide, log, multiply, negative, product_rule, subtract
from thnn.ops._copying import block_grad, cast, real
from thnn.ops._indexing import where
from thnn.ops._logic import logical_or
from thnn.ops._op import Backward, adjoints, composite, expansion_of, gradient_of, inner
from thnn.ops._reduction import mean, sum
from thnn.ops._routine import fill, outline
from thnn.ops._rules import Values
from thnn.ops._settings import require_choice, require_shape, with_axis
from thnn.ops._softmax import normalize
from thnn.ops._views import in_shape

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


@inner()
def weighed(weight: Array, values: Array) -> Array:
    """`weight * values`, where a weight of 0 cancels even an infinity."""
    product: Array = np.multiply(weight, values, out=empty_like(values))
    cancelled = mask(np.isinf, values)
    cancelled &= mask(np.equal, weight, 0)
    np.copyto(product, 0, where=cancelled)
    return product


gradient_of(weighed)(product_rule)


@inner(lambda pred, target, *, averaged: () if averaged else pred, native=True)
def squared_error(pred: Array, target: Array, *, averaged: bool) -> Array:
    y = empty((1,) if averaged else pred.shape, pred.dtype)
    backend.MSECriterion_updateOutput(pred, target, y, averaged, averaged)
    return y.reshape(()) if averaged else y


@gradient_of(squared_error)
def _(y: Values, pred: Values, target: Values, **settings: bool) -> Backward:
    return lambda dy: (
        lambda: error_gradient(pred, target, dy, **settings),
        lambda: error_gradient(target, pred, dy, **settings),
    )


@inner(native=True)
def error_gradient(x: Array, other: Array, dy: Array, *, averaged: bool) -> Array:
    dx, dy = empty_like(x), dy.reshape(1) if averaged else dy
    backend.MSECriterion_updateGradInput(x, other, dy, dx, averaged, averaged)
    return dx


@expansion_of(error_gradient)
def _(x: Values, other: Values, dy: Values, *, averaged: bool) -> Values:
    return (x - other) * dy * (2 / max(x.size, 1) if averaged else 2)


@composite(shape=paired_shape)
def squared_difference(pred: Values, target: Values) -> Values:
    """`(pred - target)**2` for each element. `target` gets no gradient."""
    pred = real(pred)
    return squared_error(pred, block_grad(cast(target, pred.dtype)), averaged=False)


@composite(shape=total_shape)
def mse_loss(pred: Values, target: Values) -> Values:
    """The mean of `(pred - target)**2`, as a 0-d array, or 0 if there are no elements.

    The two arrays have one shape, and both get gradients.
    """
    pred = real(pred)
    return squared_error(pred, cast(target, pred.dtype), averaged=True)


def nll_loss_shape(log_probabilities: Shape, labels: Shape) -> Shape:
    if len(log_probabilities) not in (1, 2):
        raise ValueError(f"log_probabilities has shape {log_probabilities}, expected ([N,] C)")
    require_shape("labels", labels, log_probabilities[:-1])
    return ()


@inner(lambda labels: (math.prod(labels),), indexed=True)
def class_indices(labels: Array) -> Array:
    given = labels.reshape(-1)
    indices = given.astype(np.int64, copy=False)
    stray = indices == NO_LABEL
    if indices is not given:
        stray |= indices != given
    if np.count_nonzero(stray):
        raise IndexError(f"nll_loss: labels holds {given[stray][0]}, expected a class index")
    return indices


def likelihood_settings(labels: Array, dtype: Any) -> tuple[Any, ...]:
    return True, None, np.full(1, len(labels), dtype), NO_LABEL, True


@inner(indexed=True)
def likelihood(x: Array, labels: Array, *, shape: Shape) -> Array:
    loss, settings = np.empty(1, x.dtype), likelihood_settings(labels, x.dtype)
    backend.ClassNLLCriterion_updateOutput(x, labels, loss, *settings)
    return loss.reshape(shape)


@inner(indexed=True)
def likelihood_gradient(dy: Array, labels: Array, *, shape: Shape) -> Array:
    x, dx = outline(shape, dy.dtype), empty(shape, dy.dtype)
    settings = likelihood_settings(labels, dy.dtype)
    backend.ClassNLLCriterion_updateGradInput(x, labels, dy.reshape(1), dx, *settings)
    return dx


adjoints(likelihood, likelihood_gradient)


@composite(shape=nll_loss_shape)
def nll_loss(log_probabilities: Values, labels: Values) -> Values:
    """The mean of `-log_probabilities[n, labels[n]]`, as a 0-d array, or 0 for an empty batch.

    The shapes are `(N, C)` and `(N,)`, or `(C,)` and `()`. A label may have any dtype, but raises
    IndexError unless it is a whole number from 0 to `C - 1`.
    """
    return likelihood(real(log_probabilities), class_indices(labels), shape=())


@inner()
def surprise(pred: Array, target: Array) -> Array:
    terms: Array = negative(weighed(target, log(pred)))
    return terms


@gradient_of(surprise)
def _(y: Values, pred: Values, target: Values) -> Backward:
    return lambda dy: (
        lambda: multiply(divide(target, where(logical_or(pred, target), pred, 1)), negative(dy)),
        lambda: multiply(log(pred), negative(dy)),
    )


@composite(shape=total_shape)
def loss_cross_entropy(pred: Values, target: Values) -> Values:
    """`-sum(target * log(pred))` over all elements, where `pred` holds probabilities.

    Both get gradients. A target of 0 adds nothing to the loss or to `pred`'s gradient, even where
    `pred` is 0.
    """
    pred = real(pred)
    return sum(surprise(pred, cast(target, pred.dtype)))


@composite(shape=total_shape)
def loss_softmax_cross_entropy(logits: Values, target: Values) -> Values:
    """`-sum(target * log(s))`, where `s` is one softmax over all elements, whatever the rank.

    `target` need not sum to 1, and gets no gradient.
    """
    logs = normalize(real(logits), None, log=True)
    return negative(sum(weighed(block_grad(cast(target, logs.dtype)), logs)))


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


def per_sample(losses: Values, weight: Values, averaged: bool) -> Values:
    """Weigh `losses` and reduce all axes but 0."""
    weighted = losses if weight is None else multiply(losses, cast(weight, losses.dtype))
    reduce = mean if averaged and math.prod(losses.shape[1:]) else sum
    return reduce(weighted, axis=tuple(range(1, losses.ndim)))


@inner()
def logistic_loss(pred: Array, label: Array) -> Array:
    # In this form a confident, correct logit keeps its tiny loss instead of cancelling it.
    losses: Array = weighed(apply(np.subtract, mask(np.greater, pred, 0), label), pred)
    tails = fill(pred.shape, pred, backend.Abs_updateOutput)
    backend.LogSigmoid_updateOutput(tails, tails, None)
    losses -= tails
    return losses


@gradient_of(logistic_loss)
def _(y: Values, pred: Values, label: Values) -> Backward:
    return lambda dy: (
        lambda: multiply(subtract(sigmoid(pred), label), dy),
        lambda: negative(multiply(pred, dy)),
    )


def sigmoid_bce_shape(pred: Shape, label: Shape, sample_weight: Shape | None, *, agg: str) -> Shape:
    require_choice("agg", agg, ("mean", "sum"))
    require_shape("label", label, pred)
    return per_sample_shape(pred, sample_weight)


@composite(shape=sigmoid_bce_shape)
def sigmoid_bce(
    pred: Values, label: Values, sample_weight: Values = None, *, agg: str = "mean"
) -> Values:
    """Binary cross-entropy of logits, with one loss for each sample.

    It is `log(1 + exp(pred)) - pred * label`, times `sample_weight` broadcast to that shape, and
    then the "mean" or "sum", by `agg`, over every axis but 0. All three arrays get gradients.
    """
    pred = real(pred)
    return per_sample(logistic_loss(pred, cast(label, pred.dtype)), sample_weight, agg == "mean")


def softmax_ce_shape(pred: Shape, label: Shape, sample_weight: Shape | None, *, axis: int) -> Shape:
    if math.prod(label) != math.prod(pred):
        raise ValueError(f"label has shape {label}, expected as many elements as pred's {pred}")
    return per_sample_shape(with_axis(pred, axis, 1), sample_weight)


@composite(shape=softmax_ce_shape)
def softmax_ce(
    pred: Values, label: Values, sample_weight: Values = None, *, axis: int = -1
) -> Values:
    """Cross-entropy of logits against dense labels, with one loss for each sample.

    `label` is reshaped to `pred`'s shape. The loss is `-sum(label * log_softmax(pred))` along
    `axis`, which stays with length 1; times `sample_weight` broadcast to that shape, so `(N, 1)`
    for a matrix; and then the mean over every axis but 0. All three arrays get gradients.
    """
    logs = normalize(real(pred), axis, log=True)
    terms = weighed(in_shape(cast(label, logs.dtype), logs.shape), logs)
    return per_sample(negative(sum(terms, axis=axis, keepdims=True)), sample_weight, True)
