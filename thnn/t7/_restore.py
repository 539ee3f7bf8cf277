"""From a module's stored fields, of any age, to those that thnn.nn works with."""

import math
import operator
from typing import Any

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn.nn._inner import RESULTS, TYPE_NAMES, Component, copied, is_floating, locate
from thnn.t7._fields import Fields, admits, core_name, emptied, index_fields, shift
from thnn.t7._format import TENSORS
from thnn.t7._graph import restore_graph
from thnn.t7._placeholders import LuaFunction, UnknownModule
from thnn.t7._registry import Registration

STEPS = {"dW": 1, "dH": 1, "padW": 0, "padH": 0}
DEPTH_STEPS = {**STEPS, "dT": 1, "padT": 0}
NORMALIZATION = {"eps": 1e-5, "momentum": 0.1, "train": True}

# What a class did before it had the field, or what its namesake in cudnn does without it.
ABSENT: dict[str, Fields] = {
    "BatchNormalization": NORMALIZATION,
    "Dropout": {"v2": False, "inplace": False, "stochastic_inference": False, "train": True},
    "GradientReversal": {"lambda": 1},
    "HardTanh": {"min_val": -1, "max_val": 1, "inplace": False},
    "LeakyReLU": {"inplace": False},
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
    "SpatialCrossMapLRN": {"k": 1},
    "SpatialDilatedConvolution": STEPS,
    "SpatialFullConvolution": {**STEPS, "adjW": 0, "adjH": 0},
    "SpatialMaxPooling": {"padW": 0, "padH": 0, "ceil_mode": False},
    "SpatialSubSampling": {"dW": 1, "dH": 1},
    "Threshold": {"inplace": False},
    "View": {"numInputDims": None},
    "VolumetricAveragePooling": {**DEPTH_STEPS, "ceil_mode": False, "count_include_pad": True},
    "VolumetricBatchNormalization": NORMALIZATION,
    "VolumetricConvolution": DEPTH_STEPS,
    "VolumetricFullConvolution": {**DEPTH_STEPS, "adjT": 0, "adjW": 0, "adjH": 0},
    "VolumetricMaxPooling": {"padT": 0, "padW": 0, "padH": 0, "ceil_mode": False},
}

GRADIENTS = {
    "weight": "gradWeight",
    "bias": "gradBias",
    "weightO": "gradWeightO",
    "v": "gradV",
    "g": "gradG",
    "diagCov": "gradDiagCov",
}


# The arrays that a module computes with, which all take the widest type among them.
OPERANDS = ("weight", "bias", "running_mean", "running_var")

# How many elements converting a file's fields may copy or visit, beyond one for each of its bytes.
# Strides of 0 and shared tables would let a small file ask for any number.
ALLOWANCE = 50_000_000
TABLE_ENTRY = 10  # what an entry of a table costs beside an element of a tensor


def element_type(fields: Fields) -> np.dtype[Any]:
    """Return the type that a module computes in. Modules have named it only since 2016."""

    def of_arrays(*names: str) -> list[np.dtype[Any]]:
        arrays = (fields.get(name) for name in names)
        return [a.dtype for a in arrays if isinstance(a, np.ndarray) and a.dtype.kind == "f"]

    stated = fields.get("_type")
    dtype = TENSORS.get(stated) if isinstance(stated, str) else None
    named = [dtype] if dtype is not None and dtype.kind == "f" else []
    evidence = of_arrays(*OPERANDS) or named or of_arrays(*RESULTS)[:1] or [np.dtype(np.float64)]
    return np.result_type(np.float32, *evidence)


def is_list_of_modules(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, Component) for item in value)


def check_groups(fields: Fields) -> None:
    groups, inputs, outputs = fields["groups"], fields["nInputPlane"], fields["nOutputPlane"]
    if not 0 < operator.index(groups) <= fields["weight"].base.size:
        raise ValueError(f"it has {groups} groups, expected from 1 to one for each weight")
    if inputs % groups or outputs % groups:
        raise ValueError(f"{inputs} and {outputs} planes do not divide into {groups} groups")


class Restorer:
    """Converts the modules of one file, each after those within it."""

    def __init__(self, file_bytes: int) -> None:
        self.allowance = ALLOWANCE + file_bytes
        self.casts: dict[np.dtype[Any], dict[Any, Any]] = {dtype: {} for dtype in TYPE_NAMES}
        self.gradients: dict[int, tuple[Array, Array]] = {}
        self.variances: dict[object, tuple[Array, Array]] = {}

    def spend(self, value: Any, depth: int = 3) -> Any:
        """Return a value that is about to be copied, unless the file has asked for too much."""
        if is_table := isinstance(value, list | tuple | dict):
            self.allowance -= len(value) * TABLE_ENTRY
        elif isinstance(value, np.ndarray):
            self.allowance -= value.size
        if self.allowance < 0:
            raise ValueError(
                f"its fields expand to over {ALLOWANCE} elements more than the file holds"
            )
        if is_table and depth:
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, list | dict | np.ndarray):
                    self.spend(item, depth - 1)
        return value

    def restore_unknown(self, module: UnknownModule, stored: dict[Any, Any]) -> None:
        def is_attribute(name: Any, value: Any) -> bool:
            if name == "modules":
                return is_list_of_modules(self.spend(value))
            return admits(UnknownModule, name) and not isinstance(value, LuaFunction)

        fields = {name: value for name, value in stored.items() if is_attribute(name, value)}
        module._withheld = {name: value for name, value in stored.items() if name not in fields}
        self.restore_buffers(module, fields)
        if not getattr(fields.get("gradWeight"), "size", 0):
            self.restore_gradients(fields)
        vars(module).update(fields)

    def restore(self, module: Component, registration: Registration, fields: Fields) -> None:
        cls, name = type(module), core_name(type(module))
        if isinstance(fields.get("accUpdateGradParameters"), LuaFunction):
            fields["shared"] = True  # how `share` used to mark a module
        if registration.prepare:
            registration.prepare(fields)
        fields = {key: value for key, value in fields.items() if not isinstance(value, LuaFunction)}
        self.restore_buffers(module, fields)
        self.modernise(fields, name)
        for key in index_fields(name, registration.one_based) | {"running"}:
            self.spend(fields.get(key))
        shift(fields, name, registration.one_based, -1)
        vars(module).update({key: value for key, value in fields.items() if admits(cls, key)})
        if name == "gModule":
            self.restore_graph(module, fields["forwardnodes"])
        has_modules = isinstance(module, nn.Container) or "modules" in vars(module)
        if has_modules and not is_list_of_modules(self.spend(vars(module)["modules"])):
            raise TypeError("its modules are not a list of modules")
        if name == "WeightNorm" and "weight" not in fields:
            self.restore_weight(module)
        self.restore_gradients(vars(module))

    def restore_buffers(self, module: Component, fields: Fields) -> None:
        """Give a module one type, the results that it lacks, and none of its stale work space."""
        dtype = element_type(fields)
        fields["_type"] = TYPE_NAMES[dtype]
        fields.setdefault("output", np.empty(0, dtype) if isinstance(module, nn.Module) else 0.0)
        fields.setdefault("gradInput", np.empty(0, dtype))
        for name in RESULTS:
            fields[name] = self.pruned(fields[name])
        for name in getattr(module, "_work", ()):
            if isinstance(stale := fields.get(name), np.ndarray):
                fields[name] = np.empty(0, np.int64) if name == "indices" else emptied(stale, dtype)
            elif isinstance(stale, list | dict):
                fields[name] = []
        for name, value in fields.items():
            is_half = isinstance(value, np.ndarray) and value.dtype == np.float16
            if is_half or (name in OPERANDS and is_floating(value) and value.dtype != dtype):
                fields[name] = copied(value, dtype, self.casts[dtype])

    def pruned(self, result: Any, depth: int = 8) -> Any:
        """Cut a stale result's lists short, since a cycle among them would never end."""
        if not isinstance(result, list):
            return result
        return [self.pruned(item, depth - 1) for item in self.spend(result, 0)] if depth else []

    def modernise(self, fields: Fields, name: str) -> None:
        """Give the fields of the class `name` the layout of the last Torch7."""
        if name not in ("Module", "Container") and "padding" in fields and "kW" in fields:
            fields["padW"] = fields["padH"] = fields.pop("padding")
        for key, value in ABSENT.get(name, {}).items():
            fields.setdefault(key, value)
        is_normalization = name.endswith("BatchNormalization")
        if is_normalization and "running_std" in fields and "running_var" not in fields:
            fields["running_var"] = self.variance(fields.pop("running_std"), fields["eps"])
        if name.endswith("Dropout"):
            fields.setdefault("noise", emptied(fields["output"], None))
        if name == "SpatialSubSampling" and fields["weight"].size > fields["bias"].size:
            # As in an old SpatialLPPooling. Torch7 read only as many values as there are planes.
            fields["weight"] = self.spend(fields["weight"]).reshape(-1)[: fields["bias"].size]
        if name.endswith(("Convolution", "ConvolutionMM")) and fields.get("groups", 1) != 1:
            check_groups(fields)
        if name == "SpatialConvolution":
            for key in "weight", "gradWeight":
                if isinstance(array := fields.get(key), np.ndarray) and array.ndim == 2:
                    shape = len(array), -1, fields["kH"], fields["kW"]
                    fields[key] = array.reshape(shape)  # splitting an axis never copies

    def variance(self, inverse_std: Array, eps: float) -> Array:
        """Return the variance that an old `running_std` stands for, shared as that was."""
        key = inverse_std.ctypes.data, inverse_std.shape, inverse_std.strides, eps
        if key not in self.variances:
            self.variances[key] = inverse_std, self.spend(inverse_std) ** -2.0 - eps
        return self.variances[key][1]

    def restore_graph(self, module: Component, nodes: list[Any]) -> None:
        for node in self.spend(nodes):
            for table in "mapindex", "annotations":
                self.spend((node.data or {}).get(table), depth=0)
        vars(module)["forwardnodes"] = nodes  # a property, which `admits` refuses
        restore_graph(module)

    def restore_weight(self, module: Any) -> None:
        """WeightNorm stores only what its weight is computed from."""
        v, shape, inner = self.spend(module.v), module.weightSize, module.modules[0]
        if math.prod(shape) != v.size:
            raise ValueError(f"weightSize is {shape}, but v has size {v.shape}")
        module.weight = inner.weight = np.zeros(shape, v.dtype)
        module.gradWeight = inner.gradWeight = np.zeros(shape, v.dtype)
        module.updateWeight()

    def restore_gradients(self, fields: Fields) -> None:
        """Published models often had these removed or emptied, to halve the file."""
        for name, gradient in GRADIENTS.items():
            weight: Any = fields.get(name)
            if is_floating(weight) and weight.size and not fits(fields.get(gradient), weight):
                # A twin of the whole storage shares as the weights do. Untouched, it costs nothing.
                storage, place = locate(weight)
                if id(storage) not in self.gradients:
                    self.gradients[id(storage)] = storage, np.zeros(storage.size, storage.dtype)
                fields[gradient] = place.view(self.gradients[id(storage)][1])


def fits(gradient: object, weight: Array) -> bool:
    if not isinstance(gradient, np.ndarray):
        return False
    return (gradient.shape, gradient.dtype) == (weight.shape, weight.dtype)
