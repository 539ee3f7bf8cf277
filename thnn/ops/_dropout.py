"""Dropout."""

from typing import Any

import thnn
from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.ops._activation import where_positive
from thnn.ops._arithmetic import multiply
from thnn.ops._copying import real
from thnn.ops._op import composite, inner
from thnn.ops._rules import Values
from thnn.ops._settings import require
from thnn.ops._views import reshaped

__all__ = ["dropout"]


@inner(effect=True)
def bernoulli(like: Array, *, shape: Shape, p: float) -> Array:
    """Ones with the probability `p` and otherwise zeros, drawn in C order."""
    draws = empty(shape, like.dtype)
    thnn.default_generator._fill_bernoulli(draws, p)
    return draws


def dropout_shape(x: Shape, *, p: float, **_: Any) -> Shape:
    require(0 <= p < 1, "p", p, "at least 0 and less than 1")
    return x


@composite(shape=dropout_shape)
def dropout(x: Values, *, p: float = 0.5, training: bool = False) -> Values:
    """In training, zero each element with probability `p` and divide the rest by `1 - p`.

    Each call draws a mask from `thnn.default_generator`, and its gradient uses the same mask.
    Outside training, or with a `p` of 0, the result is a view of `x` and nothing is drawn.
    """
    x = real(x)
    if not training or p == 0:
        return reshaped(x, shape=x.shape)
    # This selects where a product with the mask would turn a dropped infinity into NaN.
    return multiply(where_positive(x, bernoulli(x, shape=x.shape, p=1 - p)), 1 / (1 - float(p)))
