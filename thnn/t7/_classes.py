"""Which class a stored name stands for, and which of its fields count from 1."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from thnn import nn
from thnn.nn._component import Component

Fields: TypeAlias = dict[str, Any]

ONE_BASED = {
    "ClassNLLCriterion": ("ignoreIndex",),
    "Concat": ("dimension",),
    "DepthConcat": ("dimension",),
    "GatedLinearUnit": ("dim",),
    "Index": ("dimension",),
    "JoinTable": ("dimension",),
    "LookupTable": ("paddingValue",),
    "Max": ("dimension",),
    "Mean": ("dimension",),
    "Min": ("dimension",),
    "MixtureTable": ("dim",),
    "Narrow": ("dimension", "index"),
    "NarrowTable": ("offset",),
    "Padding": ("dim", "index"),
    "Parallel": ("inputDimension", "outputDimension"),
    "PartialLinear": ("partition",),
    "Replicate": ("dim",),
    "Select": ("dimension", "index"),
    "SelectTable": ("index",),
    "SpatialConvolutionMap": ("connTable",),
    "SpatialFullConvolutionMap": ("connTable",),
    "SplitTable": ("dimension",),
    "Squeeze": ("dim",),
    "Sum": ("dimension",),
    "Transpose": ("permutations",),
    "Unsqueeze": ("pos",),
    "WeightNorm": ("outputDim",),
}


def find_class(name: str, field: Callable[[str], Any]) -> type[Component] | None:
    """Return the class for a stored name. `field` looks up the stored object's fields."""
    package, _, short = name.partition(".")
    found = vars(nn).get(short) if package in ("nn", "nngraph", "cudnn") else None
    return found if isinstance(found, type) and issubclass(found, Component) else None


def admits(cls: type[Component], name: object) -> bool:
    """Say whether a stored field may become an attribute: not if it would hide any code."""
    if not isinstance(name, str) or name.startswith("__"):
        return False
    default = inspect.getattr_static(cls, name, None)
    if name.startswith("_") and name != "_type":
        return default is None
    return not callable(default) and not hasattr(default, "__get__")


def shifted(value: Any, step: int, depth: int = 2) -> Any:
    """Move indices by `step`. Negative ones count from the end in both languages, and stay."""
    if isinstance(value, list | tuple) and depth:
        return [shifted(item, step, depth - 1) for item in value]
    if isinstance(value, np.ndarray):
        return value + value.dtype.type(step)
    if value is None or isinstance(value, str):  # SelectTable also takes names
        return value
    return value + step if value >= 0 and value + step >= 0 else value


def shift(fields: Fields, name: str, step: int) -> None:
    """Move the indices among the fields of the class `name` of thnn.nn."""
    for key in ONE_BASED.get(name, ()):
        if key in fields:
            fields[key] = shifted(fields[key], step)
