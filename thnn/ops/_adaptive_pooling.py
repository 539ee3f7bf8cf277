"""Pooling to a given size. Sequences and images are volumes with axes of length 1."""

from thnn import backend
from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.ops._copying import real
from thnn.ops._op import composite, gradient_of, inner
from thnn.ops._resampling import resized_shape
from thnn.ops._routine import fill, linear_map
from thnn.ops._rules import INDEX, Integers, Values
from thnn.ops._settings import require_choice
from thnn.ops._unpooling import from_maxima
from thnn.ops._views import in_shape

__all__ = ["adaptive_pooling"]

adaptive_means = linear_map(
    "VolumetricAdaptiveAveragePooling",
    lambda x, dy, dx, *_: backend.VolumetricAdaptiveAveragePooling_updateGradInput(x, dy, dx),
)


@inner(lambda x, *, shape, settings: [shape, shape], native=True, indexed=True)
def adaptive_maxima(x: Array, *, shape: Shape, settings: Shape) -> tuple[Array, Array]:
    places, routine = empty(shape, INDEX), backend.VolumetricAdaptiveMaxPooling_updateOutput
    return fill(shape, x, routine, places, *settings), places


gradient_of(adaptive_maxima)(from_maxima)


def as_volumes(shape: Shape) -> Shape:
    return (*shape[:2], *(1, 1, *shape[2:])[-3:])


def adaptive_pooling_shape(x: Shape, *, size: Integers, pool_type: str) -> Shape:
    require_choice("pool_type", pool_type, ("max", "avg"))
    return resized_shape(x, size=size)


@composite(shape=adaptive_pooling_shape)
def adaptive_pooling(x: Values, *, size: Integers, pool_type: str = "max") -> Values:
    """Pool `(N, C, *sizes)` to `(N, C, *size)`, over 1 to 3 axes. `pool_type` is "max" or "avg".

    On an axis of length `n`, window `i` of `m` runs from `floor(i * n / m)` up to
    `ceil((i + 1) * n / m)`.
    """
    shape = resized_shape(x.shape, size=size)
    x, pooled = in_shape(real(x), as_volumes(x.shape)), as_volumes(shape)
    T, H, W = pooled[2:]
    if pool_type == "max":
        return in_shape(adaptive_maxima(x, shape=pooled, settings=(T, W, H))[0], shape)
    return in_shape(adaptive_means(x, shape=pooled, settings=(T, W, H)), shape)
