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
    several: bool = False  # whether the op returns a tuple

    @property
    def settings(self) -> dict[str, Any]:
        """The attributes, with the op's defaults for those left out."""
        return self.op._attributes | self.attributes

    def reads(self) -> Iterator[Value]:
        return (operand for operand in self.inputs if isinstance(operand, Value))

    def reading(self, others: Mapping[Value, Operand]) -> "Step":
        """Return the step with other operands in the place of some values."""
        inputs = [others.get(x, x) if isinstance(x, Value) else x for x in self.inputs]
        return replace(self, inputs=inputs)

    @property
    def note(self) -> str:
        """What an error in this step says of its place."""
        return f"in the node {self.name}"

    def results(self, operands: Sequence[Any]) -> list[Array]:
        """Call the op's definition, without its checks."""
        try:
            result = self.op._definition(*operands, **self.attributes)
        except Exception as error:
            error.add_note(self.note)
            raise
        return [*map(np.asarray, result if isinstance(result, tuple) else (result,))]

    def follow_rule(self) -> bool:
        """Set the outputs, if the op's shape rule and a common dtype settle what they are."""
        shapes = [None if x is None else getattr(x, "shape", ()) for x in self.inputs]
        ruled = self.op._shape(shapes, self.attributes)
        dtypes = {x.dtype for x in self.inputs if isinstance(x, Value | np.ndarray)}
        uniform = len(dtypes) == 1 and dtypes.issubset(FLOATS) and "dtype" not in self.attributes
        if not uniform or self.op._indexed or not isinstance(ruled, tuple | list):
            return False
        (dtype,), several = dtypes, isinstance(ruled, list)
        if several and self.is_foreign():
            return False
        results: Any = ruled if several else [ruled]
        self.set_outputs([(shape, dtype) for shape in results], several)
        return True

    def set_outputs(self, forms: Sequence[tuple[Shape, np.dtype[Any]]], several: bool) -> None:
        names = (f"{self.name}[{i}]" if several else self.name for i in range(len(forms)))
        self.outputs = [Value(name, *form) for name, form in zip(names, forms, strict=True)]
        self.several = several

    def is_foreign(self) -> bool:
        """Whether it runs code from outside thnn."""
        return not isinstance(self.op, LibraryOp) and not self.op._native

    def is_repeatable(self) -> bool:
        """Whether a second run gives the same result and changes nothing."""
        return not (self.is_foreign() or self.op._has_effect or self.settings.get("training"))

    def suits_routines(self) -> bool:
        """Whether its values have some elements, and apart from positions one floating dtype."""
        dtype = self.outputs[0].dtype
        allowed = (dtype, np.int64) if self.op._indexed else (dtype,)
        return dtype in FLOATS and all(
            x.dtype in allowed and 0 not in x.shape and len(x.shape) <= MOST_AXES
            for x in (*self.reads(), *self.outputs)
        )

    def is_native(self) -> bool:
        """Whether routines do all of its work."""
        return self.op._native and any(self.reads()) and self.suits_routines()


@dataclass(eq=False)
class Graph:
    """A value is an input, or fixed, or made by one step, which comes before all that read it.

    A backward pass also reads the values that its forward pass has kept.
    """

    inputs: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    kept: Sequence[Value] = ()
    # Values that lie in arrays of the user's, such as parameters. A step may make one there.
    fixed: dict[Value, Array] = field(default_factory=dict)
    # How values should lie in memory, if not in C order by themselves. No result depends on it.
    channels_last: Set[Value] = frozenset()
    parts: Mapping[Value, tuple[Value, tuple[slice, ...]]] = field(default_factory=dict)

    def pruned(self) -> "Graph":
        """Return the graph without the steps that change nothing that outlasts it."""
        needed, steps = {*self.outputs, *self.kept, *self.fixed}, []
        for step in reversed(self.steps):
            if step.op._has_effect or needed.intersection(step.outputs):
                needed.update(step.reads())
                steps.append(step)
        return replace(self, steps=steps[::-1])

    def evaluate(self, arrays: Sequence[Array]) -> list[Array]:
        """Run the steps as eager calls, keeping every value."""
        known = self.fixed | dict(zip(self.inputs, arrays, strict=True))
        for step in self.steps:
            operands = [known[x] if isinstance(x, Value) else x for x in step.inputs]
            result = step.op(*operands, **step.attributes)
            results = result if isinstance(result, tuple) else (result,)
            known.update(zip(step.outputs, results, strict=True))
        return [known[value] for value in self.outputs]
