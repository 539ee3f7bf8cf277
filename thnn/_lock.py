"""A lock that survives `fork()`."""

import os
import threading


class Lock:
    """Use it as `with lock():`. A child gets its own, since it lacks the thread that may hold this.

    What it guards must therefore be fit for use at whatever point that thread was.
    """

    def __init__(self) -> None:
        self._by_process: dict[int, threading.Lock] = {}

    def __call__(self) -> "threading.Lock":
        return self._by_process.setdefault(os.getpid(), threading.Lock())
