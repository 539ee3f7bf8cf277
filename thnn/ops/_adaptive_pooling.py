"""Pooling to a given size. Sequences and images are volumes with axes of length 1."""

import numpy as np

from thnn import backend
from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.ops._activation import Routine
from thnn.ops._op import Result, op
from thnn.ops._resampling import resized_shape
from thnn.ops._routine import fill, floating, gradient, outline
from thnn.ops._rules import Integers
from thnn.ops._settings import require_choice

__all__ = ["adaptive_pooling"]

ROUTINES: dict[str, tuple[Routine, Routine]] = {
    "max": (
        backend.VolumetricAdaptiveMaxPooling_updateOutput,
        backend.VolumetricAdaptiveMaxPooling_updateGradInput,
    ),
    "avg": (
        backend.VolumetricAdaptiveAveragePooling_updateOutput,
        backend.VolumetricAdaptiveAveragePooling_updateGradInput,
    ),
}


def as_volumes(shape: Shape) -> Shape:
    return (*shape[:2], *(1, 1, *shape[2:])[-3:])


def adaptive_pooling_shape(x: Shape, *, size: Integers, pool_type: str) -> Shape:
    require_choice("pool_type", pool_type, ROUTINES)
    return resized_shape(x, size=size)


@op(shape=adaptive_pooling_shape)
def adaptive_pooling(x: Array, *, size: Integers, pool_type: str = "max") -> Result:
    """Pool `(N, C, *sizes)` to `(N, C, *size)`, over 1 to 3 axes. `pool_type` is "max" or "avg".

    On an axis of length `n`, window `i` of `m` runs from `floor(i * n / m)` up to
    `ceil((i + 1) * n / m)`.
    """
    source, shape = x.shape, resized_shape(x.shape, size=size)
    x, pooled = floating(x).reshape(as_volumes(source)), as_volumes(shape)
    (forward, backward), blank, (T, H, W) = ROUTINES[pool_type], outline(x), pooled[2:]
    indices = [empty(pooled, np.dtype(np.int64))] if pool_type == "max" else []
    y = fill(pooled, x, forward, *indices, T, W, H).reshape(shape)
    return y, lambda dy: gradient(backward, blank, dy.reshape(pooled), *indices).reshape(source)
