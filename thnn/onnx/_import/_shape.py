"""Constants, shapes, and what only rearranges elements."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.onnx._import._registry import Values, listed, number, reads
from thnn.ops._inner import broadcast, in_shape, one_axis, places_of, replace_axis


@reads("Constant")
def constant(
    *,
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Any:
    forms = (
        (value, None),
        (value_float, "f4"),
        (value_floats, "f4"),
        (value_int, "i8"),
        (value_ints, "i8"),
    )
    (only,) = (np.asarray(each, dtype) for each, dtype in forms if each is not None)
    return only


@reads("ConstantOfShape", "shape")
def constant_of_shape(shape: Array, *, value: Any = None) -> Array:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), listed(shape))


@reads("Range", "start limit delta")
def arange(start: Array, limit: Array, delta: Array) -> Any:
    count = math.ceil((number(limit) - number(start)) / number(delta))
    return (number(start) + number(delta) * np.arange(max(count, 0))).astype(start.dtype)


reads("Shape")(lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64))
reads("Size")(lambda x: np.array(x.size, np.int64))
reads("Transpose")(lambda x, perm=None: ops.transpose(x, axes=perm))
reads("Concat")(lambda *arrays, axis: ops.concatenate(*arrays, dim=axis))
reads("Squeeze", "axes")(lambda x, axes=None: ops.squeeze(x, axis=listed(axes) or None))
reads("Unsqueeze", "axes")(lambda x, axes: ops.expand_dims(x, axis=listed(axes)))


@reads("Reshape", "shape")
def reshape(x: Values, shape: Array, *, allowzero: int = 0) -> Values:
    lengths = [n if n or allowzero else x.shape[axis] for axis, n in enumerate(listed(shape))]
    return in_shape(x, np.empty(x.shape, np.dtype([])).reshape(lengths).shape)


@reads("Flatten")
def flatten(x: Values, *, axis: int = 1) -> Values:
    return in_shape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@reads("Expand", "shape")
def expand(x: Values, shape: Array) -> Values:
    return broadcast(x, np.broadcast_shapes(x.shape, listed(shape)))


@reads("Tile", "repeats")
def tile(x: Values, repeats: Array) -> Values:
    for axis, (length, count) in enumerate(zip(x.shape, listed(repeats), strict=True)):
        if count != 1:
            copies = broadcast(
                ops.expand_dims(x, axis=axis), replace_axis(x.shape, axis, count, length)
            )
            x = in_shape(copies, replace_axis(x.shape, axis, count * length))
    return x


@reads("Split", "split")
def split(
    x: Values, split: Any = None, *, axis: int = 0, num_outputs: int = 0, written: int
) -> tuple[Values, ...]:
    axis = one_axis(axis, x.ndim)
    total, each = x.shape[axis], -(-x.shape[axis] // written)
    lengths = listed(split) or [min(each, max(total - i * each, 0)) for i in range(written)]
    if sum(lengths) != total or min(lengths) < 0 or num_outputs not in (0, written):
        raise ValueError(f"cannot split an axis of length {total} into {num_outputs or lengths}")
    return tuple(ops.index(x, key=key) for key in places_of(lengths, axis))


@reads("DepthToSpace", mode=("DCR", "CRD"))
def depth_to_space(x: Values, *, blocksize: int, mode: str = "DCR") -> Values:
    (N, C, H, W), b = x.shape, blocksize
    if mode == "DCR":
        y = ops.transpose(in_shape(x, (N, b, b, C // b**2, H, W)), axes=(0, 3, 4, 1, 5, 2))
    else:
        y = ops.transpose(in_shape(x, (N, C // b**2, b, b, H, W)), axes=(0, 1, 4, 2, 5, 3))
    return in_shape(y, (N, C // b**2, H * b, W * b))


@reads("SpaceToDepth", mode=("DCR", "CRD"))
def space_to_depth(x: Values, *, blocksize: int, mode: str = "DCR") -> Values:
    (N, C, H, W), b = x.shape, blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    y = ops.transpose(in_shape(x, (N, C, H // b, b, W // b, b)), axes=order)
    return in_shape(y, (N, C * b**2, H // b, W // b))
