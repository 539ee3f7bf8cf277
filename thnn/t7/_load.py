"""From parsed tables and records to lists, dicts and modules."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from thnn.nn._component import Component
from thnn.t7._classes import Fields, admits, find_class
from thnn.t7._format import FormatError
from thnn.t7._parser import Node, Record, Table, is_storage, parse
from thnn.t7._placeholders import LuaFunction, TableKey, UnknownModule, UnknownObject
from thnn.t7._restore import Restorer

# These spread the work of their first module over GPUs, and load as that module.
WRAPPERS = frozenset({"nn.DataParallelTable", "nn.GPU"})


def load(file: str | os.PathLike[str] | BinaryIO) -> Any:
    """Return the value in a `.t7` file, given by its path or opened in binary mode.

    Tensors become arrays, tables become lists or dicts, and modules become those of `thnn.nn`, with
    0-based indices. What was shared is still shared. Nothing in the file is ever run.

    Raises FormatError if the file is of another kind or is damaged.
    """
    if isinstance(file, str | os.PathLike):
        with Path(file).open("rb") as opened:
            try:
                return load(opened)
            except FormatError as error:
                error.args = (f"{os.fspath(file)}: {error}",)
                raise
    if isinstance(file, io.TextIOBase) or not hasattr(file, "seekable"):
        raise TypeError(f"load: file is {type(file).__name__}, expected a path or a binary file")
    root, nodes = parse(file if file.seekable() else io.BytesIO(file.read()))
    return Builder(nodes).get(root)


def is_sequence(table: Table) -> bool:
    keys = {key for key, _ in table.pairs if type(key) is int}
    return table.may_be_list and keys == set(range(1, len(table.pairs) + 1))


@contextmanager
def blaming(record: Record) -> Iterator[None]:
    """A field can hold anything, so whatever goes wrong in converting one is the file's fault."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"a stored {record.name} is malformed: {cause}") from error


class Builder:
    """Makes every object empty before it fills any, so that cycles need no special care."""

    def __init__(self, nodes: list[Node]) -> None:
        self.built: dict[Node, Any] = {}
        for node in nodes:
            self.built[node] = self.blank(node)
        for node in nodes:
            if isinstance(node, Table):
                self.fill(node)
            elif isinstance(node, LuaFunction):
                node.upvalues = self.get(node.upvalues)

        records = [node for node in nodes if isinstance(node, Record) and node.name not in WRAPPERS]
        modules = []
        for record in records:
            made = self.built[record]
            if isinstance(made, UnknownObject):
                made.fields = self.get(record.body)
            else:
                with blaming(record):
                    vars(made).update(self.fields(record, type(made)))
                modules.append(record)
        restorer = Restorer()
        for record in modules:
            with blaming(record):
                restorer.restore(self.built[record])

    def get(self, value: Any) -> Any:
        return self.built[value] if isinstance(value, Table | Record) else value

    def blank(self, node: Node) -> Any:
        if isinstance(node, LuaFunction):
            return node
        if isinstance(node, Table):
            return [] if is_sequence(node) else {}
        body = node.body if isinstance(node.body, Table) else Table()
        if node.name in WRAPPERS:
            with blaming(node):
                return self.built[body.get("modules").get(1)]
        if cls := find_class(node.name, body.get):
            return cls.__new__(cls)
        is_layer = node.name.startswith(("nn.", "cudnn.")) or body.get("output") is not None
        if not is_layer or body is not node.body:
            return UnknownObject(node.name, node.version)
        module = UnknownModule()
        module._origin = node.name, node.version
        return module

    def fill(self, table: Table) -> None:
        made = self.built[table]
        if isinstance(made, list):
            made += [self.get(value) for _, value in sorted(table.pairs, key=lambda pair: pair[0])]
            return
        numbers = {key for key, _ in table.pairs if type(key) is int}
        for stored, value in table.pairs:
            key = self.get(stored)
            if isinstance(key, list | dict | np.ndarray) or (type(key) is bool and key in numbers):
                key = TableKey(key)
            made[key] = self.get(value)

    def fields(self, record: Record, cls: type[Component]) -> Fields:
        if not isinstance(record.body, Table):
            raise TypeError("it has no table of fields")
        fields = {}
        for name, value in record.body.pairs:
            if admits(cls, name) and not isinstance(value, LuaFunction):
                is_size = is_storage(value) and value.dtype == np.int64
                fields[name] = tuple(value.tolist()) if is_size else self.get(value)
        return fields
