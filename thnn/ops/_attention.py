"""Scaled dot-product attention."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thnn._memory import empty
from thnn._typing import Array, DType, Shape
from thnn.backend._inner import private_Attention_updateOutput
from thnn.ops._arithmetic import add, multiply
from thnn.ops._copying import block_grad, cast, real
from thnn.ops._indexing import where
from thnn.ops._linear import flipped, matmul
from thnn.ops._logic import not_equal
from thnn.ops._op import Backward, composite, gradient_of, inner
from thnn.ops._reduction import max
from thnn.ops._rules import Values, broadcast_shape
from thnn.ops._shape import concatenate
from thnn.ops._softmax import soft_max, soft_max_gradient
from thnn.ops._views import in_shape, part, unbroadcast

__all__ = ["attention"]

QUERIES_AT_ONCE = 128  # whose scores the backward pass holds


def attention_shape(query: Shape, key: Shape, value: Shape, mask: Shape | None, **_: Any) -> Shape:
    matrices = min(map(len, (query, key, value))) >= 2
    if not matrices or query[-1] != key[-1] or key[-2] != value[-2]:
        raise ValueError(
            f"query, key and value have the shapes {query}, {key} and {value}, expected "
            "(..., L, D), (..., S, D) and (..., S, E)"
        )
    batch = broadcast_shape(broadcast_shape(query[:-2], key[:-2]), value[:-2])
    scores = (*batch, query[-2], key[-2])
    lengths = zip(reversed(mask or ()), reversed(scores), strict=False)
    if len(mask or ()) > len(scores) or any(own not in (1, full) for own, full in lengths):
        raise ValueError(f"mask has shape {mask}, expected one that broadcasts to {scores}")
    return (*batch, query[-2], value[-1])


@inner(attention_shape, native=True)
def attended(
    query: Array, key: Array, value: Array, mask: Any, *, scale: float, causal: bool
) -> Array:
    *batch, L, E = attention_shape(query.shape, key.shape, value.shape, None)
    if batch and query.ndim > 2 and query.strides[-3] < query.strides[-2]:
        # The heads of a position lie together, and will be joined again without a copy.
        y = empty((*batch[:-1], L, batch[-1], E), query.dtype).swapaxes(-3, -2)
    else:
        y = empty((*batch, L, E), query.dtype)
    query, key, value = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (query, key, value))
    mask = None if mask is None else np.broadcast_to(mask, (*batch, L, key.shape[-2]))
    private_Attention_updateOutput(query, y, key, value, mask, scale, causal)
    return y


def future(queries: int, keys: int, dtype: DType) -> Array:
    """Return the additive mask of causal attention, as a view of one vector."""
    diagonals = np.where(np.arange(1 - queries, keys) > 0, -np.inf, 0).astype(dtype)
    return sliding_window_view(diagonals, keys)[::-1]


@gradient_of(attended)
def _(
    y: Values,
    query: Values,
    key: Values,
    value: Values,
    mask: Values,
    *,
    scale: float,
    causal: bool,
) -> Backward | None:
    L, S = query.shape[-2], key.shape[-2]
    if not y.size or not S:
        return None

    def blocks(dy: Values) -> Iterator[tuple[Values, ...]]:
        """Yield some queries, the gradient of their results, their weights, and that of scores."""
        for first in range(0, L, QUERIES_AT_ONCE):
            rows = np.s_[..., first : first + QUERIES_AT_ONCE, :]
            q, g = multiply(part(query, key=rows), scale), part(dy, key=rows)
            bias = future(L, S, q.dtype)[rows] if causal else None
            if mask is not None:
                own = part(mask, key=rows) if mask.shape[-2] > 1 else mask
                bias = own if bias is None else add(own, bias)
                sees = not_equal(max(block_grad(bias), axis=-1, keepdims=True), -math.inf)
                bias, g = where(sees, bias, 0), multiply(g, sees)
            scores = matmul(q, flipped(key))
            weights = soft_max(scores if bias is None else add(scores, bias), axis=-1, log=False)
            to_weights = unbroadcast(matmul(g, flipped(value)), weights.shape)
            yield q, g, weights, soft_max_gradient(to_weights, weights, axis=-1, log=False)

    def to_mask(dy: Values) -> Values:
        def summed(each: Values) -> Values:
            return unbroadcast(each, (*mask.shape[:-2], each.shape[-2], mask.shape[-1]))

        return unbroadcast(concatenate(*(summed(b[-1]) for b in blocks(dy)), dim=-2), mask.shape)

    def backward(dy: Values) -> tuple[Values, ...]:
        to_queries, totals = [], None
        for q, g, weights, to_scores in blocks(dy):
            to_queries.append(matmul(to_scores, key))
            terms = matmul(flipped(to_scores), q), matmul(flipped(weights), g)
            totals = terms if totals is None else tuple(map(add, totals, terms))
        gradients = multiply(concatenate(*to_queries, dim=-2), scale), *(totals or ())
        shapes = query.shape, key.shape, value.shape
        return *map(unbroadcast, gradients, shapes), functools.partial(to_mask, dy)

    return backward


@composite(shape=attention_shape)
def attention(
    query: Values,
    key: Values,
    value: Values,
    mask: Values = None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Values:
    """`softmax(scale * query @ key.T + mask) @ value`, on the last two axes. The others broadcast.

    The shapes are `(..., L, D)`, `(..., S, D)` and `(..., S, E)`, and `scale` defaults to
    `1 / sqrt(D)`. `mask` broadcasts to `(..., L, S)`. One of floats is added to the scores, and one
    of booleans or integers hides the keys where it is 0. With `causal`, query `i` sees only the
    keys up to `i`. A query that sees none gives zeros. Neither pass holds all the scores at once.
    """
    query = real(query)
    if mask is not None:
        if not hasattr(mask, "dtype"):
            mask = np.asarray(mask)
        if mask.dtype.kind != "f":
            mask = where(mask, *np.array([0, -np.inf], query.dtype))
        mask = in_shape(mask, (1,) * (2 - mask.ndim) + mask.shape)
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else float(scale)
    others = (cast(x, query.dtype) for x in (key, value, mask))
    return attended(query, *others, scale=scale, causal=bool(causal))
