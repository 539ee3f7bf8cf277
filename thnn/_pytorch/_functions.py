"""Ops without weights that compute: activations, arithmetic, reductions, pooling and resampling."""

import functools
import math
from collections.abc import Callable
from typing import Any

from thnn import ops
from thnn._pytorch._draft import Draft, Tensor, writes
from thnn._pytorch._text import Inexpressible, brief, call, plain
from thnn._pytorch._tracing import one_hot
from thnn._typing import Shape
from thnn.ops._inner import SOFTRELU_THRESHOLD, Op, distinct_axes, norm, per_axis

IN_TORCH = """
    abs ceil cos erf exp floor log log2 ones_like rsqrt sigmoid sin sqrt square tanh zeros_like
"""

# Operands go by position, and settings by name.
FORMS: dict[Op, str] = {
    **{getattr(ops, name): f"torch.{name}({{0}})" for name in IN_TORCH.split()},
    ops.add: "{0} + {1}",
    ops.subtract: "{0} - {1}",
    ops.multiply: "{0} * {1}",
    ops.divide: "{0} / {1}",
    ops.matmul: "{0} @ {1}",
    ops.negative: "-{0}",
    ops.power: "{0} ** {exponent}",
    ops.clip: "torch.clamp({0}, {1}, {2})",
    ops.copy: "{0}",  # nothing in the module works in place
    ops.block_grad: "{0}.detach()",
    ops.relu: "F.relu({0})",
    ops.leaky_relu: "F.leaky_relu({0}, {slope})",
    ops.threshold: "F.threshold({0}, {threshold}, {value})",
    ops.hard_tanh: "torch.clamp({0}, {min_value}, {max_value})",
    ops.hard_shrink: "F.hardshrink({0}, {lambda_})",
    ops.soft_shrink: "F.softshrink({0}, {lambda_})",
    ops.softplus: "F.softplus({0}, {beta}, {threshold})",
    ops.log_sigmoid: "F.logsigmoid({0})",
    ops.silu: "F.silu({0})",
    ops.hard_swish: "F.hardswish({0})",
    ops.hard_sigmoid: "torch.clamp({alpha} * {0} + {beta}, 0, 1)",
    ops.gated_linear: "F.glu({0}, dim={axis})",
    one_hot: "F.one_hot({0}.long(), {size})",
}

CONDITIONS: dict[Op, str] = {
    ops.equal: "{0} == {1}",
    ops.not_equal: "{0} != {1}",
    ops.less: "{0} < {1}",
    ops.less_equal: "{0} <= {1}",
    ops.greater: "{0} > {1}",
    ops.greater_equal: "{0} >= {1}",
    ops.logical_not: "{0} == 0",
    ops.logical_and: "({0} != 0) & ({1} != 0)",
    ops.logical_or: "({0} != 0) | ({1} != 0)",
    ops.logical_xor: "({0} != 0) ^ ({1} != 0)",
}

ACTIVATIONS = {
    "relu": "F.relu({})",
    "sigmoid": "torch.sigmoid({})",
    "tanh": "torch.tanh({})",
    "softrelu": f"F.softplus({{}}, 1, {SOFTRELU_THRESHOLD})",
    "softsign": "F.softsign({})",
}


def as_result(draft: Draft, expression: str, *operands: Any) -> str:
    """Convert to the dtype of the step's result, which is an operand's where one has it."""
    dtype = draft.result.dtype
    alike = (f"{x}.dtype" for x in operands if getattr(x, "dtype", None) == dtype)
    return f"{expression}.to({next(alike, draft.type_of(dtype))})"


def filled_in(form: str, draft: Draft, *operands: Any, **settings: Any) -> str:
    return form.format(*operands, **settings)


def condition(form: str, draft: Draft, *operands: Any) -> str:
    return as_result(draft, f"({form.format(*operands)})", *operands)


def bound(side: str, draft: Draft, a: Any, b: Any) -> str:
    a, b = (a, b) if isinstance(a, Tensor) else (b, a)
    return f"torch.clamp({a}, {side}={b})"


def reduction(method: str, draft: Draft, x: Tensor, *, axis: Any, keepdims: bool) -> str:
    if not (axes := tuple(distinct_axes(axis, x.ndim))):  # PyTorch would read it as all of them
        return str(x)
    return call(f"{x}.{method}", f"dim={brief(axes)}", keepdim=(keepdims, False))


def softmax(
    name: str, draft: Draft, x: Tensor, length: Any = None, *, axis: Any, temperature: Any = None
) -> str:
    if length is not None or axis is None:
        raise Inexpressible("its softmax is not over one whole axis")
    return f"F.{name}({x}{f' / {temperature}' * (temperature is not None)}, dim={axis})"


FAMILIES: dict[Callable[..., str], dict[Op, str]] = {
    filled_in: FORMS,
    condition: CONDITIONS,
    bound: {ops.maximum: "min", ops.minimum: "max"},
    reduction: {ops.sum: "sum", ops.mean: "mean", ops.max: "amax", ops.min: "amin"},
    softmax: {ops.softmax: "softmax", ops.log_softmax: "log_softmax"},
}
for rule, family in FAMILIES.items():
    for op, text in family.items():
        writes(op)(functools.partial(rule, text))


@writes(ops.activation)
def activation(draft: Draft, x: Tensor, *, act_type: str) -> str:
    return ACTIVATIONS[act_type].format(x)


@writes(ops.elu)
def elu(draft: Draft, x: Tensor, *, alpha: float, scale: float) -> str:
    return call("F.elu", x, alpha=(alpha, 1)) + f" * {scale}" * (scale != 1)


@writes(ops.gelu)
def gelu(draft: Draft, x: Tensor, *, approximate: bool) -> str:
    return call("F.gelu", x, approximate=('"tanh"' if approximate else None, None))


@writes(ops.astype)
def astype(draft: Draft, x: Tensor, **_: Any) -> str:
    return as_result(draft, str(x))


@writes(ops.where)
def where(draft: Draft, condition: Tensor, x: Any, y: Any) -> str:
    rows = ", None" * (len(draft.result.shape) - 1) * (condition.ndim == 1)
    return f"torch.where({condition}{f'[:{rows}]' * bool(rows)} != 0, {x}, {y})"


@writes(ops.argmax)
def argmax(draft: Draft, x: Tensor, *, axis: int | None, keepdims: bool) -> str:
    return as_result(draft, call(f"{x}.argmax", dim=(axis, None), keepdim=(keepdims, False)), x)


@writes(ops.cumsum)
def cumsum(draft: Draft, x: Tensor, *, axis: int | None) -> str:
    return f"{x}.flatten().cumsum(0)" if axis is None else f"{x}.cumsum({axis})"


@writes(norm)
def vector_norm(draft: Draft, x: Tensor, *, p: float, axis: int, eps: float) -> str:
    if not eps:
        return f"torch.linalg.vector_norm({x}, {p}, dim={axis}, keepdim=True)"
    return f"(({x}.abs() ** {p}).sum({axis}, keepdim=True) + {eps}) ** {1 / p}"


@writes(ops.attention)
def attention(draft: Draft, *operands: Any, scale: float | None, causal: bool) -> str:
    *vectors, mask = operands
    if causal and mask is not None:
        raise Inexpressible("PyTorch's attention is either causal or masked")
    if mask is not None and mask.dtype.kind != "f":
        mask = f"{mask} != 0"
    return call(
        "F.scaled_dot_product_attention",
        *vectors,
        attn_mask=(mask, None),
        is_causal=(bool(causal), False),
        scale=(scale, None),
    )


@writes(ops.lrn)
def lrn(draft: Draft, x: Tensor, *, size: int, alpha: float, beta: float, k: float) -> str:
    flip = ".flip(1)" * (size % 2 == 0)  # PyTorch has the odd channel on the other side
    return call("F.local_response_norm", f"{x}{flip}", size, alpha, beta, k) + flip


def windows(x: Tensor, kernel: Shape, stride: Shape, pad: Shape) -> tuple[object, ...]:
    """Return the first arguments of PyTorch's pooling functions."""
    rank = x.ndim - 2
    sides = zip(per_axis("pad", pad, rank, 0), per_axis("kernel", kernel, rank, 1), strict=True)
    if any(2 * margin > length for margin, length in sides):
        raise Inexpressible("PyTorch pads by at most half a window")
    padding = [f"padding={brief(pad)}"] if brief(pad, 0) else []
    return x, brief(kernel), f"stride={brief(stride)}", *padding


@writes(ops.pooling)
def pooling(
    draft: Draft, x: Tensor, *, kernel: Shape, stride: Shape, pad: Shape, **settings: Any
) -> str:
    kind, is_padded = settings["pool_type"], bool(brief(pad, 0))
    rounds_up = settings["pooling_convention"] == "full"
    if settings["global_pool"] or kind == "lp" or (kind == "sum" and rounds_up):
        raise Inexpressible("PyTorch has no such pooling")
    name = f"{'max' if kind == 'max' else 'avg'}_pool{x.ndim - 2}d"
    counts_padding = kind != "avg" or settings["count_include_pad"] or not is_padded
    sliding = call(
        f"F.{name}",
        *windows(x, kernel, stride, pad),
        ceil_mode=(rounds_up, False),
        count_include_pad=(counts_padding, True),
    )
    if kind == "sum":
        return f"{sliding} * {math.prod(per_axis('kernel', kernel, x.ndim - 2, 1))}"
    # Adaptive pooling to one pixel comes as a window of the whole image, with no stride.
    return (
        f"F.adaptive_{name}({x}, 1)"
        if kernel == x.shape[2:] and not stride and not is_padded
        else sliding
    )


@writes(ops.max_pool_with_indices)
def max_pool_with_indices(draft: Draft, x: Tensor, *, ceil_mode: bool, **axes: Shape) -> str:
    return call(
        f"F.max_pool{x.ndim - 2}d",
        *windows(x, axes["kernel"], axes["stride"], axes["pad"]),
        dilation=(brief(axes["dilate"]), 1),
        ceil_mode=(ceil_mode, False),
        return_indices=(True, False),
    )


@writes(ops.max_unpool)
def max_unpool(draft: Draft, x: Tensor, places: Tensor, *, size: Shape) -> str:
    pooling = draft.origin.module.pooling  # PyTorch checks the size against its windows
    kernel, stride, pad = (
        plain([getattr(pooling, prefix + axis) for axis in "THW"[-len(size) :]])
        for prefix in ("k", "d", "pad")
    )
    _, *window = windows(x, kernel, stride, pad)
    return call(
        f"F.max_unpool{len(size)}d", x, places, *window, f"output_size={draft.lengths(size)}"
    )


@writes(ops.adaptive_pooling)
def adaptive_pooling(draft: Draft, x: Tensor, *, size: Shape, pool_type: str) -> str:
    kind = "max" if pool_type == "max" else "avg"
    return f"F.adaptive_{kind}_pool{x.ndim - 2}d({x}, {draft.lengths(draft.result.shape[2:])})"


@writes(ops.upsample_nearest)
def upsample_nearest(draft: Draft, x: Tensor, *, scale: int) -> str:
    return f"F.interpolate({x}, scale_factor={scale})"


@writes(ops.upsample_linear)
def upsample_linear(draft: Draft, x: Tensor, *, size: Shape, align_corners: bool) -> str:
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    lengths = draft.lengths(draft.result.shape[2:])
    return f'F.interpolate({x}, {lengths}, mode="{mode}", align_corners={align_corners})'
