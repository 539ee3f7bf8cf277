"""The nodes that a graph of modules is declared with."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

__all__ = ["Node"]


@dataclass(eq=False, repr=False)
class Node:
    """A module applied to other nodes. Without a module, it passes its input on, or one item."""

    module: Any = None
    inputs: Sequence[Node] = ()
    selectindex: int | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    _parts: int | None = None

    @property
    def data(self) -> Self:
        """The node itself, since Lua keeps its fields under this name."""
        return self

    def annotate(self, annotations: Mapping[str, Any] | None = None, **more: Any) -> Self:
        """Attach notes. Errors in this node will quote the one called "name"."""
        self.annotations.update(annotations or {}, **more)
        return self

    def split(self, noutput: int) -> Any:
        """Return a node for each item of this node's list: a tuple, or for 1 the node alone."""
        if operator.index(noutput) < 1:
            raise ValueError(f"split: noutput is {noutput}, expected 1 or more")
        whole = Node(inputs=[self], _parts=noutput)
        if noutput == 1:
            return whole
        return tuple(Node(inputs=[whole], selectindex=index) for index in range(noutput))

    def __repr__(self) -> str:
        name = f" {self.annotations['name']!r}" if "name" in self.annotations else ""
        kind = "" if self.module is None else f" of nn.{type(self.module).__name__}"
        return f"<node{name}{kind}>"


def as_nodes(value: object) -> Sequence[Node]:
    """Return the node or nodes that `value` is, and none if it is data."""
    items = value if isinstance(value, (list, tuple)) else [value]
    nodes = [item for item in items if isinstance(item, Node)]
    if nodes and len(nodes) < len(items):
        kinds = ", ".join(type(item).__name__ for item in items)
        raise TypeError(f"the list holds {kinds}, expected only graph nodes, such as module()")
    return nodes
