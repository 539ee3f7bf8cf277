"""What selects elements, or adds some at the edges."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.onnx._import._elementwise import where
from thnn.onnx._import._registry import Values, by_numpy, is_float, listed, number, reads
from thnn.ops._inner import along, one_axis


@reads("Gather")
def gather(x: Values, indices: Values, *, axis: int = 0) -> Values:
    if isinstance(indices, np.ndarray) and not indices.ndim:
        return ops.index(x, key=along(one_axis(axis, x.ndim), indices.item()))  # a view
    return ops.take(x, indices, axis=axis, mode="signed")


Key = Callable[[Array], tuple[Array, ...]]


def of_elements(axis: int) -> Key:
    """The elements have the indices on one axis, and their own positions on the others."""

    def key(indices: Array) -> tuple[Array, ...]:
        own: list[Array] = list(np.indices(indices.shape, sparse=True))
        own[one_axis(axis, indices.ndim)] = indices
        return tuple(own)

    return key


def of_slices(indices: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(indices, -1, 0))


def gathered(key: Key, x: Values, indices: Values) -> Values:
    return by_numpy(x, indices, function=lambda x, indices: x[key(indices)])


def scattered(key: Key, x: Values, indices: Values, updates: Values) -> Values:
    def updated(x: Array, indices: Array, updates: Array) -> Array:
        (y := x.copy())[key(indices)] = updates
        return y

    return by_numpy(x, indices, updates, function=updated)


reads("GatherElements")(lambda *arrays, axis=0: gathered(of_elements(axis), *arrays))
reads("GatherND", batch_dims=(0,))(functools.partial(gathered, of_slices))
reads("ScatterElements", reduction=("none",))(
    lambda *arrays, axis=0: scattered(of_elements(axis), *arrays)
)
reads("ScatterND", reduction=("none",))(functools.partial(scattered, of_slices))


@reads("Slice", "starts ends axes steps")
def sliced(x: Values, starts: Array, ends: Array, axes: Any = None, steps: Any = None) -> Values:
    key, count = [slice(None)] * x.ndim, len(starts)
    columns = (
        listed(axes) or range(count),
        listed(starts),
        listed(ends),
        listed(steps) or [1] * count,
    )
    for axis, *bounds in zip(*columns, strict=True):
        key[one_axis(axis, x.ndim)] = slice(*bounds)
    return ops.index(x, key=tuple(key))


@reads("Trilu", "k")
def triangle(x: Values, k: Any = None, *, upper: int = 1) -> Values:
    (rows, columns), diagonal = x.shape[-2:], 0 if k is None else number(k)
    offsets = np.arange(columns) - np.arange(rows)[:, None]
    return where(offsets >= diagonal if upper else offsets <= diagonal, x, np.zeros((), x.dtype))


@reads("Pad", "pads constant_value axes", mode=("constant", "reflect", "edge", "wrap"))
def pad(
    x: Values, pads: Array, constant_value: Any = None, axes: Any = None, *, mode: Any = "constant"
) -> Values:
    widths = np.zeros((x.ndim, 2), int)
    widths[listed(axes) or slice(None)] = pads.reshape(2, -1).T
    if not widths.any():
        return x
    if mode == "constant":
        shape, value = tuple(listed(x.shape + widths.sum(1))), [*listed(constant_value), 0][0]
        if min(shape) < 0:
            raise ValueError(f"pads is {listed(pads)}, which crops more than all of {x.shape}")
        if 0 in shape:
            return np.empty(shape, x.dtype)
        return ops.pad(x, widths=widths.tolist(), value=value)
    if widths.min() < 0:
        x = ops.index(
            x, key=tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in widths.tolist())
        )
        widths = widths.clip(0)
    if is_float(x) and ((widths.max(1) < x.shape) | ~widths.any(1)).all():
        return ops.pad(x, widths=widths.tolist(), mode=mode)
    return by_numpy(x, function=functools.partial(np.pad, pad_width=widths, mode=mode))
