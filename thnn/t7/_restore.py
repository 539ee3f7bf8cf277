"""From a module's stored fields, of any age, to those that thnn.nn works with."""

import math
from typing import Any

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn.nn._component import TYPE_NAMES, Component, is_floating
from thnn.nn._storage import locate
from thnn.t7._classes import Fields, dense, shift
from thnn.t7._format import TENSORS
from thnn.t7._graph import restore_graph
from thnn.t7._placeholders import UnknownModule

STEPS = {"dW": 1, "dH": 1, "padW": 0, "padH": 0}
DEPTH_STEPS = {**STEPS, "dT": 1, "padT": 0}
NORMALIZATION = {"eps": 1e-5, "momentum": 0.1, "train": True}

# What a class did before it had the field, or what its namesake in cudnn does without it.
ABSENT: dict[str, Fields] = {
    "BatchNormalization": NORMALIZATION,
    "Dropout": {"v2": False, "inplace": False, "stochastic_inference": False, "train": True},
    "GradientReversal": {"lambda": 1},
    "GroupedConvolution": STEPS,
    "HardTanh": {"min_val": -1, "max_val": 1, "inplace": False},
    "LookupTable": {"paddingValue": 0},
    "ReLU": {"threshold": 0, "val": 0, "inplace": False},
    "Reshape": {"batchMode": None},
    "Replicate": {"dim": 1},
    "SpatialAveragePooling": {
        **STEPS,
        "ceil_mode": False,
        "count_include_pad": True,
        "divide": True,
    },
    "SpatialBatchNormalization": NORMALIZATION,
    "SpatialConvolution": STEPS,
    "SpatialConvolutionMM": STEPS,
    "SpatialConvolutionMap": {"dW": 1, "dH": 1},
    "SpatialFullConvolution": {**STEPS, "adjW": 0, "adjH": 0},
    "SpatialMaxPooling": {"padW": 0, "padH": 0, "ceil_mode": False},
    "SpatialSubSampling": {"dW": 1, "dH": 1},
    "Threshold": {"inplace": False},
    "View": {"numInputDims": None},
    "VolumetricBatchNormalization": NORMALIZATION,
    "VolumetricConvolution": DEPTH_STEPS,
    "VolumetricFullConvolution": {**DEPTH_STEPS, "adjT": 0, "adjW": 0, "adjH": 0},
    "VolumetricMaxPooling": {"padT": 0, "padW": 0, "padH": 0, "ceil_mode": False},
}

GRADIENTS = {
    "weight": "gradWeight",
    "bias": "gradBias",
    "v": "gradV",
    "g": "gradG",
    "diagCov": "gradDiagCov",
}


def element_type(fields: Fields) -> np.dtype[Any]:
    """Modules have named their type only since 2016. Before that, their tensors tell."""
    arrays = (fields[k] for k in ("weight", "running_mean", "output", "gradInput") if k in fields)
    found = [TENSORS.get(fields.get("_type", "")), *(a.dtype for a in arrays if is_floating(a))]
    return next((dtype for dtype in found if dtype in TYPE_NAMES), np.dtype(np.float64))


def modernise(fields: Fields, name: str, dtype: np.dtype[Any]) -> None:
    """Give the fields of the class `name` the layout of the last Torch7."""
    if "padding" in fields and "kW" in fields:
        fields["padW"] = fields["padH"] = fields.pop("padding")
    if "ceiling" in fields and name == "HardTanh":
        fields.update(min_val=0, max_val=fields.pop("ceiling"))
    if "K" in fields and name == "SpatialCrossMapLRN":
        fields["k"] = fields.pop("K")
    for key, value in ABSENT.get(name, {}).items():
        fields.setdefault(key, value)

    if "running_std" in fields and "running_var" not in fields:
        with np.errstate(all="ignore"):
            variance = dense(fields.pop("running_std")) ** -2.0 - fields["eps"]
        fields["running_var"] = variance
    if name.endswith("Dropout"):
        fields.setdefault("noise", np.empty(0, dtype))
    if name in ("SpatialConvolution", "GroupedConvolution"):
        for key in "weight", "gradWeight":
            if getattr(fields.get(key), "ndim", 0) == 2:
                shape = fields["nOutputPlane"], -1, fields["kH"], fields["kW"]
                fields[key] = dense(fields[key]).reshape(shape)


def restore_weight(module: Any) -> None:
    """WeightNorm stores only what its weight is computed from."""
    v, shape, inner = dense(module.v), module.weightSize, module.modules[0]
    if math.prod(shape) != v.size:
        raise ValueError(f"weightSize is {shape}, but v has size {v.shape}")
    module.weight = inner.weight = np.zeros(shape, v.dtype)
    module.gradWeight = inner.gradWeight = np.zeros(shape, v.dtype)
    module.updateWeight()


class Restorer:
    """Converts the modules of one file, each after those within it."""

    def __init__(self) -> None:
        self.gradients: dict[int, tuple[Array, Array]] = {}

    def restore(self, module: Component) -> None:
        fields, name = vars(module), type(module).__name__
        dtype = element_type(fields)
        fields["_type"] = TYPE_NAMES[dtype]
        fields.setdefault("output", np.empty(0, dtype) if isinstance(module, nn.Module) else 0.0)
        fields.setdefault("gradInput", np.empty(0, dtype))
        if not isinstance(module, UnknownModule):
            modernise(fields, name, dtype)
            shift(fields, name, -1)
        if name == "gModule":
            restore_graph(module)
        if isinstance(module, nn.Container):
            children = fields["modules"]
            if not isinstance(children, list) or not all(
                isinstance(c, Component) for c in children
            ):
                raise TypeError("its modules are not a list of modules")
        if name == "WeightNorm" and "weight" not in fields:
            restore_weight(module)
        self.restore_gradients(fields)

    def restore_gradients(self, fields: Fields) -> None:
        """Published models often had these removed or emptied, to halve the file."""
        for name, gradient in GRADIENTS.items():
            weight: Any = fields.get(name)
            if is_floating(weight) and weight.size and not getattr(fields.get(gradient), "size", 0):
                # A twin of the whole storage shares as the weights do. Untouched, it costs nothing.
                storage, place = locate(weight)
                if id(storage) not in self.gradients:
                    self.gradients[id(storage)] = storage, np.zeros(storage.size, storage.dtype)
                fields[gradient] = place.view(self.gradients[id(storage)][1])
