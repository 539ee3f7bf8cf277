"""Transfer functions, and arithmetic on each element."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import ops
from thnn.graph._inner import Traced, batch
from thnn.nn import _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._core._module import Module
from thnn.nn._core._stage import Stage
from thnn.nn._layers._derived import Derived
from thnn.nn._layers._softmax import OverClasses

FORMULAS: dict[type[Module], Callable[[Any, Traced], Any]] = {
    _layers.Add: lambda m, x: x + m._spread(x.array),
    _layers.AddConstant: lambda m, x: x + np.asarray(m.constant_scalar, x.dtype),
    _layers.CAdd: lambda m, x: x + m._spread(x.array),
    _layers.CMul: lambda m, x: x * m._spread(x.array),
    _layers.Exp: lambda m, x: ops.exp(x),
    _layers.Log: lambda m, x: ops.log(x),
    _layers.Mul: lambda m, x: x * m._spread(x.array),
    _layers.MulConstant: lambda m, x: x * float(m.constant_scalar),
    _layers.Power: lambda m, x: ops.power(x, exponent=m.pow),
    _layers.SoftMin: lambda m, x: ops.softmax(-x, axis=m._axis(x.array)),
    _layers.SoftSign: lambda m, x: ops.activation(x, act_type="softsign"),
    _layers.TanhShrink: lambda m, x: x - ops.tanh(x),
}
for cls, formula in FORMULAS.items():
    lowers(cls)(formula)


@lowers(*(cls for cls in vars(_layers).values() if hasattr(cls, "_op")))
def own_op(m: Stage, x: Traced) -> Any:
    return m._op(x, **dict(zip(m._op._attributes, m._settings, strict=False)))


DERIVED = [cls for cls in vars(_layers).values() if hasattr(cls, "_learned")]


@lowers(*DERIVED)
def own_ops(m: Derived, x: Any) -> Any:
    return m._compute(x, *m._learned)


@lowers(_layers.Threshold, _layers.ReLU)
def threshold(m: _layers.Threshold, x: Traced) -> Any:
    if m.threshold == m.val == 0:
        return ops.relu(x)
    return ops.threshold(x, threshold=m.threshold, value=m.val)


@lowers(_layers.PReLU)
def prelu(m: _layers.PReLU, x: Traced) -> Any:
    if m.weight.size == 1:
        return ops.leaky_relu(x, slope=m.weight.item())
    return ops.prelu(x, m.weight)


@lowers(_layers.SoftMax, _layers.SpatialSoftMax)
def softmax(m: OverClasses, x: Traced) -> Any:
    return ops.softmax(x, axis=m._axis(x.array))


@lowers(_layers.LogSoftMax, _layers.SpatialLogSoftMax)
def log_softmax(m: OverClasses, x: Traced) -> Any:
    return ops.log_softmax(x, axis=m._axis(x.array))


# A layer is still training if it lies in a module that does not pass evaluate() on.


@lowers(_layers.RReLU, unless=lambda m: m.train)
def random_relu(m: _layers.RReLU, x: Traced) -> Any:
    return ops.leaky_relu(x, slope=(m.lower + m.upper) / 2)


@lowers(_layers.WhiteNoise, unless=lambda m: m.train is not False)
def noise(m: _layers.WhiteNoise, x: Traced) -> Any:
    return x + float(m.mean) if m.mean else x


@lowers(_layers.Dropout, unless=lambda m: m.p and (m.train or m.stochastic_inference))
def dropout(m: _layers.Dropout, x: Traced) -> Any:
    return x if m.v2 else x * float(1 - m.p)


@lowers(
    _layers.SpatialDropout,
    _layers.VolumetricDropout,
    unless=lambda m: m.train or m.stochastic_inference,
)
def plane_dropout(m: _layers.SpatialDropout | _layers.VolumetricDropout, x: Traced) -> Any:
    return x * float(1 - m.p)


@lowers(
    *(
        _layers.BatchNormalization,
        _layers.SpatialBatchNormalization,
        _layers.VolumetricBatchNormalization,
    ),
    unless=lambda m: m.train,
)
def batch_norm(m: _layers.BatchNormalization, x: Traced) -> Any:
    shape = m.running_mean.shape
    gamma = np.ones(shape, x.dtype) if m.weight is None else m.weight
    beta = np.zeros(shape, x.dtype) if m.bias is None else m.bias
    statistics = m.running_mean, m.running_var
    return ops.batch_norm(batch(x, m.nDim), gamma, beta, *statistics, eps=m.eps, fix_gamma=False)
