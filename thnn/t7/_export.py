"""From a module of thnn.nn to the name, version and fields that Torch7 expects."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn.nn._inner import DTYPES, RESULTS, Component, Convolution
from thnn.t7._fields import Fields, core_name, emptied, shift
from thnn.t7._graph import graph_fields
from thnn.t7._placeholders import UnknownModule, UnknownObject
from thnn.t7._registry import registration_of

VERSIONS = {
    "BatchNormalization": 2,
    "GradientReversal": 2,
    "LookupTable": 4,
    "SpatialBatchNormalization": 2,
    "VolumetricDilatedMaxPooling": 2,  # at its own version, 1, Torch7 forgets ceil_mode
    "VolumetricMaxPooling": 2,
}


@dataclass
class Storage:
    """A vector to be saved as a storage rather than as a tensor."""

    elements: Array


def is_size(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(n, int | np.integer) for n in value)


def own_fields(module: Component) -> Fields:
    # These have no record of the types that they convert to but those of their buffers.
    dtype = None if isinstance(module, nn.Copy | nn.DontCast) else DTYPES[module._type]
    buffers = {*RESULTS, *getattr(module, "_work", ())}
    fields: Fields = {"_type": module._type}
    for name, value in vars(module).items():
        if name in buffers:
            value = emptied(value, dtype)
        elif isinstance(value, np.ndarray) and not value.size:
            value = emptied(value, None)
        fields[name] = Storage(np.array(value, np.int64)) if is_size(value) else value
    return fields


def ungrouped(convolution: Any) -> nn.Module:
    """Return the same function, on the same parameters, in layers that Torch7 runs on a CPU."""
    groups, rank = convolution.groups, len(convolution._axes) + 1
    inputs, outputs = convolution.nInputPlane // groups, convolution.nOutputPlane // groups
    branches = nn.ConcatTable()
    for group in range(groups):
        part = copy.copy(convolution)
        part.nInputPlane, part.nOutputPlane, part.groups = inputs, outputs, 1
        for name in "weight", "bias", "gradWeight", "gradBias":
            if (array := getattr(part, name)) is not None:
                setattr(part, name, array[group * outputs : (group + 1) * outputs])
        branches.add(nn.Sequential().add(nn.Narrow(-rank, group * inputs, inputs)).add(part))
    joined = nn.Sequential().add(branches).add(nn.JoinTable(0, rank))
    return joined.type(str(convolution._type))


def export(value: Component | UnknownObject) -> UnknownObject:
    """Return an object as it is to be stored. What its fields hold is still to be exported."""
    if isinstance(value, UnknownObject):
        return value
    if isinstance(value, Convolution) and value.groups > 1:
        value = ungrouped(value)
    fields = own_fields(value)
    if isinstance(value, UnknownModule):
        del fields["_origin"], fields["_withheld"]
        return UnknownObject(*value._origin, {**value._withheld, **fields})

    registration, short = registration_of(type(value)), core_name(type(value))
    shift(fields, short, registration.one_based, +1)
    if short == "MultiCriterion":
        fields["weights"] = Storage(np.array(vars(value)["weights"], np.float64))
    if short == "gModule":
        fields = graph_fields(value, fields)
    return UnknownObject(registration.name, VERSIONS.get(short, 1), fields)
