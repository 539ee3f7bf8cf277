"""One block of memory for all the arrays of a computation that repeats.

The first run takes fresh memory, and notes when each array is made and when the last reference to
it goes. That is its true lifetime, whatever views and closures the ops made of it. The arrays then
get places in one block, where those that never live together overlap, and later runs find them
there.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from thnn import _memory
from thnn._typing import Array, Shape
from thnn.graph._space import CACHE_LINE, Space

Outcome = TypeVar("Outcome")


@dataclass(eq=False, slots=True)
class Buffer:
    shape: Shape
    dtype: np.dtype[Any]
    released: list["Buffer"]  # since the buffer before this one was made
    array: Callable[[], Array | None]  # a weak reference to the latest run's
    offset: int | None = None  # None for one that outlives the run, and so lies elsewhere
    home: Array | None = None  # the caller's memory, if it lies there

    @property
    def size(self) -> int:
        return -(-math.prod(self.shape) * self.dtype.itemsize // CACHE_LINE) * CACHE_LINE


class Block(np.ndarray[Any, np.dtype[np.uint8]]):
    """NumPy links a view to the array it came from, not to an owner of another type like this."""


class Arena:
    """Serves `_memory.empty` during `run`, on one thread at a time.

    No place is reused until its former array is seen to be gone. A run that strays from the plan
    finishes on ordinary memory, and the next one plans again.

    Arrays that outlive a run stay outside the block, unless the arena is `lasting`: then the caller
    means to drop them before the next run.

    If the computation returns a list whose first arrays are to be copied to `homes`, those that can
    be are made there in the first place.
    """

    def __init__(self, *, lasting: bool = False, homes: Sequence[Array] = ()) -> None:
        self._lasting, self._homes = lasting, homes
        self._block: Block | None = None
        self._start = 0  # of the block's first whole cache line
        self._buffers: list[Buffer] = []
        self._pending = iter(self._buffers)
        self._released: list[Buffer] = []

    @property
    def size(self) -> int:
        """The planned bytes."""
        return 0 if self._block is None else self._block.size - CACHE_LINE

    def run(self, compute: Callable[..., Outcome], *arguments: Any) -> Outcome:
        if self._block is not None and not all_gone(self._released):
            self._block = None
        planning = self._block is None
        if planning:
            self._buffers, self._released = [], []
        self._pending = iter(self._buffers)

        try:  # as in the routines, inf and NaN arise quietly
            with (
                _memory.allocating(self._record if planning else self._replay),
                np.errstate(all="ignore"),
            ):
                outcome = compute(*arguments)
        except BaseException:
            self._block = None  # the traceback holds arrays
            raise

        if planning:
            self._house(outcome)
            self._plan()
        elif next(self._pending, None) is not None:
            self._block = None
        return outcome

    def _record(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        array = np.empty(shape, dtype)
        reference = weakref.ref(array, lambda _: self._released.append(buffer))
        released, self._released = self._released, []
        buffer = Buffer(shape, dtype, released, reference)
        self._buffers.append(buffer)
        return array

    def _house(self, results: Any) -> None:
        living = {id(array): b for b in self._buffers if (array := b.array()) is not None}
        for position, home in enumerate(self._homes):
            result = results[position]
            if result is None or result.dtype != home.dtype or not result.flags.c_contiguous:
                continue
            buffer = living.get(id(result if result.base is None else result.base))
            if buffer is not None and math.prod(buffer.shape) == home.size:
                buffer.home = home.reshape(buffer.shape)

    def _plan(self) -> None:
        space = Space()
        placed: set[Buffer] = set()
        for buffer in self._buffers:
            for former in buffer.released:
                if former.offset is not None:
                    placed.remove(former)
                    space.give_back(former.offset, former.offset + former.size)
            if buffer.home is None and (self._lasting or buffer.array() is None):
                buffer.offset = space.take(buffer.size)
                placed.add(buffer)
            buffer.array = lambda: None
        self._released = list(placed)
        self._block = Block((space.size + CACHE_LINE,), np.uint8)
        self._start = -self._block.ctypes.data % CACHE_LINE

    def _replay(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        buffer = next(self._pending, None)
        if (
            buffer is None
            or buffer.shape != shape
            or buffer.dtype != dtype
            or not all_gone(buffer.released)
        ):
            self._block = None
        elif buffer.home is not None:
            return buffer.home
        elif self._block is not None and buffer.offset is not None:
            array: Array = np.ndarray(shape, dtype, self._block, self._start + buffer.offset)
            buffer.array = weakref.ref(array)
            return array
        return _memory.recycled(shape, dtype)


def all_gone(buffers: list[Buffer]) -> bool:
    for buffer in buffers:  # noqa: SIM110 (a generator would double the cost of an allocation)
        if buffer.array() is not None:
            return False
    return True
