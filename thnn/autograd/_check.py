"""A check of gradients against finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thnn.autograd._gradient import vjp
from thnn.autograd._tree import arrays_in, map_tree

DIRECTIONS = 3


def widen(leaf: Any) -> Any:
    array = np.asarray(leaf)
    return array.astype(np.float64) if array.dtype.kind == "f" or type(leaf) is int else array


def gradcheck(
    f: Callable[..., Any], *args: Any, eps: float = 1e-6, tolerance: float = 1e-5
) -> bool:
    """Compare `f`'s gradients with central differences, and return True or raise AssertionError.

    It works on float64 copies of the arguments, and moves each array in turn by `eps` along a few
    fixed random directions. `tolerance` is relative to the size of the terms that are compared.
    """
    random = np.random.default_rng(0)
    point = map_tree(widen, args)
    if not any(array.dtype.kind == "f" for array in arrays_in(point)):
        raise ValueError("gradcheck: no argument is floating, so there is nothing to check")
    output, pullback = vjp(f, *point)
    weights = map_tree(lambda y: random.standard_normal(np.shape(y)), output)

    def projected(array: Any, step: Any) -> Any:
        moved = f(*map_tree(lambda x: x + step if x is array else x, point))
        pairs = zip(arrays_in(moved), arrays_in(weights), strict=True)
        return np.concatenate([np.ravel(np.asarray(y) * weight) for y, weight in pairs])

    pairs = zip(arrays_in(point), arrays_in(pullback(weights)), strict=True)
    for number, (array, gradient) in enumerate(pairs):
        for _ in range(DIRECTIONS if array.dtype.kind == "f" else 0):
            direction = random.standard_normal(array.shape)
            ahead, behind = projected(array, eps * direction), projected(array, -eps * direction)
            measured, claimed = (ahead - behind) / (2 * eps), np.ravel(gradient * direction)
            rounding = 8 * np.finfo(np.float64).eps * np.linalg.norm(ahead) / eps
            allowed = tolerance * (np.linalg.norm(measured) + np.linalg.norm(claimed)) + rounding
            if not abs(measured.sum() - claimed.sum()) <= allowed:
                raise AssertionError(
                    f"gradcheck: array {number}, of shape {array.shape}, has the slope "
                    f"{claimed.sum():.8g} by its gradient but {measured.sum():.8g} by differences"
                )
    return True
