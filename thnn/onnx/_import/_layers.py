"""Products and normalisations."""

from typing import Any

import numpy as np

from thnn import ops
from thnn.onnx._import._elementwise import cast
from thnn.onnx._import._registry import Values, anything, by_numpy, is_float, reads
from thnn.ops._inner import flipped, one_axis


@reads("MatMul")
def matmul(a: Values, b: Values) -> Values:
    return ops.matmul(a, b) if is_float(a) else by_numpy(a, b, function=np.matmul)


@reads("Gemm")
def gemm(
    a: Values, b: Values, c: Values = None, *, alpha: float = 1, beta: float = 1,
    transA: int = 0, transB: int = 0,
) -> Values:  # fmt: skip
    y = matmul(flipped(a) if transA else a, flipped(b) if transB else b)
    y = y if alpha == 1 else ops.multiply(y, alpha)
    if c is not None and beta:
        y = ops.add(y, c if beta == 1 else ops.multiply(c, beta))
    return cast(y, to=a.dtype)


@reads("BatchNormalization")
def batch_norm(
    x: Values, scale: Values, bias: Values, mean: Values, variance: Values, *,
    epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0,
) -> Values:  # fmt: skip
    moved = []
    if training_mode:
        others, running = (0, *range(2, x.ndim)), (mean, variance)
        mean = ops.mean(x, axis=others)
        variance = ops.mean(ops.square(x - ops.mean(x, axis=others, keepdims=True)), axis=others)
        pairs = zip(running, (mean, variance), strict=True)
        moved = [old * momentum + new * (1 - momentum) for old, new in pairs]
    settings: dict[str, Any] = {"eps": epsilon, "fix_gamma": False}
    return ops.batch_norm(x, scale, bias, mean, variance, **settings), *moved


@reads("InstanceNormalization")
def instance_norm(x: Values, scale: Values, bias: Values, *, epsilon: float = 1e-5) -> Values:
    return ops.instance_norm(x, scale, bias, eps=epsilon)


@reads("GroupNormalization", stash_type=anything)
def group_norm(
    x: Values, scale: Values, bias: Values, *, num_groups: int, epsilon: float = 1e-5
) -> Values:
    if scale.shape != x.shape[1:2]:  # opset 18 has one for each group
        groups = np.arange(x.shape[1]) * num_groups // x.shape[1]
        scale, bias = (ops.take(each, groups, mode="raise") for each in (scale, bias))
    return ops.group_norm(x, scale, bias, num_groups=num_groups, eps=epsilon)


def from_axis(x: Values, axis: int) -> tuple[int, ...]:
    return tuple(range(one_axis(axis, x.ndim), x.ndim))


# The scales and biases of these two may be broadcast. A pass takes in those that are not.


@reads("LayerNormalization", stash_type=anything)
def layer_norm(
    x: Values,
    scale: Values,
    bias: Values = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    outputs: int,
) -> Values:
    axes = from_axis(x, axis)
    y = ops.multiply(ops.layer_norm(x, axis=axes, eps=epsilon), scale)
    y = y if bias is None else ops.add(y, bias)
    if outputs == 1:
        return y
    mean = ops.mean(x, axis=axes, keepdims=True)
    inverse = ops.rsqrt(ops.mean(ops.square(x - mean), axis=axes, keepdims=True) + epsilon)
    return y, *(cast(each, to=np.dtype(np.float32)) for each in (mean, inverse))


@reads("RMSNormalization", stash_type=anything)
def rms_norm(x: Values, scale: Values, *, axis: int = -1, epsilon: float = 1e-5) -> Values:
    return ops.multiply(ops.rms_norm(x, axis=from_axis(x, axis), eps=epsilon), scale)


@reads("LRN")
def lrn(
    x: Values, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Values:
    return ops.lrn(x, size=size, alpha=alpha, beta=beta, k=bias)
