"""From a module of thnn.nn to the name, version and fields that Torch7 expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.nn._component import DTYPES, RESULTS, Component, is_floating
from thnn.t7._classes import VERSIONS, Fields, shift, stored_name
from thnn.t7._cudnn import GroupedConvolution
from thnn.t7._graph import graph_fields
from thnn.t7._placeholders import UnknownModule, UnknownObject


@dataclass
class Storage:
    """A vector to be saved as a storage rather than as a tensor."""

    elements: Array


def emptied(value: Any, dtype: np.dtype[Any] | None) -> Any:
    """Return a buffer of the same kind. Lua writes into these, so no two may share memory."""
    if isinstance(value, list):
        return [emptied(item, dtype) for item in value]
    if isinstance(value, np.ndarray):
        return np.empty(0, dtype if dtype is not None and is_floating(value) else value.dtype)
    return value


def is_size(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(n, int | np.integer) for n in value)


def own_fields(module: Component) -> Fields:
    # These have no record of the types that they convert to but those of their buffers.
    dtype = None if type(module).__name__ in ("Copy", "DontCast") else DTYPES[module._type]
    buffers = {*RESULTS, *getattr(module, "_work", ())}
    fields: Fields = {"_type": module._type}
    for name, value in vars(module).items():
        if name in buffers:
            value = emptied(value, dtype)
        elif isinstance(value, np.ndarray) and not value.size:
            value = emptied(value, None)
        fields[name] = Storage(np.array(value, np.int64)) if is_size(value) else value
    return fields


def export(value: Component | UnknownObject) -> UnknownObject:
    """Return an object as it is to be stored. What its fields hold is still to be exported."""
    if isinstance(value, UnknownObject):
        return value
    if isinstance(value, GroupedConvolution):
        value = value._ungrouped()
    fields = own_fields(value)
    if isinstance(value, UnknownModule):
        del fields["_origin"]
        return UnknownObject(*value._origin, fields)

    name, short = stored_name(type(value)), type(value).__name__
    shift(fields, short, +1)
    if short == "MultiCriterion":
        fields["weights"] = Storage(np.array(vars(value)["weights"], np.float64))
    if short == "gModule":
        fields = graph_fields(value, fields)
    return UnknownObject(name, VERSIONS.get(short, 1), fields)
