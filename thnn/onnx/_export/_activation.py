"""Activations and dropout."""

import math
from typing import Any

from thnn import ops
from thnn.onnx._export._net import FLOAT, Net, Tensor, Term
from thnn.onnx._export._registry import Inexpressible, translated, translates
from thnn.ops._inner import GELU_CUBIC, GELU_GAIN, SOFTRELU_THRESHOLD

ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "softsign": "Softsign"}

EXACT_SOFTPLUS = 17  # from here on, log(1 + exp(x)) rounds to x in float32


def scaled(net: Net, x: Term, factor: float) -> Term:
    return x if factor == 1 else net("Mul", x, float(factor))


@translates(ops.relu)
def relu(net: Net, x: Tensor) -> Term:
    return net("Relu", x) if net.dtype == FLOAT else net("Max", x, 0)


@translates(ops.activation)
def activation(net: Net, x: Tensor, *, act_type: str) -> Term:
    if act_type == "softrelu":
        return softplus(net, x, beta=1, threshold=SOFTRELU_THRESHOLD)
    return relu(net, x) if act_type == "relu" else net(ACTIVATIONS[act_type], x)


@translates(ops.threshold)
def threshold(net: Net, x: Tensor, *, threshold: float, value: float) -> Term:
    if threshold == value == 0:
        return net("Relu", x)
    return net("Where", net("LessOrEqual", x, float(threshold)), float(value), x)


@translates(ops.softplus)
def softplus(net: Net, x: Tensor, *, beta: float, threshold: float) -> Term:
    steep = scaled(net, x, beta)
    y = scaled(net, net("Softplus", steep), 1 / beta)
    if threshold >= EXACT_SOFTPLUS:
        return y
    return net("Where", net("Greater", steep, float(threshold)), x, y)


@translates(ops.elu)
def elu(net: Net, x: Tensor, *, alpha: float, scale: float) -> Term:
    return scaled(net, net("Elu", x, alpha=float(alpha)), scale)


@translates(ops.gelu)
def gelu(net: Net, x: Tensor, *, approximate: bool) -> Term:
    if approximate:
        cubic = net("Add", x, net("Mul", net("Mul", net("Mul", x, x), x), GELU_CUBIC))
        step = net("Tanh", net("Mul", cubic, GELU_GAIN))
    else:
        step = net("Erf", net("Div", x, math.sqrt(2)))
    return net("Mul", net("Mul", x, net("Add", step, 1.0)), 0.5)


@translates(ops.prelu)
def prelu(net: Net, x: Tensor, weight: Tensor) -> Term:
    slopes = (math.prod(weight.shape), *(1,) * (len(x.shape) - 2)) if x.shape else ()
    return net("PRelu", x, net.reshape(weight, slopes))


@translates(ops.rrelu)
def rrelu(net: Net, x: Tensor, *, lower: float, upper: float, training: bool, **_: Any) -> Term:
    if training:
        raise Inexpressible("with training=True, rrelu draws from thnn's generator")
    return translated(net, ops.leaky_relu, x, slope=(lower + upper) / 2)


@translates(ops.dropout)
def dropout(net: Net, x: Tensor, *, p: float, training: bool) -> Term:
    if training and p:
        raise Inexpressible("with training=True, dropout draws from thnn's generator")
    return x


@translates(ops.gated_linear)
def gated_linear(net: Net, x: Tensor, *, axis: int) -> Term:
    values, gates = net.several(2, "Split", x, axis=axis % len(x.shape))
    return net("Mul", values, net("Sigmoid", gates))
