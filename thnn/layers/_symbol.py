"""Symbols: variables, and the results of op calls that have been noted instead of run."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from thnn import ops
from thnn._typing import Array, Shape
from thnn.layers._scopes import next_op_name
from thnn.layers._table import call_text, table
from thnn.ops._inner import Op, Operators, as_operand

Role: TypeAlias = Literal["input", "parameter", "state"]
Initializer: TypeAlias = Callable[[Shape], Array | float]
Sizer: TypeAlias = Callable[[Shape], Sequence[Shape]]
"""Takes the shape of a layer's data, and returns those of the op's further arrays."""


class Symbol(Operators):
    """An array to come. Make one with `variable`, a layer, or an op or operator on other symbols.

    `print(symbol)` shows a table of all that it depends on.
    """

    __slots__ = ("_name",)

    _precedence = 3

    def __init__(self, name: str) -> None:
        if type(self) is Symbol:
            raise TypeError("symbols come from `variable`, layers and ops")
        self._name = name

    @property
    def name(self) -> str:
        """The qualified name. Results of an op that has several end in `[0]`, `[1]` and so on."""
        return self._name

    def list_arguments(self) -> list[str]:
        """Return the names of the variables that this depends on, in order of first use."""
        return [variable.name for variable in variables_of(nodes_of([self]), [self])]

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        return Node._of(op, arrays, attributes)._results(next_op_name())

    def _no_values(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"the symbol {self._name} has no values or shape until it is compiled: use thnn.ops "
            "on it, not NumPy, `if` or `for`"
        )

    __array__ = __bool__ = __float__ = __iter__ = _no_values

    def __repr__(self) -> str:
        return f"<symbol {self._name}>"

    def __str__(self) -> str:
        nodes = nodes_of([self])
        variables = [(x.name, x._role, "") for x in variables_of(nodes, [self])]
        calls = [(n.name, n.op.__name__, call_text(n.inputs, n.attributes)) for n in nodes]
        return table(("name", "kind", "arguments"), [*variables, *calls])


class Variable(Symbol):
    """An array that each call supplies, or else that the program keeps and `initial` starts."""

    __slots__ = ("_initial", "_role", "_shape")

    def __init__(
        self, name: str, role: Role, initial: Initializer | None = None, shape: Shape | None = None
    ) -> None:
        super().__init__(name)
        self._role, self._initial, self._shape = role, initial, shape


class Output(Symbol):
    """A node's result, or the one at `position` if it has a tuple."""

    __slots__ = ("_node", "_position")

    def __init__(self, node: "Node", position: int | None = None) -> None:
        super().__init__(node.name if position is None else f"{node.name}[{position}]")
        self._node, self._position = node, position


@dataclass(eq=False, repr=False)
class Node:
    """A call of an op."""

    op: Op
    inputs: list[Any]  # symbols, arrays, numbers and None
    attributes: dict[str, Any]
    count: int | None  # of the results, if they are a tuple
    sizer: Sizer | None
    name: str = ""
    serial: int = field(default_factory=itertools.count().__next__)

    @classmethod
    def _of(
        cls, op: Op, arrays: Sequence[Any], attributes: dict[str, Any], sizer: Sizer | None = None
    ) -> "Node":
        """Check what can be checked without shapes, so that a bad call draws no name."""
        settings = op._settings(attributes)
        try:
            for name, value in attributes.items():
                parts = value if isinstance(value, tuple | list) else (value,)
                if any(isinstance(part, Symbol) for part in parts):
                    raise TypeError(f"{name} holds a symbol, expected a constant")
            inputs = [x if isinstance(x, Symbol) else as_operand(x) for x in arrays]
            count = op._count_rule(**settings) if op._count_rule else None
        except (TypeError, ValueError) as error:
            raise type(error)(f"{op.__name__}: {error}") from None
        # An eager call would not notice later changes to its arguments either.
        inputs = [x if i in updated_by(op) else snapshot(x) for i, x in enumerate(inputs)]
        return cls(op, inputs, {k: snapshot(v) for k, v in attributes.items()}, count, sizer)

    def _results(self, name: str) -> Any:
        """Name the node, and return its symbol or tuple of symbols."""
        self.name = name
        if self.count is None:
            return Output(self)
        return tuple(Output(self, position) for position in range(self.count))


def updated_by(op: Op) -> tuple[int, ...]:
    """Return the positions of the arrays that an op writes to in training."""
    return (3, 4) if op is ops.batch_norm else ()


def snapshot(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list | tuple | np.ndarray) else value


def nodes_of(symbols: Iterable[Symbol]) -> list[Node]:
    """Return all that the symbols depend on, in the order of the calls.

    That is the order in which eager calls would draw random numbers.
    """
    found, waiting = set(), list(symbols)
    while waiting:
        symbol = waiting.pop()
        if isinstance(symbol, Output) and symbol._node not in found:
            found.add(symbol._node)
            waiting += symbol._node.inputs
    return sorted(found, key=lambda node: node.serial)


def variables_of(nodes: Iterable[Node], outputs: Iterable[Symbol]) -> list[Variable]:
    used = itertools.chain(*(node.inputs for node in nodes), outputs)
    return list(dict.fromkeys(x for x in used if isinstance(x, Variable)))
