"""Rules about stored fields that hold for both loading and saving."""

import inspect
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from thnn import nn
from thnn.nn._inner import Component, is_floating

Fields: TypeAlias = dict[str, Any]

ONE_BASED = {
    "ClassNLLCriterion": ("ignoreIndex",),
    "Concat": ("dimension",),
    "Convert": ("inputBatchDim", "outputBatchDim"),
    "DepthConcat": ("dimension",),
    "GatedLinearUnit": ("dim",),
    "Index": ("dimension",),
    "JoinTable": ("dimension",),
    "Max": ("dimension",),
    "Mean": ("dimension",),
    "Min": ("dimension",),
    "MixtureTable": ("dim",),
    "Narrow": ("dimension", "index"),
    "NarrowTable": ("offset",),
    "Padding": ("dim", "index"),
    "Parallel": ("inputDimension", "outputDimension"),
    "PartialLinear": ("partition", "allcolumns"),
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

# These move whatever their sign: Lua's 0 for no padding is -1 here, and an offset is no index.
ALWAYS_SHIFTED = {"LookupTable": ("paddingValue", 1), "IndexLinear": ("offset", -1)}

# Lua's modules have these only once rnn is loaded, so other classes may use the names for fields.
RNN_METHODS = "forget", "remember", "maxBPTTstep"


def core_name(cls: type[Component]) -> str:
    """Return the name of the nearest class of thnn.nn, whose rules a subclass inherits."""
    return next((c.__name__ for c in cls.__mro__ if vars(nn).get(c.__name__) is c), "")


def emptied(value: Any, dtype: np.dtype[Any] | None) -> Any:
    """Return a buffer of the same kind. Lua writes into these, so no two may share memory."""
    if isinstance(value, list):
        return [emptied(item, dtype) for item in value]
    if isinstance(value, np.ndarray):
        return np.empty(0, dtype if dtype is not None and is_floating(value) else value.dtype)
    return value


def admits(cls: type[Component], name: object) -> bool:
    """Say whether a stored field may become an attribute: not if it would hide any code."""
    if not isinstance(name, str) or name.startswith("__"):
        return False
    default = inspect.getattr_static(cls, name, None)
    if name in RNN_METHODS and default is vars(nn.Module)[name]:
        return True
    if name.startswith("_") and name != "_type":
        return default is None
    return not hasattr(cls, name) or not (callable(default) or hasattr(default, "__get__"))


def shifted(value: Any, step: int, depth: int = 2) -> Any:
    """Move indices by `step`. Negative ones count from the end in both languages, and stay."""
    if isinstance(value, list | tuple) and depth:
        return [shifted(item, step, depth - 1) for item in value]
    if isinstance(value, np.ndarray):
        return value + value.dtype.type(step)
    if value is None or isinstance(value, str):  # SelectTable also takes names
        return value
    return value + step if value >= 0 and value + step >= 0 else value


def index_fields(name: str, more: Iterable[str]) -> set[str]:
    """Return the fields that count from 1 in the class `name` of thnn.nn, with `more` added."""
    return {*ONE_BASED.get(name, ()), *more}


def shift(fields: Fields, name: str, more: Iterable[str], step: int) -> None:
    """Move all the indices among the fields."""
    for key in index_fields(name, more) & fields.keys():
        fields[key] = shifted(fields[key], step)
    if name == "IndexLinear" and "running" in fields:  # the keys of passes yet to be applied
        fields["running"] = {**fields["running"], "keys": shifted(fields["running"]["keys"], step)}
    if name in ALWAYS_SHIFTED:
        key, sign = ALWAYS_SHIFTED[name]
        if fields.get(key) is not None:
            fields[key] += sign * step
