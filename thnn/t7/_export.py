"""From a module of thnn.nn to the name, version and fields that Torch7 expects."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thnn import nn
from thnn.nn._inner import DTYPES, RESULTS, Component, Convolution, uncompiled
from thnn.rnn._inner import Gates
from thnn.t7._fields import Fields, core_name, emptied, shift
from thnn.t7._graph import graph_fields
from thnn.t7._lua import Storage, add_missing, count_forward, renew_results
from thnn.t7._placeholders import UnknownModule, UnknownObject
from thnn.t7._registry import registration_of
from thnn.t7._rnn import rnn_fields

PARAMETERS = "weight", "bias", "gradWeight", "gradBias"
VERSIONS = {
    "BatchNormalization": 2,
    "GradientReversal": 2,
    "LookupTable": 4,
    "SpatialBatchNormalization": 2,
    "VolumetricDilatedMaxPooling": 2,  # at its own version, 1, Torch7 forgets ceil_mode
    "VolumetricMaxPooling": 2,
}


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


def rows_of(module: Any, rows: slice, *names: str) -> Any:
    """Return a shallow copy whose named arrays are views of some of their rows."""
    part = copy.copy(module)
    for name in names:
        if (array := getattr(part, name)) is not None:
            setattr(part, name, array[rows])
    return part


def one_group(convolution: Any, rows: slice) -> nn.Module:
    part = rows_of(convolution, rows, *PARAMETERS)
    part.nInputPlane //= part.groups
    part.nOutputPlane //= part.groups
    part.groups = 1
    return part  # type: ignore[no-any-return]


def one_normalised_group(wrapper: Any, rows: slice) -> nn.Module:
    wrapper.parameters()  # gives the gradients the shapes of their parameters
    part = rows_of(wrapper, rows, "v", "gradV", "g", "gradG", "_norm", "_scale")
    part.modules = [inner := one_group(wrapper.modules[0], rows)]
    vars(part).update({name: getattr(inner, name) for name in PARAMETERS})
    part.viewIn, part.viewOut, part.weightSize = part.v.shape, part.weight.shape, part.weight.shape
    return part  # type: ignore[no-any-return]


def is_grouped(module: object) -> bool:
    return isinstance(module, Convolution) and module.groups > 1


def ungrouped(convolution: Any, part: Callable[[slice], nn.Module]) -> nn.Module:
    """Return the same function, on the same parameters, in layers that Torch7 runs on a CPU."""
    groups, rank = convolution.groups, len(convolution._axes) + 1
    inputs, outputs = convolution.nInputPlane // groups, convolution.nOutputPlane // groups
    branches = nn.ConcatTable()
    for group in range(groups):
        branch = nn.Sequential().add(nn.Narrow(-rank, group * inputs, inputs))
        branches.add(branch.add(part(slice(group * outputs, (group + 1) * outputs))))
    joined = nn.Sequential().add(branches).add(nn.JoinTable(0, rank))
    return joined.type(str(convolution._type))


class Exporter:
    """Converts the modules of one file, each once."""

    def __init__(self) -> None:
        self.done: dict[int, tuple[UnknownObject, Component]] = {}  # by id, unique while it lives
        self.obstacles: dict[str, None] = {}  # to running in Torch7, as an ordered set

    def export(self, value: Component | UnknownObject) -> UnknownObject:
        """Return an object as it is to be stored. What its fields hold is still to be exported."""
        if isinstance(value, UnknownObject):
            return value
        if id(value) not in self.done:
            self.done[id(value)] = self.stored(self.stand_in(value)), value
        return self.done[id(value)][0]

    def stand_in(self, module: Any) -> Component:
        module = uncompiled(module)
        if isinstance(module, Gates):
            return module.spelled_out().type(module._type)
        if is_grouped(module):
            return ungrouped(module, partial(one_group, module))
        if isinstance(module, nn.WeightNorm) and is_grouped(inner := module.modules[0]):
            if module.outputDim == 0:
                return ungrouped(inner, partial(one_normalised_group, module))
            self.obstacles["the norms of an nn.WeightNorm span a convolution's groups"] = None
            module = copy.copy(module)
            module.modules = [self.stored(inner)]
        return module  # type: ignore[no-any-return]

    def stored(self, module: Component) -> UnknownObject:
        fields, cls = own_fields(module), type(module)
        if isinstance(module, UnknownModule):
            del fields["_origin"], fields["_withheld"]
            return UnknownObject(*module._origin, {**module._withheld, **fields})

        registration, name = registration_of(cls), core_name(cls)
        if name == cls.__name__ and not isinstance(module, nn.Copy | nn.DontCast):
            renew_results(fields, name, cls, DTYPES[module._type])
        add_missing(fields, name, module)
        fields |= getattr(module, "_for_lua", dict)() | rnn_fields(module)
        for key in count_forward(fields, name):
            self.obstacles[f"Torch7's nn.{name} cannot count its {key} from the end"] = None
        shift(fields, name, registration.one_based, +1)
        if name == "CriterionTable":  # Lua relies on their being one tensor
            fields["gradInput"] = [self.export(fields["criterion"]).fields["gradInput"]]
        if name == "gModule":
            fields = graph_fields(module, fields)
        return UnknownObject(registration.name, VERSIONS.get(name, 1), fields)
