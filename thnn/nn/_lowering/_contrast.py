"""The subtractive, divisive and contrastive normalisations."""

from typing import Any

from thnn import nn, ops
from thnn.nn._contrast import Smoothing
from thnn.nn._lowering._rules import lowers
from thnn.nn._lowering._traced import Traced, arrays
from thnn.nn._lowering._walk import Scope


def smoothed(m: Smoothing, x: Traced, scope: Scope) -> Any:
    sums = scope.part(m._filters(), "meanestimator", x)
    return ops.sum(sums, axis=x.ndim - 3).reshape(*x.shape[:-3], 1, *x.shape[-2:])


@lowers(nn.SpatialSubtractiveNormalization, composite=True)
def subtractive(m: nn.SpatialSubtractiveNormalization, x: Traced, scope: Scope) -> Any:
    output = m.updateOutput(arrays(x))
    return (x - smoothed(m, x, scope) / m.coef).settled(output)


@lowers(nn.SpatialDivisiveNormalization, composite=True)
def divisive(m: nn.SpatialDivisiveNormalization, x: Traced, scope: Scope) -> Any:
    output = m.updateOutput(arrays(x))
    deviations = ops.sqrt(smoothed(m, ops.square(x), scope)) / m.coef
    return (x / scope.part(m.thresholder, "thresholder", deviations)).settled(output)


@lowers(nn.SpatialContrastiveNormalization, composite=True)
def contrastive(m: nn.SpatialContrastiveNormalization, x: Traced, scope: Scope) -> Any:
    return scope.part(m.normalizer, "normalizer", x)
