"""Ops that become layers of `torch.nn`, which hold their weights."""

import math
from typing import Any

import numpy as np

from thnn import nn, ops
from thnn._pytorch._draft import Draft, Tensor, writes
from thnn._pytorch._text import Inexpressible, brief, call, plain
from thnn._typing import Array, Shape
from thnn.ops._inner import distinct_axes, recurrence

LEAST_EPS = 1e-30  # PyTorch refuses 0


@writes(ops.convolution, ops.transposed_convolution, keeps_arrays=True)
def convolution(
    draft: Draft, x: Tensor, weight: Array, bias: Array | None, *, num_group: int, **axes: Shape
) -> str:
    is_transposed = "adj" in axes
    constructor = call(
        f"nn.Conv{'Transpose' * is_transposed}{weight.ndim - 2}d",
        *(x.shape[1], draft.result.shape[1], brief(weight.shape[2:])),
        stride=(brief(axes["stride"]), 1),
        padding=(brief(axes["pad"], 0), 0),
        output_padding=(brief(axes.get("adj", ()), 0), 0),
        dilation=(brief(axes["dilate"]), 1),
        groups=(num_group, 1),
        bias=(bias is not None, True),
    )
    stem = "deconv" if is_transposed else "conv"
    return call(draft.layer(stem, constructor, weight=weight, bias=bias), draft.tensor(x))


@writes(ops.fully_connected, keeps_arrays=True)
def linear(draft: Draft, x: Tensor, weight: Any, bias: Any, *, flatten: bool) -> str:
    rows = f"{draft.tensor(x)}{'.flatten(1)' * (flatten and x.ndim > 2)}"
    if isinstance(weight, Tensor) or isinstance(bias, Tensor):
        return call("F.linear", rows, draft.tensor(weight), draft.tensor(bias))
    constructor = call("nn.Linear", *weight.shape[::-1], bias=(bias is not None, True))
    return call(draft.layer("fc", constructor, weight=weight, bias=bias), rows)


@writes(ops.batch_norm, keeps_arrays=True)
def batch_norm(
    draft: Draft, x: Tensor, gamma: Array, beta: Array, mean: Array, var: Array, **settings: Any
) -> str:
    if settings["axis"] != 1 or settings["fix_gamma"] or settings["training"]:
        raise Inexpressible("its batch normalisation is not Torch7's in evaluate mode")
    module, eps = draft.origin.module, settings["eps"]
    if not hasattr(module, "running_mean"):  # a fixed map, which training must not turn into more
        scale = gamma / np.sqrt(var + eps)
        a, b = (y.reshape(-1, *[1] * (x.ndim - 2)) for y in (scale, beta - mean * scale))
        return f"{x} * {draft.tensor(a)} + {draft.tensor(b)}"
    is_affine = module.weight is not None or module.bias is not None
    constructor = call(
        f"nn.BatchNorm{max(x.ndim - 2, 1)}d",
        len(mean),
        eps=(eps or LEAST_EPS, 1e-5),
        momentum=(plain(module.momentum), 0.1),
        affine=(is_affine, True),
    )
    state = {"weight": gamma, "bias": beta} if is_affine else {}
    state |= {"running_mean": mean, "running_var": var}
    return call(draft.layer("bn", constructor, **state, num_batches_tracked=np.array(0)), x)


def norm_layer(draft: Draft, x: Tensor, constructor: str, gamma: Any, beta: Any) -> str:
    if (gamma is None) != (beta is None):
        raise Inexpressible("it has only one of weight and bias")
    return call(draft.layer("norm", constructor, weight=gamma, bias=beta), x)


@writes(ops.instance_norm, keeps_arrays=True)
def instance_norm(draft: Draft, x: Tensor, gamma: Any, beta: Any, *, eps: float) -> str:
    if math.prod(x.shape[2:]) == 1:
        raise Inexpressible("PyTorch does not normalise planes of one pixel")
    if gamma is None and beta is None:
        return call("F.instance_norm", x, eps=(eps, 1e-5))
    kind = f"nn.InstanceNorm{x.ndim - 2}d"
    return norm_layer(draft, x, call(kind, x.shape[1], "affine=True", eps=(eps, 1e-5)), gamma, beta)


@writes(ops.group_norm, keeps_arrays=True)
def group_norm(
    draft: Draft, x: Tensor, gamma: Any, beta: Any, *, num_groups: int, eps: float
) -> str:
    affine = gamma is not None, True
    constructor = call("nn.GroupNorm", num_groups, x.shape[1], eps=(eps, 1e-5), affine=affine)
    return norm_layer(draft, x, constructor, gamma, beta)


def last_axes(x: Tensor, axis: Any) -> Shape:
    axes = sorted(distinct_axes(axis, x.ndim))
    if axes[-1] != x.ndim - 1:
        raise Inexpressible("PyTorch normalises only the last axes")
    return x.shape[axes[0] :]


@writes(ops.layer_norm, keeps_arrays=True)
def layer_norm(draft: Draft, x: Tensor, gamma: Any, beta: Any, *, axis: Any, eps: float) -> str:
    affine = gamma is not None, True
    constructor = call(
        "nn.LayerNorm", last_axes(x, axis), eps=(eps, 1e-5), elementwise_affine=affine
    )
    return norm_layer(draft, x, constructor, gamma, beta)


@writes(ops.rms_norm, keeps_arrays=True)
def rms_norm(draft: Draft, x: Tensor, gamma: Any, *, axis: Any, eps: float) -> str:
    affine = gamma is not None, True
    constructor = call("nn.RMSNorm", last_axes(x, axis), eps=(eps, None), elementwise_affine=affine)
    return call(draft.layer("norm", constructor, weight=gamma), x)


@writes(ops.prelu, keeps_arrays=True)
def prelu(draft: Draft, x: Tensor, weight: Array) -> str:
    layer = draft.layer("prelu", f"nn.PReLU({math.prod(weight.shape)})", weight=weight.reshape(-1))
    return f"{layer}({x}[None])[0]" if x.ndim == 1 and weight.size > 1 else call(layer, x)


@writes(ops.dropout)
def dropout(draft: Draft, x: Tensor, *, p: float, training: bool) -> str:
    if training:
        raise Inexpressible("it is random in evaluate mode")
    of_planes = isinstance(draft.origin.module, nn.SpatialDropout | nn.VolumetricDropout)
    kind = f"F.dropout{x.ndim - 2}d" if of_planes else "F.dropout"
    return call(kind, x, p, "self.training")


@writes(ops.take, keeps_arrays=True)
def take(draft: Draft, x: Any, indices: Any, *, axis: int, mode: str) -> str:
    axis %= x.ndim
    if isinstance(indices, np.ndarray):
        indices = ops.take(np.arange(x.shape[axis]), indices, mode=mode)
        if np.array_equal(indices, np.arange(x.shape[axis])[::-1]):
            return f"{draft.tensor(x)}.flip({axis})"
        chosen = str(draft.tensor(np.asarray(indices)))
    else:
        chosen = f"{indices}{'.long()' * (indices.dtype != np.int64)}"
        if mode == "clip":
            chosen += f".clamp(0, {draft.length(x.shape[axis] - 1)})"
        elif mode == "wrap":
            chosen += f" % {draft.length(x.shape[axis])}"
        is_table = isinstance(x, np.ndarray) and (x.ndim, axis, x.dtype.kind) == (2, 0, "f")
        if is_table and mode != "signed":
            return call(draft.layer("embedding", call("nn.Embedding", *x.shape), weight=x), chosen)
    return f"{draft.tensor(x)}[{':, ' * axis}{chosen}]"


@writes(recurrence, keeps_arrays=True)
def recurrent_layer(
    draft: Draft, x: Tensor, from_input: Any, from_hidden: Any, bias: Any, hidden: Any, cell: Any
) -> str:
    if any(isinstance(each, Tensor) for each in (from_input, from_hidden, bias)):
        raise Inexpressible("its weights depend on the input")
    units = len(from_hidden)
    kind = "LSTM" if len(bias) > units else "RNN"

    def stored(weight: Array) -> Array:
        """PyTorch has the gates first, in the order i, f, g, o."""
        gates = weight.T.reshape(-1, units, *weight.shape[:-1])
        return gates[[0, 1, 3, 2] if kind == "LSTM" else [0]].reshape(weight.T.shape)

    layer = draft.layer(
        kind.lower(),
        call(f"nn.{kind}", len(from_input), units, "batch_first=True"),
        weight_ih_l0=stored(from_input),
        weight_hh_l0=stored(from_hidden),
        bias_ih_l0=stored(bias),
        bias_hh_l0=np.zeros_like(bias),
    )
    if hidden is None and cell is None:
        return f"{layer}({x})[0]"
    zeros = f"{x}.new_zeros(1, len({x}), {units})"
    h, c = (zeros if each is None else f"{draft.tensor(each)}[None]" for each in (hidden, cell))
    return f"{layer}({x}, {f'({h}, {c})' if kind == 'LSTM' else h})[0]"
