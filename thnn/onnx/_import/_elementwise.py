"""Arithmetic, logic, activations and casts."""

import functools
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array, DType
from thnn.onnx._import._registry import Values, anything, by_numpy, is_float, number, reads
from thnn.ops._inner import SOFTRELU_THRESHOLD, Op, in_shape

SAME = {
    **{"Abs": ops.abs, "Add": ops.add, "And": ops.logical_and, "Ceil": ops.ceil, "Clip": ops.clip},
    **{"Cos": ops.cos, "Exp": ops.exp, "Floor": ops.floor, "HardSwish": ops.hard_swish},
    **{"Log": ops.log, "Mul": ops.multiply, "Neg": ops.negative, "Not": ops.logical_not},
    **{"Or": ops.logical_or, "Relu": ops.relu, "Sigmoid": ops.sigmoid, "Sin": ops.sin},
    **{"Sqrt": ops.sqrt, "Sub": ops.subtract, "Tanh": ops.tanh, "Xor": ops.logical_xor},
}
COMPARISONS = {
    **{"Equal": ops.equal, "Greater": ops.greater, "GreaterOrEqual": ops.greater_equal},
    **{"Less": ops.less, "LessOrEqual": ops.less_equal},
}
FOLDS = {"Max": ops.maximum, "Min": ops.minimum, "Sum": ops.add}


def compare(op: Op, a: Values, b: Values) -> Values:
    return ops.astype(op(a, b), dtype=bool)


def fold(op: Op, *arrays: Values) -> Values:
    return functools.reduce(op, arrays)


for name, op in SAME.items():
    reads(name)(op)
for name, op in COMPARISONS.items():
    reads(name)(functools.partial(compare, op))
for name, op in FOLDS.items():
    reads(name)(functools.partial(fold, op))

reads("Identity")(lambda x: x)
reads("IsNaN")(lambda x: compare(ops.not_equal, x, x))
reads("Reciprocal")(lambda x: ops.divide(1, x))
reads("Sign")(lambda x: by_numpy(x, function=np.sign))
reads("Mod")(lambda a, b, fmod=0: by_numpy(a, b, function=np.fmod if fmod else np.mod))
reads("Softplus")(lambda x: ops.softplus(x, threshold=SOFTRELU_THRESHOLD))
reads("Mish")(lambda x: ops.multiply(x, ops.tanh(ops.softplus(x))))
reads("Softsign")(lambda x: ops.activation(x, act_type="softsign"))
reads("LeakyRelu")(lambda x, alpha=0.01: ops.leaky_relu(x, slope=alpha))
reads("HardSigmoid")(lambda x, alpha=0.2, beta=0.5: ops.hard_sigmoid(x, alpha=alpha, beta=beta))


def is_not_negative(value: float) -> bool:
    return value >= 0


@reads("Elu", alpha=is_not_negative)
def elu(x: Values, *, alpha: float = 1.0) -> Values:
    return ops.elu(x, alpha=alpha)


@reads("Selu", alpha=is_not_negative, gamma=is_not_negative)
def selu(x: Values, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Any:
    return ops.elu(x, alpha=alpha, scale=gamma)


@reads("Erf")
def erf(x: Values) -> Values:
    return cast(ops.erf(x), to=x.dtype)


@reads("Gelu", approximate=("none", "tanh"))
def gelu(x: Values, *, approximate: str = "none") -> Values:
    return ops.gelu(x, approximate=approximate == "tanh")


@reads("Shrink", lambd=is_not_negative)
def shrink(x: Values, *, lambd: float = 0.5, bias: float = 0.0) -> Values:
    kept = ops.hard_shrink(x, lambda_=lambd)
    return cast(kept - by_numpy(kept, function=np.sign) * bias if bias else kept, to=x.dtype)


@reads("PRelu")
def prelu(x: Values, slope: Values) -> Values:
    lengths = (1,) * (x.ndim - slope.ndim) + slope.shape
    if is_float(x) and isinstance(slope, np.ndarray) and slope.size == 1:
        return ops.leaky_relu(x, slope=slope.item())
    if is_float(x) and lengths[1:2] == (slope.size,):
        return ops.prelu(x, in_shape(slope, (slope.size,)))
    return where(ops.less(x, 0), ops.multiply(x, slope), x)


def truncated_quotient(a: Array, b: Array) -> Any:
    return np.floor_divide(a - np.fmod(a, b), b)


@reads("Div")
def divide(a: Values, b: Values) -> Values:
    return ops.divide(a, b) if is_float(a) else by_numpy(a, b, function=truncated_quotient)


def exact_power(x: Array, exponent: Array) -> Array:
    if is_float(x) or is_float(exponent):
        return np.power(x, exponent).astype(x.dtype)
    powers = np.power(x, np.abs(exponent)).astype(x.dtype)
    return np.where(exponent < 0, powers * (np.abs(x) == 1), powers)


@reads("Pow")
def power(x: Values, exponent: Values) -> Values:
    fixed = isinstance(exponent, np.ndarray) and exponent.size == 1 and exponent.ndim <= x.ndim
    if fixed and is_float(x):
        return ops.power(x, exponent=number(exponent))
    return by_numpy(x, exponent, function=exact_power)


@reads("Where")
def where(condition: Values, x: Values, y: Values) -> Values:
    if condition.ndim == 1:  # which the op would lay along axis 0
        condition = in_shape(condition, (1,) * (max(x.ndim, y.ndim) - 1) + condition.shape)
    return ops.where(condition, x, y)


@reads("Cast", saturate=anything, round_mode=anything)  # both are for 8-bit floats
def cast(x: Values, *, to: DType) -> Values:
    if to == x.dtype:
        return x
    if to.kind in "fb":
        return ops.astype(x, dtype=to)
    return by_numpy(x, function=functools.partial(np.ndarray.astype, dtype=to))


@reads("CastLike", saturate=anything, round_mode=anything)
def cast_like(x: Values, like: Values) -> Values:
    return cast(x, to=like.dtype)


@reads("Dropout", "training_mode", training_mode=(False,), seed=anything)
def dropout(x: Values, ratio: Any = None, training_mode: Any = None, *, outputs: int) -> Values:
    if training_mode:
        raise ValueError("training_mode is true, and thnn runs ONNX files only for inference")
    return (x, np.broadcast_to(True, x.shape))[:outputs]
