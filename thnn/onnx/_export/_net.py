"""An ONNX graph in the making, as plain data that can be compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from thnn._typing import Array, DType, Shape
from thnn.graph._inner import Value

FLOAT: DType = np.dtype(np.float32)
INTEGER: DType = np.dtype(np.int64)

# Values of ONNX's TensorProto.DataType.
TYPE_CODES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7,
    "bool": 9, "float16": 10, "uint32": 12,
}  # fmt: skip


def stored(dtype: DType) -> DType:
    """Return the dtype that stands for this one in a file."""
    return FLOAT if dtype.kind == "f" else INTEGER


class Constant:
    """An array that is compared by content. It is converted only when the file is written."""

    def __init__(self, array: Array, label: str) -> None:
        self.array, self.label, self.dtype = array, label, stored(array.dtype)

    def __hash__(self) -> int:
        return hash((self.array.shape, self.dtype, self.array.flat[:16].tobytes()))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Constant)
            and hash(self) == hash(other)
            and (
                self.array is other.array or np.array_equal(self.array, other.array, equal_nan=True)
            )
        )


@dataclass(frozen=True)
class Lengths:
    """Integers that come from shapes, and so may follow the size of the batch."""

    values: int | Shape


Tensor: TypeAlias = Value | Array
"""An operand whose shape is known."""

Term: TypeAlias = Tensor | Lengths | Constant | str | float | None
"""What a node can read. A string names another node's result, and None is an absent input."""


class Node(NamedTuple):
    kind: str
    inputs: list[str | Constant | Lengths]
    outputs: list[str]
    attributes: dict[str, Any]


class Port(NamedTuple):
    """An input or output. A length that varies is a name, or None."""

    name: str
    shape: Sequence[int | str | None]
    dtype: DType


@dataclass
class Net:
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    assumed: list[int] = field(default_factory=list)
    """Lengths for which alone the nodes are right, though they may not show it."""
    scope: str = ""
    """What new nodes are named after."""
    results: Sequence[Value] = ()
    """The outputs of the step that is being translated."""
    names: Counter[str] = field(default_factory=Counter)

    @property
    def shape(self) -> Shape:
        return self.results[0].shape

    @property
    def dtype(self) -> DType:
        return stored(self.results[0].dtype)

    def unique(self, name: str) -> str:
        self.names[name] += 1
        return name if self.names[name] == 1 else self.unique(f"{name}_{self.names[name]}")

    def __call__(self, kind: str, *inputs: Term, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Term, **attributes: Any) -> list[str]:
        outputs = [self.unique(f"{self.scope}/{kind}") for _ in range(count)]
        read = [self.reference(term, f"{outputs[0]}.{i}") for i, term in enumerate(inputs)]
        while read[-1:] == [""]:
            read.pop()
        self.nodes.append(Node(kind, read, outputs, attributes))
        return outputs

    @staticmethod
    def reference(term: Term, label: str) -> str | Constant | Lengths:
        if term is None:
            return ""
        if isinstance(term, Value):
            return term.name
        if isinstance(term, str | Constant | Lengths):
            return term
        return Constant(np.asarray(term), label)

    def cast(self, x: Term, dtype: DType) -> str:
        return self("Cast", x, to=TYPE_CODES[dtype.name])

    def converted(self, x: Tensor, dtype: DType) -> Tensor:
        """Return `x` as FLOAT or INTEGER."""
        if stored(x.dtype) == dtype:
            return x
        return (
            Value(self.cast(x, dtype), x.shape, dtype) if isinstance(x, Value) else x.astype(dtype)
        )

    def number(self, value: float) -> Array:
        """Return a scalar in the dtype of the result."""
        return np.array(value, self.dtype)

    def reshape(self, x: Term, shape: Shape) -> Tensor:
        """Return `x` in a new shape. One that has no dtype of its own takes the result's."""
        if isinstance(x, np.ndarray):
            return x.reshape(shape)
        if isinstance(x, Value) and shape == x.shape:
            return x
        dtype = x.dtype if isinstance(x, Value) else self.dtype
        if 0 in shape:  # Reshape would read it as "keep this length"
            return np.zeros(shape, dtype)
        return Value(self("Reshape", x, Lengths(shape)), shape, dtype)

    def reduce(self, kind: str, x: Term, axes: Sequence[int], keepdims: bool = False) -> Term:
        if not axes:  # which ONNX would read as all of them
            return x
        if kind == "ReduceSum":  # the only one whose axes are an input
            return self(kind, x, np.array(axes), keepdims=int(keepdims))
        return self(kind, x, axes=list(axes), keepdims=int(keepdims))
