"""From parsed tables and records to lists, dicts and modules."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from thnn.nn._inner import Component
from thnn.t7._format import MAX_CONTAINER_DEPTH, MAX_DIMENSIONS, MAX_LAYERS, FormatError
from thnn.t7._parser import Node, Record, Table, is_storage
from thnn.t7._placeholders import LuaFunction, TableKey, UnknownModule, UnknownObject
from thnn.t7._registry import Registration, match
from thnn.t7._restore import Restorer

# These spread the work of their first module over GPUs, and load as that module.
WRAPPERS = frozenset({"nn.DataParallelTable", "nn.GPU"})


def is_sequence(table: Table) -> bool:
    keys = {key for key, _ in table.pairs if type(key) is int}
    return table.may_be_list and keys == set(range(1, len(table.pairs) + 1))


def held_layers(nodes: list[Node]) -> set[Record]:
    """Return the records that a container or a graph's node holds, whatever their classes."""
    pairs = [pair for node in nodes if isinstance(node, Table) for pair in node.pairs]
    named = [(key, value) for key, value in pairs if isinstance(key, str)]
    lists = {value for key, value in named if key == "modules" and isinstance(value, Table)}
    held = [value for key, value in named if key == "module"]
    held += [value for table in lists for _, value in table.pairs]
    return {value for value in held if isinstance(value, Record)}


@contextmanager
def blaming(record: Record) -> Iterator[None]:
    """A field can hold anything, so whatever goes wrong in converting one is the file's fault."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"a stored {record.name} is malformed: {cause}") from error


def measure(
    module: Component, known: dict[int, tuple[int, int]], level: int = 0
) -> tuple[int, int]:
    """Return how deep a module's containers go and how many layers they hold, within the limits."""
    if id(module) not in known and level <= MAX_CONTAINER_DEPTH:
        depth, layers = 0, 1
        for child in getattr(module, "modules", ()):
            child_depth, child_layers = measure(child, known, level + 1)
            depth, layers = max(depth, child_depth + 1), layers + child_layers
        known[id(module)] = depth, layers
    depth, layers = known.get(id(module), (0, 1))
    if level + depth > MAX_CONTAINER_DEPTH:
        raise ValueError(f"it holds itself, or containers more than {MAX_CONTAINER_DEPTH} deep")
    if layers > MAX_LAYERS:
        raise ValueError(f"it holds more than {MAX_LAYERS} layers")
    return depth, layers


class Builder:
    """Makes every object empty before it fills any, so that cycles need no special care."""

    def __init__(self, nodes: list[Node], file_bytes: int, unknown: tuple[type, ...] = ()) -> None:
        self.unknown = unknown
        self.built: dict[Node, Any] = {}
        self.registrations: dict[Record, Registration] = {}
        self.bodies: set[Table] = set()
        self.held = held_layers(nodes)
        for node in nodes:
            self.built[node] = self.blank(node)

        modules = []
        for node in nodes:
            made = self.built[node]
            if isinstance(node, Table):
                self.fill(node)
            elif isinstance(node, LuaFunction):
                node.upvalues = self.get(node.upvalues)
            elif node.name in WRAPPERS:
                continue
            elif isinstance(made, UnknownObject):
                made.fields = self.get(node.body)
            else:
                modules.append(node)
        with np.errstate(all="ignore"):  # memory that was never set holds anything
            self.restore(modules, Restorer(file_bytes))

    def get(self, value: Any) -> Any:
        return self.built[value] if isinstance(value, Table | Record) else value

    def blank(self, node: Node) -> Any:
        if isinstance(node, LuaFunction):
            return node
        if isinstance(node, Table):
            return [] if is_sequence(node) else {}
        with blaming(node):
            return self.blank_object(node)

    def blank_object(self, record: Record) -> Any:
        body = record.body if isinstance(record.body, Table) else Table()
        if body in self.bodies:  # Torch7 never does this, and each object would cost the whole
            raise ValueError("it has the very table of fields of another object")
        self.bodies.add(body)
        if record.name in WRAPPERS:
            modules = body.get("modules")
            if not isinstance(modules, Table) or not isinstance(modules.get(1), Record):
                raise ValueError("it holds no module")
            return self.built[modules.get(1)]

        outline = {k: ... if isinstance(v, Node) else v for k, v in body.pairs if type(k) is str}
        if registration := match(record.name, outline, self.unknown):
            self.registrations[record] = registration
            return registration.cls.__new__(registration.cls)
        is_layer = record.name.startswith(("nn.", "cudnn.")) or "output" in outline
        if body is not record.body or not (is_layer or record in self.held):
            return UnknownObject(record.name, record.version)
        module = UnknownModule()
        module._origin = record.name, record.version
        return module

    def fill(self, table: Table) -> None:
        made = self.built[table]
        if isinstance(made, list):
            made += [self.get(value) for _, value in sorted(table.pairs, key=lambda pair: pair[0])]
        else:
            made.update(self.items(table))

    def items(self, table: Table) -> Iterator[tuple[Any, Any]]:
        numbers = {key for key, _ in table.pairs if type(key) is int}
        for stored, value in table.pairs:
            key = self.get(stored)
            if isinstance(key, list | dict | np.ndarray) or (type(key) is bool and key in numbers):
                key = TableKey(key)
            yield key, self.get(value)

    def fields(self, record: Record) -> dict[Any, Any]:
        if not isinstance(record.body, Table):
            raise TypeError("it has no table of fields")
        fields = {name: value for name, value in self.items(record.body) if value is not None}
        for name, value in fields.items():
            if is_storage(value) and value.dtype == np.int64 and value.size <= MAX_DIMENSIONS:
                fields[name] = tuple(value.tolist())
        return fields

    def restore(self, records: list[Record], restorer: Restorer) -> None:
        for record in records:
            module = self.built[record]
            with blaming(record):
                if registration := self.registrations.get(record):
                    fields = {k: v for k, v in self.fields(record).items() if isinstance(k, str)}
                    restorer.restore(module, registration, fields)
                else:
                    restorer.restore_unknown(module, self.fields(record))
        sizes: dict[int, tuple[int, int]] = {}
        for record in records:
            with blaming(record):
                measure(self.built[record], sizes)
