"""Normalisation."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Shape
from thnn.onnx._export._activation import scaled
from thnn.onnx._export._net import Net, Tensor, Term
from thnn.onnx._export._registry import translated, translates
from thnn.ops._inner import Integers, distinct_axes


@translates(ops.batch_norm)
def batch_norm(
    net: Net,
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float,
    fix_gamma: bool,
    use_global_stats: bool,
    output_mean_var: bool,
    axis: int,
    training: bool,
    **_: Any,
) -> Term | list[Term]:
    shape, axis = data.shape, axis % len(data.shape)
    if axis != 1:
        data = net.reshape(data, (math.prod(shape[:axis]), *shape[axis:], 1))
    mean: Term = moving_mean
    var: Term = moving_var
    if training and not use_global_stats:
        others = [0, *range(2, len(data.shape))]
        centre = net.reduce("ReduceMean", data, others, keepdims=True)
        var = net.reduce(
            "ReduceMean", translated(net, ops.square, net("Sub", data, centre)), others
        )
        mean = net.reshape(centre, beta.shape)
    scale = np.ones(beta.shape) if fix_gamma else gamma
    y: Term = net("BatchNormalization", data, scale, beta, mean, var, epsilon=float(eps))
    if axis != 1:
        y = net.reshape(y, shape)
    if output_mean_var:
        return [y, mean, net("Reciprocal", net("Sqrt", net("Add", var, float(eps))))]
    return y


@translates(ops.instance_norm)
def instance_norm(
    net: Net, data: Tensor, gamma: Tensor | None = None, beta: Tensor | None = None, *, eps: float
) -> Term:
    gain = np.ones(data.shape[1]) if gamma is None else gamma
    shift = np.zeros(data.shape[1]) if beta is None else beta
    return net("InstanceNormalization", data, gain, shift, epsilon=float(eps))


@translates(ops.lrn)
def lrn(net: Net, x: Tensor, *, size: int, alpha: float, beta: float, k: float) -> Term:
    shape, size = x.shape, int(size)
    if len(shape) != 4:
        x = net.reshape(x, (*shape[:2], math.prod(shape[2:]), 1))
    if size % 2 and alpha > 0 and beta > 0:  # ONNX Runtime's LRN takes nothing else
        y = net("LRN", x, size=size, alpha=float(alpha), beta=float(beta), bias=float(k))
    else:
        squares = net.reshape(
            translated(net, ops.square, x), (shape[0], 1, shape[1], math.prod(shape[2:]))
        )
        pads = (size - 1) // 2, 0, size // 2, 0
        means = net("AveragePool", squares, kernel_shape=(size, 1), pads=pads, count_include_pad=1)
        scale = net("Add", scaled(net, net.reshape(means, x.shape), alpha), float(k))
        y = net("Mul", x, net("Pow", scale, -float(beta)))
    return y if len(shape) == 4 else net.reshape(y, shape)


def scaled_and_shifted(net: Net, x: Term, gamma: Term, beta: Term, shape: Shape) -> Term:
    y = x if gamma is None else net("Mul", x, net.reshape(gamma, shape))
    return y if beta is None else net("Add", y, net.reshape(beta, shape))


def standardized(net: Net, x: Term, axes: Sequence[int], eps: float, centred: bool) -> Term:
    if centred:
        x = net("Sub", x, net.reduce("ReduceMean", x, axes, keepdims=True))
    variance = net.reduce("ReduceMean", net("Pow", x, 2.0), axes, keepdims=True)
    return net("Div", x, net("Sqrt", net("Add", variance, float(eps))))


def row_norm(
    centred: bool,
    net: Net,
    x: Tensor,
    gamma: Term,
    beta: Term = None,
    *,
    axis: Integers,
    eps: float,
) -> Term:
    axes = sorted(distinct_axes(axis, len(x.shape)))
    lengths = tuple(n if i in axes else 1 for i, n in enumerate(x.shape))[axes[0] :]
    return scaled_and_shifted(net, standardized(net, x, axes, eps, centred), gamma, beta, lengths)


translates(ops.layer_norm)(partial(row_norm, True))
translates(ops.rms_norm)(partial(row_norm, False))


@translates(ops.group_norm)
def group_norm(
    net: Net, x: Tensor, gamma: Term, beta: Term, *, num_groups: int, eps: float
) -> Term:
    groups = net.reshape(x, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    y = net.reshape(standardized(net, groups, [2], eps, True), x.shape)
    return scaled_and_shifted(net, y, gamma, beta, (x.shape[1], *[1] * (len(x.shape) - 2)))
