"""Linear maps, embeddings, products, distances and reductions."""

import math
from typing import Any

import numpy as np

from thnn import backend, nn, ops
from thnn.nn._component import default
from thnn.nn._lowering._rules import lowers
from thnn.nn._lowering._traced import Traced, batch
from thnn.nn._prototype import Distances, directions


@lowers(nn.Linear, nn.LinearWeightNorm)
def linear(m: nn.Linear, x: Traced) -> Any:
    return ops.fully_connected(batch(x, 2), m.weight, m.bias)


@lowers(nn.PartialLinear)
def partial_linear(m: nn.PartialLinear, x: Traced) -> Any:
    rows, weight = m._chosen()
    return ops.fully_connected(batch(x, 2), weight, None if m.bias is None else m.bias[0, rows])


@lowers(nn.Bilinear)
def bilinear(m: nn.Bilinear, pair: list[Traced]) -> Any:
    outer = ops.expand_dims(pair[0], axis=2) * ops.expand_dims(pair[1], axis=1)
    return ops.fully_connected(outer, m.weight.reshape(len(m.weight), -1), m.bias)


@lowers(nn.LookupTable)
def lookup(m: nn.LookupTable, x: Traced) -> Any:
    if m.maxNorm is not None:  # each row would be shrunk before its first use
        rows = np.arange(len(m.weight))
        backend.LookupTable_renorm(rows, m.weight, m.maxNorm, default(m.normType, 2))
    return ops.take(m.weight, x, mode="raise")


@lowers(nn.OneHot)
def one_hot(m: nn.OneHot, x: Traced) -> Any:
    numbers = np.arange(m.outputSize)
    checked = ops.take(numbers, x, mode="raise")
    return ops.equal(ops.expand_dims(checked, axis=x.ndim), numbers)


@lowers(nn.MM)
def matrix_product(m: nn.MM, pair: Any) -> Any:
    return ops.matmul(*m._factors(pair))


@lowers(nn.MV)
def matrix_times_vector(m: nn.MV, pair: list[Traced]) -> Any:
    matrix, vector = pair
    return (matrix.swapaxes(-1, -2) if m.trans else matrix) @ vector.reshape(*vector.shape, 1)


def inner(a: Traced, b: Traced) -> Any:
    return ops.sum(a * b, axis=-1, keepdims=True)


def norm(x: Traced, p: float, axis: int = -1, eps: float = 0) -> Any:
    """Return the `p`-norms along an axis, which is kept. `eps` is added under the root."""
    if p == math.inf:
        total = ops.max(ops.abs(x), axis=axis, keepdims=True)
    else:
        powers = ops.square(x) if p == 2 else ops.power(ops.abs(x), exponent=p)
        total = ops.sum(powers, axis=axis, keepdims=True)
    if eps:
        total += float(eps)
    if p in (1, math.inf):
        return total
    return ops.sqrt(total) if p == 2 else ops.power(total, exponent=1 / p)


@lowers(nn.DotProduct)
def dot_product(m: nn.DotProduct, pair: list[Traced]) -> Any:
    return inner(*pair)


@lowers(nn.CosineDistance)
def cosine_distance(m: nn.CosineDistance, pair: list[Traced]) -> Any:
    return inner(*(x / norm(x, 2, eps=1e-12) for x in pair))


@lowers(nn.PairwiseDistance)
def pairwise_distance(m: nn.PairwiseDistance, pair: list[Traced]) -> Any:
    return norm(pair[0] - pair[1], m.norm)


@lowers(nn.Normalize)
def normalize(m: nn.Normalize, x: Traced) -> Any:
    return x / norm(x, m.p, eps=m.eps)


@lowers(nn.Cosine)
def cosine(m: nn.Cosine, x: Traced) -> Any:
    rows = batch(x, 2)
    return ops.fully_connected(rows / (norm(rows, 2) + 1e-12), directions(m.weight)[0])


@lowers(nn.Euclidean, nn.WeightedEuclidean)
def euclidean(m: Distances, x: Traced) -> Any:
    gaps = x.reshape(*x.shape, 1) - m.weight
    return norm(gaps if m.diagCov is None else gaps * m.diagCov, 2, axis=-2)


@lowers(nn.Kmeans)
def nearest_centre(m: nn.Kmeans, x: Traced) -> Any:
    squares = ops.sum(ops.square(x.reshape(*x.shape, 1) - m.weight.T), axis=1)
    return ops.argmax(-squares, axis=1)


@lowers(nn.Sum, nn.Mean)
def total(m: nn.Sum, x: Traced) -> Any:
    return (ops.mean if m.sizeAverage else ops.sum)(x, axis=m._axis(x.array))


@lowers(nn.Min, nn.Max)
def extreme(m: nn.Min | nn.Max, x: Traced) -> Any:
    return (ops.max if isinstance(m, nn.Max) else ops.min)(x, axis=m._axis(x.array))
