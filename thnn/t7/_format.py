"""What the reader and the writer agree on."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

# A graph nests about four levels for each node on its longest path.
MAX_DEPTH = 100_000
MAX_DIMENSIONS = 32  # NumPy 1's own limit
# Containers call their modules by recursion, and once for each place that holds them.
MAX_CONTAINER_DEPTH = 200
MAX_LAYERS = 1_000_000

ELEMENTS: dict[str, np.dtype[Any]] = {
    "Byte": np.dtype("u1"),
    "Char": np.dtype("i1"),
    "Short": np.dtype("<i2"),
    "Int": np.dtype("<i4"),
    "Long": np.dtype("<i8"),
    "Half": np.dtype("<f2"),
    "Float": np.dtype("<f4"),
    "Double": np.dtype("<f8"),
}
_PREFIXES = {
    "torch.Cuda": ELEMENTS["Float"],
    "torch.Cl": ELEMENTS["Float"],
    **{f"torch.{gpu}{name}": dtype for gpu in ("", "Cuda") for name, dtype in ELEMENTS.items()},
}
TENSORS = {f"{prefix}Tensor": dtype for prefix, dtype in _PREFIXES.items()}
STORAGES = {f"{prefix}Storage": dtype for prefix, dtype in _PREFIXES.items()}

# A storage loads as a plain array. This is how `save` tells it from a tensor, by its id.
LOADED_STORAGES: WeakValueDictionary[int, Any] = WeakValueDictionary()

GENERATOR = "torch.Generator"
WITHOUT_BODY = frozenset({"torch.Timer"})

Task: TypeAlias = Generator["Task", Any, Any]


class FormatError(ValueError):
    """A file is not a `.t7` file, or is damaged."""


class Tag(IntEnum):
    NIL = 0
    NUMBER = 1
    STRING = 2
    TABLE = 3
    OBJECT = 4
    BOOLEAN = 5
    OLDEST_FUNCTION = 6
    OLD_FUNCTION = 7
    FUNCTION = 8


def class_name(dtype: np.dtype[Any], kind: str = "Tensor") -> str:
    """Return the name of the CPU class that holds `dtype`, such as "torch.FloatTensor"."""
    for name, element in ELEMENTS.items():
        if element == dtype:
            return f"torch.{name}{kind}"
    expected = ", ".join(map(str, ELEMENTS.values()))
    raise TypeError(f"Torch7 has no tensor of {dtype}; convert the array to one of {expected}")


def run(task: Task, error: type[Exception]) -> Any:
    """Recurse without Python's stack: a task yields another where it would have called it."""
    stack, result = [task], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
        if len(stack) > MAX_DEPTH:
            raise error(f"values are nested more than {MAX_DEPTH} deep")
    return result
