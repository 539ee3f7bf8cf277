"""Linear maps, embeddings, products, distances and reductions."""

import math
from typing import Any

import numpy as np

from thnn import backend, ops
from thnn.graph._inner import Traced, batch
from thnn.nn import _containers, _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._core._component import default
from thnn.nn._layers._prototype import Distances, directions
from thnn.ops._inner import norm as finite_norm


@lowers(_layers.Linear, _containers.LinearWeightNorm)
def linear(m: _layers.Linear, x: Traced) -> Any:
    return ops.fully_connected(batch(x, 2), m.weight, m.bias)


@lowers(_containers.PartialLinear)
def partial_linear(m: _containers.PartialLinear, x: Traced) -> Any:
    rows, weight = m._chosen()
    return ops.fully_connected(batch(x, 2), weight, None if m.bias is None else m.bias[0, rows])


@lowers(_layers.Bilinear)
def bilinear(m: _layers.Bilinear, pair: list[Traced]) -> Any:
    outer = ops.expand_dims(pair[0], axis=2) * ops.expand_dims(pair[1], axis=1)
    return ops.fully_connected(outer, m.weight.reshape(len(m.weight), -1), m.bias)


@lowers(_layers.LookupTable)
def lookup(m: _layers.LookupTable, x: Traced) -> Any:
    if m.maxNorm is not None:  # each row would be shrunk before its first use
        rows = np.arange(len(m.weight))
        backend.LookupTable_renorm(rows, m.weight, m.maxNorm, default(m.normType, 2))
    return ops.take(m.weight, x, mode="raise")


@lowers(_layers.OneHot)
def one_hot(m: _layers.OneHot, x: Traced) -> Any:
    numbers = np.arange(m.outputSize)
    checked = ops.take(numbers, x, mode="raise")
    return ops.equal(ops.expand_dims(checked, axis=x.ndim), numbers)


@lowers(_layers.MM)
def matrix_product(m: _layers.MM, pair: Any) -> Any:
    return ops.matmul(*m._factors(pair))


@lowers(_layers.MV)
def matrix_times_vector(m: _layers.MV, pair: list[Traced]) -> Any:
    matrix, vector = pair
    return (matrix.swapaxes(-1, -2) if m.trans else matrix) @ vector.reshape(*vector.shape, 1)


def inner(a: Traced, b: Traced) -> Any:
    return ops.sum(a * b, axis=-1, keepdims=True)


def norm(x: Traced, p: float, axis: int = -1, eps: float = 0) -> Any:
    """Return the `p`-norms along an axis, which is kept. `eps` is added under the root."""
    if p < math.inf:
        return finite_norm(x, p=p, axis=axis, eps=eps)
    largest = ops.max(ops.abs(x), axis=axis, keepdims=True)
    return largest + float(eps) if eps else largest


@lowers(_layers.DotProduct)
def dot_product(m: _layers.DotProduct, pair: list[Traced]) -> Any:
    return inner(*pair)


@lowers(_layers.CosineDistance)
def cosine_distance(m: _layers.CosineDistance, pair: list[Traced]) -> Any:
    return inner(*(x / norm(x, 2, eps=1e-12) for x in pair))


@lowers(_layers.PairwiseDistance)
def pairwise_distance(m: _layers.PairwiseDistance, pair: list[Traced]) -> Any:
    return norm(pair[0] - pair[1], m.norm)


@lowers(_layers.Normalize)
def normalize(m: _layers.Normalize, x: Traced) -> Any:
    return x / norm(x, m.p, eps=m.eps)


@lowers(_layers.Cosine)
def cosine(m: _layers.Cosine, x: Traced) -> Any:
    rows = batch(x, 2)
    return ops.fully_connected(rows / (norm(rows, 2) + 1e-12), directions(m.weight)[0])


@lowers(_layers.Euclidean, _layers.WeightedEuclidean)
def euclidean(m: Distances, x: Traced) -> Any:
    gaps = x.reshape(*x.shape, 1) - m.weight
    return norm(gaps if m.diagCov is None else gaps * m.diagCov, 2, axis=-2)


@lowers(_layers.Kmeans)
def nearest_centre(m: _layers.Kmeans, x: Traced) -> Any:
    squares = ops.sum(ops.square(x.reshape(*x.shape, 1) - m.weight.T), axis=1)
    return ops.argmax(-squares, axis=1)


@lowers(_layers.Sum, _layers.Mean)
def total(m: _layers.Sum, x: Traced) -> Any:
    return (ops.mean if m.sizeAverage else ops.sum)(x, axis=m._axis(x.array))


@lowers(_layers.Min, _layers.Max)
def extreme(m: _layers.Min | _layers.Max, x: Traced) -> Any:
    return (ops.max if isinstance(m, _layers.Max) else ops.min)(x, axis=m._axis(x.array))
