"""Blocks of memory, and places in them."""

import bisect
import contextlib
import mmap
from collections.abc import Callable

import numpy as np

from thnn._typing import Array, DType, Shape

CACHE_LINE = 64
HUGE_PAGE = 2 << 20


def aligned_block(size: int) -> Array:
    """Return bytes of any contents that start on a cache line, and if they are many on huge pages.

    Those spare the TLB, and spread evenly over the sets of the caches.
    """
    if size < HUGE_PAGE // 2 or not hasattr(mmap, "MADV_HUGEPAGE"):
        block, unit = np.empty(size + CACHE_LINE, np.uint8), CACHE_LINE
    else:
        pages = mmap.mmap(-1, size + 2 * HUGE_PAGE, mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # the kernel may have none
            pages.madvise(mmap.MADV_HUGEPAGE)
        block, unit = np.frombuffer(pages, np.uint8), HUGE_PAGE
    return block[-block.ctypes.data % unit :][:size]


def in_lines(size: int) -> int:
    """Round bytes up to whole cache lines."""
    return -(-size // CACHE_LINE) * CACHE_LINE


class Pile:
    """As many blocks as calls have used at once."""

    def __init__(self) -> None:
        self.idle: list[Array] = []

    def take(self, size: int) -> Array:
        try:
            block = self.idle.pop()
        except IndexError:
            return aligned_block(size)
        return block if block.size >= size else aligned_block(size)


class Blocks(Pile):
    """The working memory that plans share. `allocate` serves their results."""

    def __init__(self, allocate: Callable[[Shape, DType], Array] = np.empty) -> None:
        super().__init__()
        self.allocate, self.temporary = allocate, Pile()
        self._kept = aligned_block(0)

    def kept(self, size: int) -> Array:
        """Return the one block in which a forward pass leaves values for its backward passes."""
        if self._kept.size < size:
            self._kept = aligned_block(size)
        return self._kept


class Space:
    """A range of offsets that grows as far as it must."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, end), in order

    def take(self, size: int) -> int:
        """Return the start of the tightest gap that fits."""
        fitting = [(end - start, start, end) for start, end in self._gaps if end - start >= size]
        if fitting:
            _, start, end = min(fitting)
            self._gaps.remove((start, end))
            self.give_back(start + size, end)
            return start
        open_ended = self._gaps and self._gaps[-1][1] == self.size
        start = self._gaps.pop()[0] if open_ended else self.size
        self.size = start + size
        return start

    def give_back(self, start: int, end: int) -> None:
        if start == end:
            return
        at = bisect.bisect(self._gaps, (start, end))
        if at < len(self._gaps) and self._gaps[at][0] == end:
            end = self._gaps.pop(at)[1]
        if at and self._gaps[at - 1][1] == start:
            at -= 1
            start = self._gaps.pop(at)[0]
        self._gaps.insert(at, (start, end))
