"""Between the running order that a gModule works from and nngraph's web of nodes."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from thnn.nn import Module
from thnn.t7._classes import Fields
from thnn.t7._placeholders import TableKey, UnknownObject

Step: TypeAlias = tuple[Module | None, int | None, list[int]]

GRAPH_FIELDS = ("fg", "bg", "innode", "outnode", "forwardnodes", "backwardnodes")


def sequence(table: Any) -> list[Any]:
    """Return the entries 1..n of a table that may have others too."""
    if isinstance(table, list):
        return table
    items: list[Any] = []
    while len(items) + 1 in table:
        items.append(table[len(items) + 1])
    return items


def read_steps(forwardnodes: Sequence[UnknownObject]) -> list[Step]:
    steps: list[Step] = []
    positions: dict[int, int] = {}
    for node in forwardnodes:
        data = node.data or {}
        module, part = data.get("module"), data.get("selectindex")
        inputs = [positions.get(id(source), -1) for source in sequence(data.get("mapindex", []))]
        if -1 in inputs:
            raise ValueError(f"node {len(steps) + 1} runs before one of its inputs")
        if not isinstance(module, Module | None):
            raise TypeError(f"node {len(steps) + 1} holds {type(module).__name__}, not a module")
        positions[id(node.data)] = len(steps)
        steps.append((module, None if part is None else part - 1, inputs))
    return steps


def two_way(items: Iterable[Any]) -> dict[Any, Any]:
    """Return the table that the graph package uses as an ordered set."""
    table: dict[Any, Any] = {}
    for position, item in enumerate(items, 1):
        table[position], table[TableKey(item)] = item, position
    return table


def graph(
    data: list[Fields], links: list[tuple[int, int]]
) -> tuple[UnknownObject, list[UnknownObject]]:
    """Return a graph.Graph with an edge for each link, and its nodes."""
    nodes = [
        UnknownObject("nngraph.Node", 1, {"data": d, "id": n, "visited": False, "marked": False})
        for n, d in enumerate(data, 1)
    ]
    children: list[list[UnknownObject]] = [[] for _ in nodes]
    edges = []
    for tail, head in links:
        children[tail].append(nodes[head])
        edges.append(UnknownObject("graph.Edge", 1, {"from": nodes[tail], "to": nodes[head]}))
    for node, heads in zip(nodes, children, strict=True):
        node.fields["children"] = two_way(heads)
    fields = {"nodes": two_way(nodes), "edges": two_way(edges)}
    return UnknownObject("graph.Graph", 1, fields), nodes


def graph_fields(steps: Sequence[Step]) -> Fields:
    """Return the fields that nngraph's gModule runs from."""
    data: list[Fields] = []
    for number, (module, part, inputs) in enumerate(steps, 1):
        mapindex = two_way(data[source] for source in inputs)
        data.append(
            {"module": module, "mapindex": mapindex, "annotations": {}, "forwardNodeId": number}
        )
        if part is not None:
            data[-1]["selectindex"] = part + 1

    links = [(source, n) for n, (_, _, inputs) in enumerate(steps) for source in inputs]
    forward, forwardnodes = graph(data, links)
    backward, nodes = graph(data, [(head, tail) for tail, head in links])
    # Lua reads by recursion. In this order each node refers only to those that it has met already.
    forward.fields["nodes"] = dict(reversed(forward.nodes.items()))
    return {
        "bg": backward,
        "fg": forward,
        "forwardnodes": forwardnodes,
        "backwardnodes": nodes[::-1],
        "innode": forwardnodes[0],
        "outnode": nodes[-1],
        "verbose": False,
    }
