"""The inputs that plans are made for: an array, or lists and dicts of them to any depth."""

import itertools
import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from thnn._tree import is_table, mapped
from thnn._typing import Array
from thnn.nn._core._component import describe


def as_array(value: Any) -> Array:
    if isinstance(value, np.ndarray | numbers.Real):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    raise TypeError(f"the input holds {describe(value)}, expected NumPy arrays of real numbers")


def signature(nest: Any) -> Hashable:
    """Return what is equal for nests of one structure whose arrays agree in shape and dtype."""
    if type(nest) is np.ndarray:
        return nest.shape, nest.dtype
    if isinstance(nest, dict):
        return dict, *((key, signature(item)) for key, item in nest.items())
    if is_table(nest):
        return list, *map(signature, nest)
    return getattr(nest, "shape", None), getattr(nest, "dtype", None)


def positions_in(nest: Any) -> Any:
    counter = itertools.count()
    return mapped(lambda _: next(counter), nest, keep_tuples=True)
