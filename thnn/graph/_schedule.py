"""Runs a graph forward, calling the ops' definitions without their checks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn._typing import Array
from thnn.graph._form import Graph, Operand, Value
from thnn.ops._inner import Backward, Result, as_operand


class Instruction(NamedTuple):
    """A step, with positions in a list of registers in place of its values."""

    name: str
    definition: Callable[..., Result]
    attributes: dict[str, Any]
    reads: list[int]
    writes: list[int]
    expired: list[int]  # which nothing reads from here on


class Schedule:
    """A graph's steps, laid out so that each value is dropped after its last use."""

    def __init__(self, graph: Graph) -> None:
        values = [*graph.inputs, *(value for step in graph.steps for value in step.outputs)]
        self.register = {value: position for position, value in enumerate(values)}
        self._constants: list[Any] = [None] * len(values)
        self._outputs = [self.register[value] for value in graph.outputs]
        self._instructions = []

        needed = set(graph.outputs)
        for step in reversed(graph.steps):
            expired = {*step.reads(), *step.outputs} - needed
            needed |= expired
            self._instructions.append(
                Instruction(
                    step.name,
                    step.op._definition,
                    step.attributes,
                    self._registers_of(step.inputs),
                    self._registers_of(step.outputs),
                    sorted(self.register[value] for value in expired),
                )
            )
        self._instructions.reverse()

    def _registers_of(self, operands: Sequence[Operand]) -> list[int]:
        # As in an eager call, numbers become arrays if no array gives them a dtype.
        bare = not any(isinstance(x, Value | np.ndarray) for x in operands)
        positions = []
        for x in operands:
            if isinstance(x, Value):
                positions.append(self.register[x])
            else:
                positions.append(len(self._constants))
                self._constants.append(np.asarray(x) if bare and x is not None else as_operand(x))
        return positions

    def run(
        self, arrays: Sequence[Array], backwards: list[tuple[Backward | None, bool]] | None = None
    ) -> list[Array]:
        """Return the outputs, which may be views of anything.

        `backwards` gets each step's backward pass, and whether that takes a tuple.
        """
        registers = self._constants.copy()
        registers[: len(arrays)] = arrays
        read = registers.__getitem__
        for name, definition, attributes, reads, writes, expired in self._instructions:
            try:
                result, backward = definition(*map(read, reads), **attributes)
            except Exception as error:
                error.add_note(f"in the node {name}")
                raise
            if isinstance(result, tuple):
                for position, each in zip(writes, result, strict=True):
                    registers[position] = np.asarray(each)
            else:
                registers[writes[0]] = np.asarray(result)
            if backwards is not None:
                backwards.append((backward, isinstance(result, tuple)))
            result = backward = each = None  # or their memory would last through the next step
            for position in expired:
                registers[position] = None
        return [registers[position] for position in self._outputs]
