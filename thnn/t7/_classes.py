"""Which class a stored name stands for, and which of its fields count from 1."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn.nn._component import Component
from thnn.t7 import _cudnn

Fields: TypeAlias = dict[str, Any]

ONE_BASED = {
    "ClassNLLCriterion": ("ignoreIndex",),
    "Concat": ("dimension",),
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

VERSIONS = {
    "BatchNormalization": 2,
    "GradientReversal": 2,
    "LookupTable": 4,
    "SpatialBatchNormalization": 2,
    "VolumetricDilatedMaxPooling": 2,  # at its own version, 1, Torch7 forgets ceil_mode
    "VolumetricMaxPooling": 2,
}

IN_NNGRAPH = frozenset({"JustElement", "JustTable"})
CUDNN_SOFTMAXES = {"cudnn.SoftMax": _cudnn.SoftMax, "cudnn.LogSoftMax": _cudnn.LogSoftMax}
GROUPED = frozenset(
    f"cudnn.{rank}{kind}Convolution"
    for rank in ("Spatial", "Volumetric")
    for kind in ("", "Dilated")
)


def find_class(name: str, field: Callable[[str], Any]) -> type[Component] | None:
    """Return the class for a stored name, if there is one. `field` looks up a stored field."""
    package, _, short = name.partition(".")
    if package == "cudnn":
        groups = field("groups")
        if isinstance(groups, int) and groups > 1:
            return _cudnn.GroupedConvolution if name in GROUPED else None
        if name in CUDNN_SOFTMAXES:
            return CUDNN_SOFTMAXES[name]
        if short == "TemporalConvolution":  # pads, and lays its weight out differently
            return None
        if short == "ClippedReLU":
            short = "HardTanh"
    found = vars(nn).get(short) if package in ("nn", "nngraph", "cudnn") else None
    return found if isinstance(found, type) and issubclass(found, Component) else None


def stored_name(cls: type[Component]) -> str:
    """Return the name that Torch7 knows a class by."""
    short = cls.__name__
    if CUDNN_SOFTMAXES.get(f"cudnn.{short}") is cls:
        return f"cudnn.{short}"
    if vars(nn).get(short) is not cls:
        raise TypeError(
            f"save: {cls.__qualname__} is not a class of thnn.nn, so nothing could load it from a "
            ".t7 file; pickle the model instead"
        )
    return f"nngraph.{short}" if short in IN_NNGRAPH else f"nn.{short}"


def admits(cls: type[Component], name: object) -> bool:
    """Say whether a stored field may become an attribute: not if it would hide any code."""
    if not isinstance(name, str) or name.startswith("__"):
        return False
    if cls is nn.gModule and name == "forwardnodes":  # read, and then dropped, by restore_graph
        return True
    default = inspect.getattr_static(cls, name, None)
    if name.startswith("_") and name != "_type":
        return default is None
    return not callable(default) and not hasattr(default, "__get__")


def dense(array: Array) -> Array:
    """Return an array that is about to be copied, unless strides make it outgrow its storage."""
    if array.size > getattr(array.base, "size", array.size):
        raise ValueError(f"a tensor of size {array.shape} has fewer elements in its storage")
    return array


def shifted(value: Any, step: int, depth: int = 2) -> Any:
    """Move indices by `step`. Negative ones count from the end in both languages, and stay."""
    if isinstance(value, list | tuple) and depth:
        return [shifted(item, step, depth - 1) for item in value]
    if isinstance(value, np.ndarray):
        return dense(value) + value.dtype.type(step)
    if value is None or isinstance(value, str):  # SelectTable also takes names
        return value
    return value + step if value >= 0 and value + step >= 0 else value


def shift(fields: Fields, name: str, step: int) -> None:
    """Move the indices among the fields of the class `name` of thnn.nn."""
    for key in ONE_BASED.get(name, ()):
        if key in fields:
            fields[key] = shifted(fields[key], step)
    if name == "IndexLinear" and "running" in fields:  # the keys of passes yet to be applied
        fields["running"] = {**fields["running"], "keys": shifted(fields["running"]["keys"], step)}
    if name in ALWAYS_SHIFTED:
        key, sign = ALWAYS_SHIFTED[name]
        if fields.get(key) is not None:
            fields[key] += sign * step
