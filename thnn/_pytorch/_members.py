"""What `__init__` makes: layers, parameters and buffers, with their names and weights."""

import hashlib
from collections import Counter
from collections.abc import Hashable

import numpy as np

from thnn._pytorch._text import identifier
from thnn._pytorch._tracing import Origin, Tracer
from thnn._typing import Array, DType


class Members:
    def __init__(self, tracer: Tracer, dtype: DType | None) -> None:
        self.dtype = dtype  # of all real numbers, or None if the model mixes types
        self.lines: list[str] = []
        self.weights: dict[str, Array] = {}
        self.is_stored = tracer.is_stored
        self._reserved = {
            identifier(x) for each in tracer.node_names.values() for x in each.values()
        }
        self._counts: Counter[str] = Counter()
        self._names: dict[Hashable, str] = {}
        self._keys: dict[Hashable, str] = {}

    def layer(self, origin: Origin, stem: str, constructor: str, **arrays: Array | None) -> str:
        """Return `self.name` for a layer with this state. Layers that share all of it are one."""
        state = {field: array for field, array in arrays.items() if array is not None}
        identities = {field: self._identity(array, origin) for field, array in state.items()}
        key = constructor, *(identities.values() or [id(origin.module)])
        if key not in self._names:
            name = self._declare(
                key, origin, stem, f"self.{{}} = {constructor}{self._cast(*state.values())}"
            )
            for field, array in state.items():
                self.weights[place := f"{name}.{field}"] = array
                first = self._keys.setdefault((field, identities[field]), place)
                if first != place and field in ("weight", "bias"):
                    self.lines.append(f"self.{place} = self.{first}")
        return f"self.{self._names[key]}"

    def tensor(self, origin: Origin, array: Array) -> str:
        """Return `self.name` for an array, which is a parameter if its module has any."""
        if (key := self._identity(array, origin)) not in self._names:
            zeros = f"torch.zeros({array.shape}){self._cast(array)}"
            if array.dtype.kind != "f":
                zeros = f"torch.zeros({array.shape}, dtype=torch.int64)"
                stem, line = "indices", f'self.register_buffer("{{}}", {zeros})'
                array = array.astype(np.int64)
            elif is_learned(origin):
                bias = getattr(origin.module, "bias", None)
                is_bias = bias is not None and np.may_share_memory(array, bias)
                stem = "bias" if is_bias else "weight"
                line = f"self.{{}} = nn.Parameter({zeros})"
            else:
                stem, line = "constant", f'self.register_buffer("{{}}", {zeros})'
            self.weights[self._declare(key, origin._replace(is_node=False), stem, line)] = array
        return f"self.{self._names[key]}"

    def _identity(self, array: Array, origin: Origin) -> Hashable:
        """Return what is equal for the uses of one weight, and not for weights that are alike."""
        if self.is_stored(array):
            return array.ctypes.data, array.shape, array.strides
        return id(origin.module), array.shape, hashlib.sha256(array.tobytes()).digest()

    def _cast(self, *arrays: Array) -> str:
        return ".double()" * (self.dtype is None and any(x.dtype == np.float64 for x in arrays))

    def _declare(self, key: Hashable, origin: Origin, stem: str, line: str) -> str:
        name = identifier(origin.node)
        if origin.is_node and name in self._reserved:
            self._reserved.remove(name)
        else:
            stem = f"{name}_" if origin.is_node else f"{name}_{stem}" if origin.node else stem
            name = self._numbered(stem)
        self._names[key] = name
        self._counts[name] += 1
        self.lines.append(line.format(name) + f"  # {origin.path}" * bool(origin.path))
        return name

    def _numbered(self, stem: str) -> str:
        while True:
            self._counts[f"{stem}#"] += 1
            name = f"{stem}{self._counts[f'{stem}#']}"
            if name not in self._reserved and not self._counts[name]:
                return name


def is_learned(origin: Origin) -> bool:
    return any(getattr(origin.module, field, None) is not None for field in ("weight", "bias"))
