"""The one graph form: a flat list of op calls, in which every shape and dtype is known.

Symbols and `nn` models are turned into it. Programs and ONNX files are made from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from thnn._typing import Array, Shape
from thnn.ops._inner import Op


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


@dataclass(eq=False)
class Graph:
    """Each value is an input or is made by one step, which comes before all that read it."""

    inputs: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    def pruned(self) -> "Graph":
        """Return the graph without the steps that no output depends on."""
        needed, kept = set(self.outputs), []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed.update(step.reads())
                kept.append(step)
        return Graph(self.inputs, kept[::-1], self.outputs)

    def evaluate(self, arrays: Sequence[Array]) -> list[Array]:
        """Run the steps as eager calls, keeping every value."""
        known = dict(zip(self.inputs, arrays, strict=True))
        for step in self.steps:
            operands = [known[x] if isinstance(x, Value) else x for x in step.inputs]
            result = step.op(*operands, **step.attributes)
            results = result if isinstance(result, tuple) else (result,)
            known.update(zip(step.outputs, results, strict=True))
        return [known[value] for value in self.outputs]
