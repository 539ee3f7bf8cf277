"""The subtractive, divisive and contrastive normalisations."""

from typing import Any

from thnn import ops
from thnn.graph._inner import Traced, arrays
from thnn.nn import _containers
from thnn.nn._compile._registry import lowers
from thnn.nn._compile._walk import Scope
from thnn.nn._containers._contrast import Smoothing


def smoothed(m: Smoothing, x: Traced, scope: Scope) -> Any:
    sums = scope.part(m._filters(), "meanestimator", x)
    return ops.sum(sums, axis=x.ndim - 3).reshape(*x.shape[:-3], 1, *x.shape[-2:])


@lowers(_containers.SpatialSubtractiveNormalization, composite=True)
def subtractive(m: _containers.SpatialSubtractiveNormalization, x: Traced, scope: Scope) -> Any:
    output = m.updateOutput(arrays(x))
    return (x - smoothed(m, x, scope) / m.coef).settled(output)


@lowers(_containers.SpatialDivisiveNormalization, composite=True)
def divisive(m: _containers.SpatialDivisiveNormalization, x: Traced, scope: Scope) -> Any:
    output = m.updateOutput(arrays(x))
    deviations = ops.sqrt(smoothed(m, ops.square(x), scope)) / m.coef
    return (x / scope.part(m.thresholder, "thresholder", deviations)).settled(output)


@lowers(_containers.SpatialContrastiveNormalization, composite=True)
def contrastive(m: _containers.SpatialContrastiveNormalization, x: Traced, scope: Scope) -> Any:
    return scope.part(m.normalizer, "normalizer", x)
