"""Opening a file for its value."""

import io
import os
from pathlib import Path
from typing import Any, BinaryIO, Literal

from thnn.t7._builder import Builder
from thnn.t7._format import FormatError
from thnn.t7._parser import parse


def load(
    file: str | os.PathLike[str] | BinaryIO, *, byteorder: Literal["little", "big"] = "little"
) -> Any:
    """Return the value in a `.t7` file, given by its path or opened in binary mode.

    Tensors become arrays, tables become lists or dicts, and modules become those of `thnn.nn`, with
    0-based indices. What was shared is still shared. Nothing in the file is ever run.
    ASCII and the width of a long are detected; `byteorder` is that of the machine that saved it.

    Raises FormatError if the file is of another kind or is damaged.
    """
    return read(file, byteorder)


def read(file: Any, byteorder: Literal["little", "big"], unknown: tuple[type, ...] = ()) -> Any:
    """Load a file as if the classes in `unknown`, and their subclasses, were not registered."""
    if byteorder not in ("little", "big"):
        raise ValueError(f"load: byteorder is {byteorder!r}, expected 'little' or 'big'")
    if isinstance(file, str | os.PathLike):
        with Path(file).open("rb") as opened:
            try:
                return read(opened, byteorder, unknown)
            except FormatError as error:
                error.args = (f"{os.fspath(file)}: {error}",)
                raise
    if isinstance(file, io.TextIOBase) or not hasattr(file, "seekable"):
        raise TypeError(f"load: file is {type(file).__name__}, expected a path or a binary file")
    stream = file if file.seekable() else io.BytesIO(file.read())
    start = stream.tell()
    root, nodes = parse(stream, byteorder)
    return Builder(nodes, stream.tell() - start, unknown).get(root)
