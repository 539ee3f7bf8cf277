"""Transfer functions, and arithmetic on each element."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import nn, ops
from thnn.nn._lowering._rules import lowers
from thnn.nn._lowering._traced import Traced, batch
from thnn.nn._softmax import OverClasses

FORMULAS: dict[type[nn.Module], Callable[[Any, Traced], Any]] = {
    nn.Abs: lambda m, x: ops.abs(x),
    nn.Add: lambda m, x: x + m._spread(x.array),
    nn.AddConstant: lambda m, x: x + np.asarray(m.constant_scalar, x.dtype),
    nn.CAdd: lambda m, x: x + m._spread(x.array),
    nn.CMul: lambda m, x: x * m._spread(x.array),
    nn.ELU: lambda m, x: ops.elu(x, alpha=m.alpha),
    nn.Exp: lambda m, x: ops.exp(x),
    nn.GatedLinearUnit: lambda m, x: ops.gated_linear(x, axis=m._settings[0]),
    nn.HardShrink: lambda m, x: ops.hard_shrink(x, lambda_=m._settings[0]),
    nn.LeakyReLU: lambda m, x: ops.leaky_relu(x, slope=m.negval),
    nn.Log: lambda m, x: ops.log(x),
    nn.LogSigmoid: lambda m, x: ops.log_sigmoid(x),
    nn.Mul: lambda m, x: x * m._spread(x.array),
    nn.MulConstant: lambda m, x: x * float(m.constant_scalar),
    nn.Power: lambda m, x: ops.power(x, exponent=m.pow),
    nn.Sigmoid: lambda m, x: ops.sigmoid(x),
    nn.SoftMin: lambda m, x: ops.softmax(-x, axis=m._axis(x.array)),
    nn.SoftPlus: lambda m, x: ops.softplus(x, beta=m.beta, threshold=m.threshold),
    nn.SoftShrink: lambda m, x: ops.soft_shrink(x, lambda_=m._settings[0]),
    nn.SoftSign: lambda m, x: ops.activation(x, act_type="softsign"),
    nn.Sqrt: lambda m, x: ops.sqrt(x),
    nn.Square: lambda m, x: ops.square(x),
    nn.Tanh: lambda m, x: ops.tanh(x),
    nn.TanhShrink: lambda m, x: x - ops.tanh(x),
}
for cls, formula in FORMULAS.items():
    lowers(cls)(formula)


@lowers(nn.Threshold, nn.ReLU)
def threshold(m: nn.Threshold, x: Traced) -> Any:
    if m.threshold == m.val == 0:
        return ops.relu(x)
    return ops.threshold(x, threshold=m.threshold, value=m.val)


@lowers(nn.HardTanh, nn.Clamp, nn.ReLU6)
def clip(m: nn.HardTanh | nn.ReLU6, x: Traced) -> Any:
    least, most, _ = m._settings
    return ops.hard_tanh(x, min_value=least, max_value=most)


@lowers(nn.PReLU)
def prelu(m: nn.PReLU, x: Traced) -> Any:
    if m.weight.size == 1:
        return ops.leaky_relu(x, slope=m.weight.item())
    return ops.prelu(x, m.weight)


@lowers(nn.SoftMax, nn.SpatialSoftMax)
def softmax(m: OverClasses, x: Traced) -> Any:
    return ops.softmax(x, axis=m._axis(x.array))


@lowers(nn.LogSoftMax, nn.SpatialLogSoftMax)
def log_softmax(m: OverClasses, x: Traced) -> Any:
    return ops.log_softmax(x, axis=m._axis(x.array))


# A layer is still training if it lies in a module that does not pass evaluate() on.


@lowers(nn.RReLU, unless=lambda m: m.train)
def random_relu(m: nn.RReLU, x: Traced) -> Any:
    return ops.leaky_relu(x, slope=(m.lower + m.upper) / 2)


@lowers(nn.WhiteNoise, unless=lambda m: m.train is not False)
def noise(m: nn.WhiteNoise, x: Traced) -> Any:
    return x + float(m.mean) if m.mean else x


@lowers(nn.Dropout, unless=lambda m: m.p and (m.train or m.stochastic_inference))
def dropout(m: nn.Dropout, x: Traced) -> Any:
    return x if m.v2 else x * float(1 - m.p)


@lowers(nn.SpatialDropout, nn.VolumetricDropout, unless=lambda m: m.train or m.stochastic_inference)
def plane_dropout(m: nn.SpatialDropout | nn.VolumetricDropout, x: Traced) -> Any:
    return x * float(1 - m.p)


@lowers(
    *(nn.BatchNormalization, nn.SpatialBatchNormalization, nn.VolumetricBatchNormalization),
    unless=lambda m: m.train,
)
def batch_norm(m: nn.BatchNormalization, x: Traced) -> Any:
    gamma = np.ones_like(m.running_mean) if m.weight is None else m.weight
    beta = np.zeros_like(m.running_mean) if m.bias is None else m.bias
    statistics = m.running_mean, m.running_var
    return ops.batch_norm(batch(x, m.nDim), gamma, beta, *statistics, eps=m.eps, fix_gamma=False)
