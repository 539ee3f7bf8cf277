"""Numbers, texts and arrays to a binary or an ASCII file."""

import struct
from collections.abc import Iterator

import numpy as np

from thnn._typing import Array

CHUNK_ELEMENTS = 1 << 18


class BinarySink:
    """Gathers a file's pieces, so that a value that cannot be saved is met before any is written.

    Arrays are only referred to, never copied.
    """

    def __init__(self) -> None:
        self.pieces: list[bytearray | Array] = [bytearray()]

    def put(self, data: bytes) -> None:
        if not isinstance(last := self.pieces[-1], bytearray):
            self.pieces.append(last := bytearray())
        last += data

    def integer(self, value: int) -> None:
        self.put(value.to_bytes(4, "little", signed=True))

    def longs(self, *values: int) -> None:
        self.array(np.array(values, np.int64))

    def double(self, value: float) -> None:
        self.put(struct.pack("<d", value))

    def text(self, text: bytes) -> None:
        self.integer(len(text))
        self.put(text)

    def array(self, vector: Array) -> None:
        self.pieces.append(vector)

    def encode(self, part: Array, last: bool) -> bytes | memoryview:
        return part.view(np.uint8).data

    def chunks(self) -> Iterator[bytes | bytearray | memoryview]:
        for piece in self.pieces:
            if isinstance(piece, bytearray):
                yield piece
                continue
            for start in range(0, piece.size, CHUNK_ELEMENTS):
                stop = start + CHUNK_ELEMENTS
                yield self.encode(piece[start:stop], stop >= piece.size)


class AsciiSink(BinarySink):
    """The same sequence in decimal, with enough digits to give back every bit."""

    def integer(self, value: int) -> None:
        self.put(b"%d\n" % value)

    def double(self, value: float) -> None:
        self.put(b"%.17g\n" % value)

    def text(self, text: bytes) -> None:
        super().text(text)
        self.put(b"\n" if text else b"")

    def encode(self, part: Array, last: bool) -> bytes:
        if part.itemsize == 1:
            return part.tobytes() + (b"\n" if last else b"")
        pattern = b"%d" if part.dtype.kind == "i" else b"%.17g" if part.itemsize == 8 else b"%.9g"
        return b" ".join(pattern % value for value in part.tolist()) + (b"\n" if last else b" ")
