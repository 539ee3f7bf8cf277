"""Numbers, texts and arrays from a binary or an ASCII file."""

import struct
from typing import Any, BinaryIO, Literal, TypeAlias

import numpy as np

from thnn._typing import Array
from thnn.t7._format import FormatError

ByteOrder: TypeAlias = Literal["little", "big"]

# A compressed stream makes a copy of all that it is asked for at once.
CHUNK_BYTES = 1 << 22


class BinarySource:
    """Reads a file that ends at `end`, and allocates nothing that the rest could not fill."""

    def __init__(self, file: BinaryIO, end: int, long_bytes: int, byteorder: ByteOrder) -> None:
        self.file, self.end, self.long_bytes = file, end, long_bytes
        self.byteorder, self.has_met_a_long = byteorder, False
        self.doubles = struct.Struct("<d" if byteorder == "little" else ">d")
        self.position = file.tell()

    def error(self, problem: str) -> FormatError:
        return FormatError(f"{problem}, near byte {self.position}")

    def expect(self, count: int, item_bytes: int = 1) -> int:
        """Return `count` if the rest of the file can hold that many items."""
        if count < 0:
            raise self.error(f"a count is {count}")
        if count * item_bytes > self.end - self.position:
            raise FormatError(
                f"the file is cut off at byte {self.end}, or damaged: "
                f"at least {count * item_bytes} bytes should follow byte {self.position}"
            )
        return count

    def take(self, count: int) -> bytes:
        data = self.file.read(self.expect(count))
        self.position += len(data)
        if len(data) < count:  # an unbuffered file may give only a part
            self.fill(rest := memoryview(bytearray(count - len(data))))
            data += rest
        return data

    def fill(self, space: memoryview) -> None:
        while space:
            count = self.file.readinto(space[:CHUNK_BYTES])  # type: ignore[attr-defined]
            if not count:
                raise FormatError(f"the file is cut off at byte {self.position}")
            self.position += count
            space = space[count:]

    def integer(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), self.byteorder, signed=True)

    def long(self) -> int:
        self.has_met_a_long = True
        return self.integer(self.long_bytes)

    def longs(self, count: int) -> list[int]:
        return [self.long() for _ in range(count)]

    def double(self) -> float:
        return float(self.doubles.unpack(self.take(8))[0])

    def text(self) -> bytes:
        return self.take(self.integer())

    def array(self, count: int, dtype: np.dtype[Any]) -> Array:
        stored = np.dtype(f"<i{self.long_bytes}") if dtype == np.int64 else dtype
        array = np.empty(self.expect(count, stored.itemsize), stored)
        self.fill(array.view(np.uint8).data)
        if self.byteorder == "big":
            array.byteswap(inplace=True)
        return array.astype(dtype, copy=False)


class AsciiSource(BinarySource):
    """The same sequence in decimal, with a line for each number or array."""

    def line(self) -> bytes:
        line = self.file.readline()
        self.position += len(line)
        if not line.endswith(b"\n"):
            raise FormatError(f"the file is cut off at byte {self.position}")
        return line

    def scalar(self, kind: type[int] | type[float]) -> Any:
        line = self.line()
        try:
            return kind(line)
        except ValueError:
            raise self.error(f"expected a number, found {line[:20]!r}") from None

    def integer(self, size: int = 4) -> int:
        return int(self.scalar(int))

    def longs(self, count: int) -> list[int]:
        return [int(value) for value in self.array(count, np.dtype(np.int64))]

    def double(self) -> float:
        return float(self.scalar(float))

    def text(self) -> bytes:
        return self.array(self.integer(), np.dtype(np.uint8)).tobytes()

    def raw(self, count: int, dtype: np.dtype[Any]) -> Array:
        array = super().array(count, dtype)
        if self.line().strip():
            raise self.error(f"a text is longer than its stated {count} bytes")
        return array

    def array(self, count: int, dtype: np.dtype[Any]) -> Array:
        if not self.expect(count):
            return np.empty(0, dtype)
        if dtype.itemsize == 1:
            return self.raw(count, dtype)
        line = self.line().strip()
        if not line or line.count(b" ") != count - 1:
            raise self.error(f"an array does not have its stated {count} elements")
        try:
            # The copy owns its memory, which makes it the storage of the tensors on it.
            return np.loadtxt([line], dtype, delimiter=" ", comments=None, ndmin=1).copy()
        except ValueError as error:
            raise self.error(f"an array of {dtype} holds something else") from error


class CrlfSource(AsciiSource):
    """An ASCII file in which each LF became CR LF, as in a Git checkout on Windows."""

    def raw(self, count: int, dtype: np.dtype[Any]) -> Array:
        data = bytearray()
        while len(data) <= count:
            data += self.line().replace(b"\r\n", b"\n")
        if len(data) > count + 1:
            raise self.error(f"a text is longer than its stated {count} bytes")
        return np.frombuffer(data, dtype, count).copy()
