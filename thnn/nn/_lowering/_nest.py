"""What layers take and return: an array, or lists and dicts of them to any depth."""

import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.nn._container import describe
from thnn.nn._plumbing import is_table


def as_array(value: Any) -> Array:
    if isinstance(value, np.ndarray | numbers.Real):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
    raise TypeError(f"the input holds {describe(value)}, expected NumPy arrays of real numbers")


def leaves(nest: Any) -> Iterator[Any]:
    if is_table(nest) or isinstance(nest, dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from leaves(item)
    else:
        yield nest


def mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: mapped(change, item) for key, item in nest.items()}
    return [mapped(change, item) for item in nest] if is_table(nest) else change(nest)


def signature(nest: Any) -> Hashable:
    """Return what is equal for nests of one structure whose arrays agree in shape and dtype."""
    if isinstance(nest, dict):
        return dict, *((key, signature(item)) for key, item in nest.items())
    if is_table(nest):
        return list, *map(signature, nest)
    return getattr(nest, "shape", None), getattr(nest, "dtype", None)
