"""From bytes to tables and records that are still as Lua had them."""

import io
import math
import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from thnn._typing import Array
from thnn.t7._format import (
    GENERATOR,
    LOADED_STORAGES,
    MAX_DIMENSIONS,
    STORAGES,
    TENSORS,
    WITHOUT_BODY,
    FormatError,
    Tag,
    Task,
    run,
)
from thnn.t7._generator import read_generator
from thnn.t7._lookalikes import identify
from thnn.t7._placeholders import LuaFunction
from thnn.t7._source import BinarySource, ByteOrder

PLAIN = frozenset({Tag.NIL, Tag.NUMBER, Tag.STRING, Tag.BOOLEAN})
COMPOUND = frozenset(Tag) - PLAIN
LARGEST_COUNT = 2**53  # beyond it every double is whole, and says nothing by that


@dataclass(eq=False)
class Table:
    """Whether this is a list or a dict shows only at its end, and a cycle may need it sooner."""

    pairs: list[tuple[Any, Any]] = field(default_factory=list)
    may_be_list: bool = True

    def get(self, key: str | int) -> Any:
        return next((v for k, v in self.pairs if type(k) is type(key) and k == key), None)


@dataclass(eq=False)
class Record:
    """An object other than a tensor or a storage."""

    name: str
    version: int
    body: Any = None


Node = Table | Record | LuaFunction


def decode(text: bytes) -> str | bytes:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text


class Parser:
    """Reads one value, and lists in `nodes` all that can hold others, each after its contents."""

    def __init__(self, source: BinarySource) -> None:
        self.source = source
        self.seen: dict[int, Any] = {}
        self.nodes: list[Node] = []
        # No tensor with elements can be read with longs of the wrong width.
        self.width_is_proven = False

    def value(self) -> Task:
        tag = self.source.integer()
        return self.plain(tag) if tag in PLAIN else (yield from self.compound(tag))

    def plain(self, tag: int) -> Any:
        if tag == Tag.NUMBER:
            number = self.source.double()
            return int(number) if number.is_integer() and abs(number) <= LARGEST_COUNT else number
        if tag == Tag.STRING:
            return decode(self.source.text())
        return None if tag == Tag.NIL else self.source.integer() == 1

    def compound(self, tag: int) -> Task:
        if tag not in COMPOUND:
            raise self.source.error(f"{tag} is not the tag of any value")
        if tag == Tag.OLDEST_FUNCTION:
            return (yield from self.function(None, tag))
        if (index := self.source.integer()) in self.seen:
            return self.seen[index]
        if tag == Tag.TABLE:
            return (yield from self.table(index, self.source.integer()))
        if tag == Tag.OBJECT:
            return (yield from self.instance(index))
        return (yield from self.function(index, tag))

    def table(self, index: int, count: int, keyed: bool = True) -> Task:
        table = self.seen[index] = Table()
        items = []
        for _ in range(self.source.expect(count, 2) * (1 + keyed)):
            tag = self.source.integer()  # a task for each word would slow a vocabulary down
            items.append(self.plain(tag) if tag in PLAIN else (yield self.compound(tag)))
        table.pairs += zip(items[::2], items[1::2], strict=True) if keyed else enumerate(items, 1)
        if any(key is None for key, _ in table.pairs):
            raise self.source.error("a table has nil as a key")
        self.nodes.append(table)
        return table

    def function(self, index: int | None, tag: int) -> Task:
        function = LuaFunction(self.source.text(), None, tag)
        if index is not None:
            self.seen[index] = function
        function.upvalues = yield self.value()
        self.nodes.append(function)
        return function

    def instance(self, index: int) -> Task:
        text, version = self.source.text(), 0
        if stated := re.fullmatch(rb"V (\d{1,9})", text):
            text, version = self.source.text(), int(stated[1])
        name = text.decode(errors="replace")
        if name in STORAGES:
            storage = self.seen[index] = self.source.array(self.source.long(), STORAGES[name])
            LOADED_STORAGES[id(storage)] = storage
        elif name in TENSORS:
            self.seen[index] = yield from self.tensor(TENSORS[name])
        elif name in ("tds.Hash", "tds.Vec"):
            table = yield from self.table(index, self.source.long(), keyed=name == "tds.Hash")
            table.may_be_list = name == "tds.Vec"
        elif name == GENERATOR:
            self.seen[index] = read_generator(self.source)
        elif name == "tds.AtomicCounter":
            self.seen[index] = self.source.long()
        else:
            record = self.seen[index] = Record(name, version)
            if name == "nn.GPU" or (name == "nn.DataParallelTable" and version >= 2):
                yield self.value()  # which devices to use
            if name not in WITHOUT_BODY:
                record.body = yield self.value()
            self.nodes.append(record)
        return self.seen[index]

    def tensor(self, dtype: np.dtype[Any]) -> Task:
        source = self.source
        ndim = source.integer()
        if not 0 <= ndim <= MAX_DIMENSIONS:
            raise source.error(f"a tensor has {ndim} dimensions, expected 0 to {MAX_DIMENSIONS}")
        shape, strides = source.longs(ndim), source.longs(ndim)
        if 0 in shape and source.long_bytes == 4:
            raise source.error("a size is 0, like the upper half of an 8-byte long")
        offset = source.long() - 1
        storage = yield self.value()
        if storage is None:
            storage = np.empty(0, dtype)
        if not is_storage(storage) or storage.dtype != dtype:
            raise source.error(f"a tensor of {dtype} has no storage of that type")
        return self.view(storage, offset, shape, strides) if ndim else np.empty(0, dtype)[:]

    def view(self, storage: Array, offset: int, shape: list[int], strides: list[int]) -> Array:
        size, what = storage.itemsize, f"a tensor of size {shape} and stride {strides}"
        extent = max(math.prod(n or 1 for n in shape), *strides) * size
        if min(*shape, *strides) < 0 or extent > np.iinfo(np.intp).max:
            raise self.source.error(f"there cannot be {what}")
        if 0 in shape:
            return np.empty(0, storage.dtype).reshape(shape)
        last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        if offset < 0 or last >= storage.size:
            raise self.source.error(
                f"{what} at offset {offset + 1} lies outside its storage of {storage.size} elements"
            )
        self.width_is_proven = True
        return np.ndarray(shape, storage.dtype, storage, offset * size, [s * size for s in strides])


def is_storage(value: object) -> bool:
    """Tell a parsed storage from a tensor, which is always a view."""
    return isinstance(value, np.ndarray) and value.base is None


def parse(file: BinaryIO, byteorder: ByteOrder = "little") -> tuple[Any, list[Node]]:
    """Return the next value of a seekable file, and every node in it."""
    start = file.tell()
    head, end = file.read(64), file.seek(0, io.SEEK_END)
    kind = identify(head, byteorder)

    def rewound(long_bytes: int) -> Parser:
        file.seek(start)
        return Parser(kind(file, end, long_bytes, byteorder))

    if kind is not BinarySource:
        parser = rewound(8)
        return run(parser.value(), FormatError), parser.nodes

    # Nothing states the width of a long, but the wrong one derails at the first tensor.
    failures = []
    for long_bytes in 8, 4:
        parser = rewound(long_bytes)
        try:
            root = run(parser.value(), FormatError)
        except FormatError as error:
            if parser.width_is_proven or not parser.source.has_met_a_long:
                raise
            failures.append((file.tell(), str(error)))
        else:
            if long_bytes == 8 or parser.width_is_proven or file.tell() == end:
                return root, parser.nodes
    raise FormatError(max(failures, key=lambda failure: failure[0])[1])
