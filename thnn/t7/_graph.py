"""Between the running order that a gModule works from and nngraph's web of nodes."""

from collections.abc import Iterable, Sequence
from typing import Any

from thnn.nn import Identity, Module
from thnn.nn._inner import Step
from thnn.t7._fields import Fields
from thnn.t7._placeholders import TableKey, UnknownObject

LUA_STRUCTURE = ("fg", "bg", "innode", "outnode", "forwardnodes", "backwardnodes")
OWN_STRUCTURE = ("_wiring", "_splits", "_annotations")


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


def restore_graph(module: Any) -> None:
    """Wire a gModule whose fields are as they were stored."""
    nodes = vars(module)["forwardnodes"]
    for key in LUA_STRUCTURE:
        vars(module).pop(key, None)
    notes = [(node.data or {}).get("annotations") for node in nodes]
    module._wire(read_steps(nodes), [note if isinstance(note, dict) else {} for note in notes])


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


def without_repeats(module: Any) -> tuple[list[Step], list[Fields]]:
    """Return the steps and their notes. A node takes an input again only through an Identity."""
    steps: list[Step] = []
    notes: list[Fields] = []
    moved: list[int] = []
    for (layer, part, sources), note in zip(module._steps(), module._annotations, strict=True):
        inputs: dict[int, None] = {}
        for source in (moved[x] for x in sources):
            if source in inputs:
                steps.append((Identity().type(module._type), None, [source]))
                notes.append({})
            inputs[len(steps) - 1 if source in inputs else source] = None
        moved.append(len(steps))
        steps.append((layer, part, list(inputs)))
        notes.append(dict(note))
    return steps, notes


def graph_fields(module: Any, fields: Fields) -> Fields:
    """Return a gModule's fields, with the structure that nngraph runs from in place of its own."""
    steps, notes = without_repeats(module)
    data: list[Fields] = []
    for position, (layer, part, inputs) in enumerate(steps):
        data.append(
            {
                "module": layer,
                "selectindex": None if part is None else part + 1,
                "mapindex": two_way(data[source] for source in inputs),
                "annotations": notes[position],
                "forwardNodeId": position + 1,
            }
        )

    links = [(source, n) for n, (_, _, inputs) in enumerate(steps) for source in inputs]
    forward, forwardnodes = graph(data, links)
    backward, nodes = graph(data, [(head, tail) for tail, head in links])
    # Lua reads by recursion. In this order each node refers only to those that it has met already.
    forward.fields["nodes"] = dict(reversed(forward.nodes.items()))
    return {key: value for key, value in fields.items() if key not in OWN_STRUCTURE} | {
        "modules": [layer for layer, _, _ in steps if layer is not None],
        "bg": backward,
        "fg": forward,
        "forwardnodes": forwardnodes,
        "backwardnodes": nodes[::-1],
        "innode": forwardnodes[0],
        "outnode": nodes[-1],
    }
