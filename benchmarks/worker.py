"""The process of one contender. It serves `Worker`'s methods over an inherited connection."""

import contextlib
import ctypes
import math
import re
import sys
import time
import timeit
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Call, Case
from benchmarks.contenders import CONTENDERS

BATCH_SECONDS = 2e-4  # long enough to hide the reading of the clock
ROUND_SECONDS = 3e-3


def bare_timer(call: Call) -> timeit.Timer:
    """Compile a loop around the call, with the function and its arguments in local variables."""
    positional = [f"arg{index}" for index in range(len(call.args))]
    arguments = [*positional, *(f"{keyword}={keyword}" for keyword in call.keywords)]
    return timeit.Timer(
        f"function({', '.join(arguments)})",
        setup=f"function, {', '.join([*positional, *call.keywords])} = values",
        globals={"values": (call.function, *call.args, *call.keywords.values())},
    )


def status_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text("utf-8")
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def peak_growth(action: Callable[[], list[Any]]) -> tuple[list[Any], int]:
    """Return what an action returns, and by how many bytes it raised resident memory at most."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5", "utf-8")  # resets the peak
    before = status_bytes("VmRSS")
    return action(), status_bytes("VmHWM") - before


class Worker:
    def __init__(self, contender: str) -> None:
        self.contender = CONTENDERS[contender]()

    def describe(self) -> str:
        return self.contender.describe()

    def prepare(self, case: Case, step: str, threads: int) -> tuple[list[np.ndarray], int]:
        """Take up a workload. Return the results of its first call, and its memory traffic."""
        self.request = case, step, threads
        self.call = self.contender.prepare(*self.request)
        self.timer, self.loops = bare_timer(self.call), 1
        results = self.call.run()
        for witness in case.witnesses():
            results += self.contender.prepare(witness, step, threads).run()
        return list(map(np.asarray, results)), self.call.traffic()

    def round(self) -> float:
        """Return the seconds per call in the best of a few batches.

        There are at least two, since the first finds cold caches and sleeping threads.
        """
        deadline = time.perf_counter() + ROUND_SECONDS
        batches: list[float] = []
        while len(batches) < 2 or time.perf_counter() < deadline:
            seconds = self.timer.timeit(self.loops)
            if seconds < BATCH_SECONDS:
                self.loops = math.ceil(1.5 * self.loops * BATCH_SECONDS / seconds)
            else:
                batches.append(seconds / self.loops)
        return min(batches)

    def extra_memory(self) -> int:
        """Return the peak of resident bytes in a first call, beyond its arguments and results."""
        call = self.contender.prepare(*self.request)
        results, grown = peak_growth(lambda: self.contender.run_cold(call))
        first = [np.asarray(result) for result in results]
        # A result that moves between calls is one that the call allocates.
        pairs = zip(first, map(np.asarray, call.all_results()), strict=True)
        allocated = sum(old.nbytes for old, new in pairs if not np.may_share_memory(old, new))
        return max(0, grown - allocated)


def serve(contender: str, connection: Connection) -> None:
    """Answer each request with an error message or None, and a value."""
    worker = Worker(contender)
    while True:
        method, args = connection.recv()
        try:
            reply = None, getattr(worker, method)(*args)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}".splitlines()[0], None
        connection.send(reply)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        serve(sys.argv[1], Connection(int(sys.argv[2])))
