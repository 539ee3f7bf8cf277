"""From Python values to a file."""

import io
import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, Literal

import numpy as np

from thnn import Generator
from thnn._files import replacing
from thnn._typing import Array
from thnn.dynamic import Tensor
from thnn.nn._inner import Component, locate
from thnn.t7._export import Exporter
from thnn.t7._format import GENERATOR, LOADED_STORAGES, WITHOUT_BODY, Tag, Task, class_name, run
from thnn.t7._generator import generator_bytes
from thnn.t7._lua import Storage
from thnn.t7._placeholders import LuaFunction, TableKey, UnknownObject
from thnn.t7._sink import AsciiSink, BinarySink

SINKS = {"binary": BinarySink, "ascii": AsciiSink}


def save(
    file: str | os.PathLike[str] | BinaryIO,
    value: Any,
    format: Literal["binary", "ascii"] = "binary",
) -> None:
    """Write a value for Torch7 or `load` to read, to a path or to a file opened in binary mode.

    It may hold None, booleans, numbers, strings, bytes, arrays, lists, tuples, dicts, generators,
    the modules of `thnn.nn`, and whatever `load` returned. Anything else raises TypeError before a
    byte is written. A file at the path is replaced in one step, or not at all. A warning names any
    module that Torch7 could not run.
    """
    if format not in SINKS:
        raise ValueError(f"save: format is {format!r}, expected 'binary' or 'ascii'")
    is_path = isinstance(file, str | os.PathLike)
    if not is_path and (isinstance(file, io.TextIOBase) or not hasattr(file, "write")):
        raise TypeError(f"save: file is {type(file).__name__}, expected a path or a binary file")
    sink = SINKS[format]()
    run((writer := Writer(sink)).value(value), ValueError)
    if obstacles := writer.exporter.obstacles:
        warnings.warn(f"save: only thnn will run this file: {'; '.join(obstacles)}", stacklevel=2)
    if isinstance(file, str | os.PathLike):
        with replacing(file) as opened:
            pour(sink, opened)
    else:
        pour(sink, file)


def pour(sink: BinarySink, file: BinaryIO) -> None:
    for chunk in sink.chunks():
        rest = memoryview(chunk)
        while rest:  # an unbuffered file may take only a part
            rest = rest[file.write(rest) :]


class Writer:
    """Writes each object once, and its number wherever it appears again."""

    def __init__(self, sink: BinarySink) -> None:
        self.sink, self.exporter = sink, Exporter()
        # Holds the objects too, since an id is unique only while they live.
        self.seen: dict[tuple[int, bool], tuple[int, object]] = {}

    def is_new(self, tag: int, value: object, as_storage: bool = False) -> bool:
        count = len(self.seen)
        index, _ = self.seen.setdefault((id(value), as_storage), (count + 1, value))
        self.sink.integer(tag)
        self.sink.integer(index)
        return index > count

    def header(self, name: str, version: int = 1) -> None:
        if version:
            self.sink.text(b"V %d" % version)
        self.sink.text(name.encode())

    def value(self, value: Any) -> Task:
        sink = self.sink
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            value = value.item()
        match value:
            case None:
                sink.integer(Tag.NIL)
            case bool():
                sink.integer(Tag.BOOLEAN)
                sink.integer(value)
            case numbers.Real():
                if isinstance(value, int) and int(float(value)) != value:
                    raise ValueError(f"save: Lua's numbers cannot hold {value} exactly")
                sink.integer(Tag.NUMBER)
                sink.double(float(value))
            case str() | bytes():
                sink.integer(Tag.STRING)
                sink.text(value.encode() if isinstance(value, str) else value)
            case np.ndarray() if id(value) in LOADED_STORAGES and value.ndim == 1:
                self.storage(value)
            case np.ndarray() | Tensor():
                if self.is_new(Tag.OBJECT, value):
                    self.tensor(np.asarray(value))
            case Storage():
                self.storage(value.elements)
            case Generator():
                if self.is_new(Tag.OBJECT, value):
                    self.header(GENERATOR)
                    sink.array(generator_bytes(value))
            case TableKey():
                yield from self.value(value.value)
            case list() | tuple():
                yield from self.table(value, enumerate(value, 1))
            case Mapping():
                yield from self.table(value, value.items())
            case Component() | UnknownObject():
                if self.is_new(Tag.OBJECT, value):
                    stored = self.exporter.export(value)
                    self.header(stored.typename, stored.version)
                    if stored.typename not in WITHOUT_BODY:
                        yield self.value(stored.fields)
            case LuaFunction():
                if value._tag == Tag.OLDEST_FUNCTION:
                    sink.integer(value._tag)
                elif not self.is_new(value._tag, value):
                    return
                sink.text(value.bytecode)
                yield self.value(value.upvalues)
            case _:
                raise TypeError(f"save: a .t7 file cannot hold {type(value).__name__}")

    def table(self, table: object, items: Iterable[tuple[Any, Any]]) -> Task:
        if not self.is_new(Tag.TABLE, table):
            return
        pairs = [(key, value) for key, value in items if value is not None]
        self.sink.integer(len(pairs))
        for key, value in pairs:
            if key is None or key != key:
                raise ValueError(f"save: a Lua table cannot have {key} as a key")
            yield self.value(key)
            yield self.value(value)

    def tensor(self, array: Array) -> None:
        if array.dtype == bool:
            array = array.astype(np.uint8)
        if not array.dtype.isnative or min(array.strides, default=0) < 0:
            array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        self.header(class_name(array.dtype))
        if not array.size:
            self.sink.integer(0)
            self.sink.longs(1)
            self.sink.integer(Tag.NIL)
            return
        storage, place = locate(array)
        self.sink.integer(array.ndim)
        self.sink.longs(*place.shape)
        self.sink.longs(*(max(stride, 0) for stride in place.strides))
        self.sink.longs(place.offset + 1)
        self.storage(storage)

    def storage(self, storage: Array) -> None:
        if self.is_new(Tag.OBJECT, storage, as_storage=True):
            self.header(class_name(storage.dtype, "Storage"))
            self.sink.longs(storage.size)
            self.sink.array(storage.ravel("K"))
