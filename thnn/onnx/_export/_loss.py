"""Losses."""

from thnn import ops
from thnn.onnx._export._net import FLOAT, INTEGER, Net, Tensor, Term
from thnn.onnx._export._registry import translated, translates
from thnn.onnx._export._softmax import normalize


def weigh(net: Net, weight: Term, values: Term) -> Term:
    """Return `weight * values`, where a weight of 0 cancels even an infinity."""
    return net("Where", net("Equal", weight, 0.0), 0.0, net("Mul", weight, values))


def cross_entropy(net: Net, logs: Term, target: Tensor) -> Term:
    terms = weigh(net, target, logs)
    return net("Neg", net.reduce("ReduceSum", terms, range(len(target.shape))))


def per_sample(net: Net, kind: str, losses: Term, weight: Tensor | None, rank: int) -> Term:
    return net.reduce(
        kind, losses if weight is None else net("Mul", losses, weight), range(1, rank)
    )


@translates(ops.squared_difference)
def squared_difference(net: Net, pred: Tensor, target: Tensor) -> Term:
    return translated(net, ops.square, net("Sub", pred, target))


@translates(ops.mse_loss)
def mse_loss(net: Net, pred: Tensor, target: Tensor) -> Term:
    return net.reduce("ReduceMean", squared_difference(net, pred, target), range(len(pred.shape)))


@translates(ops.nll_loss, convert=False)
def nll_loss(net: Net, log_probabilities: Tensor, labels: Tensor) -> Term:
    rank = len(log_probabilities.shape)
    chosen = net.reshape(net.converted(labels, INTEGER), (*labels.shape, 1))
    logs = net("GatherElements", net.converted(log_probabilities, FLOAT), chosen, axis=rank - 1)
    return net("Neg", net.reduce("ReduceMean", logs, range(rank)))


@translates(ops.loss_cross_entropy)
def loss_cross_entropy(net: Net, pred: Tensor, target: Tensor) -> Term:
    return cross_entropy(net, net("Log", pred), target)


@translates(ops.loss_softmax_cross_entropy)
def loss_softmax_cross_entropy(net: Net, logits: Tensor, target: Tensor) -> Term:
    return cross_entropy(net, normalize(net, "LogSoftmax", logits, logits.shape, None), target)


@translates(ops.sigmoid_bce)
def sigmoid_bce(
    net: Net, pred: Tensor, label: Tensor, sample_weight: Tensor | None = None, *, agg: str
) -> Term:
    miss = net("Sub", net.cast(net("Greater", pred, 0.0), FLOAT), label)
    losses = net("Sub", weigh(net, miss, pred), translated(net, ops.log_sigmoid, net("Abs", pred)))
    kind = "ReduceMean" if agg == "mean" else "ReduceSum"
    return per_sample(net, kind, losses, sample_weight, len(pred.shape))


@translates(ops.softmax_ce)
def softmax_ce(
    net: Net, pred: Tensor, label: Tensor, sample_weight: Tensor | None = None, *, axis: int
) -> Term:
    rank, logs = len(pred.shape), normalize(net, "LogSoftmax", pred, pred.shape, axis)
    terms = weigh(net, net.reshape(label, pred.shape), logs)
    losses = net("Neg", net.reduce("ReduceSum", terms, [axis % rank], keepdims=True))
    return per_sample(net, "ReduceMean", losses, sample_weight, rank)
