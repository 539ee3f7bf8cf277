"""The one graph form: a flat list of op calls, in which every shape and dtype is known.

Symbols and `nn` models are turned into it. Programs and ONNX files are made from it.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from thnn._memory import MOST_AXES
from thnn._typing import Array, Shape
from thnn.ops._inner import LibraryOp, Op

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


@dataclass(eq=False)
class Value:
    """An array that is known only when the graph runs."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]


Operand: TypeAlias = Value | Array | float | None
"""Arrays and numbers are constants, which nobody may write to. None is an absent array."""


@dataclass(eq=False)
class Step:
    """`outputs = op(*inputs, **attributes)`. The name tells users where it came from."""

    name: str
    op: Op
    inputs: list[Operand]
    attributes: dict[str, Any]
    outputs: list[Value]

    @property
    def settings(self) -> dict[str, Any]:
        """The attributes, with the op's defaults for those left out."""
        return self.op._attributes | self.attributes

    def reads(self) -> Iterator[Value]:
        return (operand for operand in self.inputs if isinstance(operand, Value))

    @property
    def note(self) -> str:
        """What an error in this step says of its place."""
        return f"in the node {self.name}"

    def results(self, operands: Sequence[Any]) -> list[Array]:
        """Call the op's definition, without its checks."""
        try:
            result = self.op._definition(*operands, **self.attributes)[0]
        except Exception as error:
            error.add_note(self.note)
            raise
        return [*map(np.asarray, result if isinstance(result, tuple) else (result,))]

    def ruled_result(self) -> Value | None:
        """Return the one result, if the op's shape rule and a common dtype settle what it is."""
        shapes = [None if x is None else getattr(x, "shape", ()) for x in self.inputs]
        shape = self.op._shape(shapes, self.attributes)
        dtypes = {x.dtype for x in self.inputs if isinstance(x, Value | np.ndarray)}
        uniform = len(dtypes) == 1 and dtypes.issubset(FLOATS) and "dtype" not in self.attributes
        return (
            Value(self.name, shape, dtypes.pop()) if isinstance(shape, tuple) and uniform else None
        )

    def is_foreign(self) -> bool:
        """Whether it runs code from outside thnn."""
        return not isinstance(self.op, LibraryOp) and not self.op._native

    def is_repeatable(self) -> bool:
        """Whether a second run gives the same result and changes nothing."""
        return not self.is_foreign() and not self.settings.get("training")

    def suits_routines(self) -> bool:
        """Whether its values all have one floating dtype, and some elements."""
        dtype = self.outputs[0].dtype
        return dtype in FLOATS and all(
            x.dtype == dtype and 0 not in x.shape and len(x.shape) <= MOST_AXES
            for x in (*self.reads(), *self.outputs)
        )

    def is_native(self) -> bool:
        """Whether routines do all of its work."""
        return self.op._native and any(self.reads()) and self.suits_routines()


@dataclass(eq=False)
class Graph:
    """Each value is an input or is made by one step, which comes before all that read it."""

    inputs: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # How values should lie in memory, if not in C order by themselves. No result depends on it.
    channels_last: Set[Value] = frozenset()
    parts: Mapping[Value, tuple[Value, tuple[slice, ...]]] = field(default_factory=dict)

    def pruned(self) -> "Graph":
        """Return the graph without the steps that no output depends on."""
        needed, kept = set(self.outputs), []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed.update(step.reads())
                kept.append(step)
        return replace(self, steps=kept[::-1])

    def evaluate(self, arrays: Sequence[Array]) -> list[Array]:
        """Run the steps as eager calls, keeping every value."""
        known = dict(zip(self.inputs, arrays, strict=True))
        for step in self.steps:
            operands = [known[x] if isinstance(x, Value) else x for x in step.inputs]
            result = step.op(*operands, **step.attributes)
            results = result if isinstance(result, tuple) else (result,)
            known.update(zip(step.outputs, results, strict=True))
        return [known[value] for value in self.outputs]
