"""What an ONNX file holds, as plain data, and what that computes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from thnn._typing import Array, DType
from thnn.graph._inner import Recording, Traced
from thnn.onnx._import import (  # noqa: F401 (they fill the table)
    _elementwise,
    _indexing,
    _layers,
    _recurrent,
    _reduction,
    _resize,
    _shape,
    _windows,
)
from thnn.onnx._import._registry import RULES

TYPES = "float32", "float64", "int32", "int64", "bool"
CAST_TYPES = "float16", "int8", "int16", "uint8", "uint16", "uint32", "uint64"  # if Cast reads them
BLIND = {"Shape": 0, "Size": 0, "CastLike": 1}  # the input of which they read no element


class Port(NamedTuple):
    """An input or output. A length that varies is a name, and a shape that is not given is None."""

    name: str
    dtype: DType | str  # a name, if NumPy has none
    shape: tuple[int | str, ...] | None

    def __str__(self) -> str:
        lengths = "..." if self.shape is None else ", ".join(map(str, self.shape))
        return f"{self.dtype}[{lengths}]"


class Node(NamedTuple):
    """An input or output that is absent has an empty name."""

    name: str
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


@dataclass
class Network:
    """Each node is needed, and comes before those that read its outputs."""

    opset: int
    inputs: list[Port]
    outputs: list[Port]
    nodes: list[Node]
    constants: dict[str, Array]
    types: dict[str, str]  # of the values for which the file states one

    def __post_init__(self) -> None:
        self._needed = {port.name for port in self.outputs}
        self._needed.update(name for node in self.nodes for name in node.inputs if name)

    def unsupported(self) -> list[str]:
        found: list[str] = []
        computed = {port.name for port in self.outputs}
        for node in self.nodes:
            found += self._unsupported_in(node)
            computed.update(node.inputs if node.operator != "Cast" else ())
        for name, kind in self.types.items():
            if kind not in TYPES and (name in computed or kind not in CAST_TYPES):
                found.append(f"the type {kind}")
        return list(dict.fromkeys(found))

    def _unsupported_in(self, node: Node) -> Iterator[str]:
        if (rule := RULES.get(node.operator)) is None:
            yield f"the operator {node.operator}"
            return
        fixed = {
            parameter: self.constants[name].tolist()
            for parameter, name in zip(rule.parameters, node.inputs, strict=False)
            if parameter in rule.limits and name in self.constants
        }
        for name, value in (node.attributes | fixed).items():
            if not rule.admits(name, value):
                shown = f"={value!r:.60}" if name in rule.limits else ""
                yield f"{node.operator} with {name}{shown}"

    def deciding(self) -> set[str]:
        """Return the names of the values whose elements some rule needs to know."""
        names: set[str] = set()
        for node in reversed(self.nodes):
            places = RULES[node.operator].known
            if names.intersection(node.outputs):
                places = set(range(len(node.inputs))) - {BLIND.get(node.operator)}
            names.update(name for i, name in enumerate(node.inputs) if name and i in places)
        return names

    def folded(self) -> "Network":
        """Return the network without the nodes that read only constants."""
        values, nodes = dict(self.constants), []
        for node in self.nodes:
            if all(name in values for name in node.inputs if name):
                self._apply(node, values)
            else:
                nodes.append(node)
        rest = Network(self.opset, self.inputs, self.outputs, nodes, {}, {})
        rest.constants = {name: values[name] for name in rest._needed & values.keys()}
        return rest

    def follow(self, inputs: Iterable[Any], recording: Recording) -> list[Any]:
        """Return the outputs. Whatever depends on no traced input is computed at once."""
        names = (port.name for port in self.inputs)
        values = self.constants | dict(zip(names, inputs, strict=True))
        for node in self.nodes:
            recording.path = node.name
            self._apply(node, values)
        return [values[port.name] for port in self.outputs]

    def _apply(self, node: Node, values: dict[str, Any]) -> None:
        rule = RULES[node.operator]
        count = 1 + max(i for i, name in enumerate(node.outputs) if name in self._needed)
        facts = {"opset": self.opset, "outputs": count, "written": len(node.outputs)}
        keywords = {k: v for k, v in (node.attributes | facts).items() if k in rule.parameters}
        try:
            result = rule.function(*(values[x] if x else None for x in node.inputs), **keywords)
            results: Sequence[Any] = result if isinstance(result, tuple) else [result]
            for name, y in zip(node.outputs[:count], results[:count], strict=True):
                values[name] = y if isinstance(y, Traced) else np.asarray(y)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            kind = IndexError if isinstance(error, IndexError) else ValueError
            raise kind(f"in the node {node.name} ({node.operator}): {error}") from error
