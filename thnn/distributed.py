"""Data-parallel training over MPI: each rank computes the gradient of its share of a batch."""

from __future__ import annotations

import atexit
import functools
import math
import numbers
import operator
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn, overload

import numpy as np

import thnn
from thnn._typing import Array

__all__ = ["Group", "start"]

# Counts are 32-bit before MPI 4, and a reduction takes scratch memory of its message's size.
_MESSAGE_ELEMENTS = 1 << 24


@functools.cache
def start() -> Group:
    """Join the processes that `mpiexec` started, if any. Later calls return the same group.

    From here on a rank that fails ends them all, and ranks on the same cores divide the threads.
    """
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second if mpi4py finds no MPI library
        raise ImportError(
            f"{str(error).splitlines()[0]}; run `pip install 'thnn[mpi]'`, and "
            "`pip install mpich` if the system has no MPI"
        ) from error
    group = Group(MPI)
    if group.size > 1:
        group._end_together()
        group._divide_threads()
    return group


class Group:
    """The processes of a job, as `start` returns them.

    Every rank must call `broadcast` and `average` in the same order, with the same shapes.
    """

    def __init__(self, _mpi: Any) -> None:
        self._mpi = _mpi
        self._ranks = _mpi.COMM_WORLD.Dup()  # keeps clear of the program's own messages

    @property
    def rank(self) -> int:
        """The number of this process, from 0."""
        return int(self._ranks.rank)

    @property
    def size(self) -> int:
        """The number of processes."""
        return int(self._ranks.size)

    def shard(self, batch: Any) -> Any:
        """Return this rank's rows of an array, or of each array in a list, as views.

        Shares differ by one row at most, and may be empty.
        """
        if isinstance(batch, list | tuple):
            return [self.shard(item) for item in batch]
        if not isinstance(batch, np.ndarray) or not batch.ndim:
            raise TypeError(f"shard: got {_describe(batch)}, expected an array with a batch axis")
        return np.array_split(batch, self.size)[self.rank]

    def broadcast(self, array: Array, root: int = 0) -> Array:
        """Overwrite an array with that of the rank `root`, and return it."""
        _writable("broadcast", array, "?bBhHiIlLqQefd", "an array of numbers")
        if not 0 <= (root := operator.index(root)) < self.size:
            raise ValueError(f"broadcast: root is {root}, expected 0 to {self.size - 1}")
        self._agree(f"broadcast({_describe(array)}, root={root})")
        for message in _messages(array):
            self._ranks.Bcast(message.view(np.uint8), root)
        return array

    @overload
    def average(self, value: float, weight: float = 1) -> float: ...
    @overload
    def average(self, value: Array, weight: float = 1) -> Array: ...
    def average(self, value: Array | float, weight: float = 1) -> Array | float:
        """Return the weighted mean over all ranks of a number, or of an array, which it overwrites.

        With the length of its shard as each rank's `weight`, means over shards become the mean over
        the whole batch.
        """
        if isinstance(value, numbers.Real):
            return float(self.average(np.array(value, np.float64), weight))
        array = _writable("average", value, "fd", "a number, or a float32 or float64 array")
        if not 0 <= weight < math.inf:
            raise ValueError(f"average: weight is {weight}, expected a finite number, 0 or more")
        total = sum(self._agree(f"average({_describe(array)})", float(weight)))
        if not total:
            raise ValueError("average: weight is 0 on every rank")
        for message in _messages(array):
            if weight:
                message *= float(weight) / total
            else:
                message.fill(0)  # the mean of an empty shard may well be NaN
            self._ranks.Allreduce(self._mpi.IN_PLACE, message)
        return array

    def _divide_threads(self) -> None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        place = self._mpi.Get_processor_name(), cores
        sharers = self._ranks.allgather(place).count(place)
        if sharers > 1 and "OMP_NUM_THREADS" not in os.environ:
            thnn.set_num_threads(max(thnn.get_num_threads() // sharers, 1))

    def _end_together(self) -> None:
        """Keep a rank that stops from waiting in MPI_Finalize for those that wait for it."""
        show = sys.excepthook

        def fail(*exception: Any) -> None:
            try:
                show(*exception)
            finally:
                self._abort(f"rank {self.rank} failed")

        sys.excepthook = fail
        atexit.register(lambda: self._mpi.Is_finalized() or self._agree("the end of its program"))

    def _agree(self, step: str, weight: float = 0) -> list[float]:
        """End the job unless all ranks are at one step, since MPI would hang. Returns weights."""
        steps, weights = zip(*self._ranks.allgather((step, weight)), strict=True)
        for rank, other in enumerate(steps):
            if other != steps[0]:
                if self.rank:
                    self._ranks.Barrier()  # leaves it to rank 0 to say so, once
                self._abort(f"rank 0 is at {steps[0]}, but rank {rank} is at {other}")
        return list(weights)

    def _abort(self, cause: str) -> NoReturn:
        try:
            print(f"thnn: {cause}; ending the job", file=sys.stderr, flush=True)
            sys.stdout.flush()
            time.sleep(0.5)  # mpiexec drops what it has not passed on when the abort arrives
        finally:
            self._mpi.COMM_WORLD.Abort(1)
            os._exit(1)  # MPICH's Abort may return before the launcher acts


def _describe(value: object) -> str:
    return f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__


def _writable(method: str, value: object, codes: str, expected: str) -> Array:
    if not (isinstance(value, np.ndarray) and value.dtype.char in codes and value.dtype.isnative):
        raise TypeError(f"{method}: got {_describe(value)}, expected {expected}")
    if not value.flags.writeable:
        raise ValueError(f"{method}: the array is read-only")
    return value


def _messages(array: Array) -> Iterator[Array]:
    """Yield dense pieces of an array. What is written to them ends up in it."""
    dense = np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED"])
    for start in range(0, array.size, _MESSAGE_ELEMENTS):
        yield dense.reshape(-1)[start : start + _MESSAGE_ELEMENTS]
    if dense is not array:
        array[...] = dense
