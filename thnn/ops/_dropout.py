"""Dropout."""

from typing import Any

import thnn
from thnn import backend
from thnn._memory import empty_like
from thnn._typing import Array, Shape
from thnn.ops._op import Result, op
from thnn.ops._routine import floating
from thnn.ops._settings import require

__all__ = ["dropout"]


def dropout_shape(x: Shape, *, p: float, **_: Any) -> Shape:
    require(0 <= p < 1, "p", p, "at least 0 and less than 1")
    return x


@op(shape=dropout_shape)
def dropout(x: Array, *, p: float = 0.5, training: bool = False) -> Result:
    """In training, zero each element with probability `p` and divide the rest by `1 - p`.

    Each call draws a mask from `thnn.default_generator`, and its gradient uses the same mask.
    Outside training, or with a `p` of 0, the result is a view of `x` and nothing is drawn.
    """
    x = floating(x)
    if not training or p == 0:
        return x.view(), lambda dy: dy
    kept = empty_like(x)
    thnn.default_generator._fill_bernoulli(kept, 1 - p)

    def drop(values: Array) -> Array:
        result = empty_like(kept)
        # This selects where a product with the mask would turn a dropped infinity into NaN.
        backend.Threshold_updateGradInput(kept, values, result, 0.0, 0.0, False)
        result *= 1 / (1 - float(p))
        return result

    return drop(x), drop
