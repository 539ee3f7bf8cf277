"""Runs workloads: a process for each contender, only one of which is ever awake."""

import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import time
from typing import Any

from benchmarks.case import THNN, Workload
from benchmarks.contenders import COMMON_ENVIRONMENT, CONTENDERS
from benchmarks.limits import ROOT, Limits
from benchmarks.results import Result, disagreement

PATIENCE_SECONDS = 600  # torch.compile takes minutes over a deep network
# By default a workload gets as many rounds as fit its time, within these bounds.
WORKLOAD_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 0.15, 3, 7


class ContenderError(Exception):
    """A contender raised, died, hung, or gave other results than its peer."""


class Process:
    """A worker that is stopped between requests.

    OpenMP's idle threads spin, and would take cores from the contender being timed. Telling them
    to sleep would slow their own library, so the whole process is frozen instead.
    """

    def __init__(self, contender: str) -> None:
        self.contender = contender
        self.start()

    def start(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.child = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", self.contender, str(theirs.fileno())],
                cwd=ROOT,
                env=os.environ | COMMON_ENVIRONMENT | CONTENDERS[self.contender].environment,
                pass_fds=[theirs.fileno()],
                process_group=0,  # the kernel ends a stopped group whose parent has died
            )

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        self.connection.close()

    def ask(self, method: str, *args: Any) -> Any:
        """Call a method of the worker. One that dies or hangs is replaced."""
        self.child.send_signal(signal.SIGCONT)
        try:
            self.connection.send((method, args))
            if not self.connection.poll(PATIENCE_SECONDS):
                raise TimeoutError
            error, value = self.connection.recv()
        except (EOFError, OSError) as cause:
            self.close()
            fate = "hung" if isinstance(cause, TimeoutError) else f"died ({self.child.returncode})"
            error = f"{fate} in {method}"
            self.start()
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if error:
            raise ContenderError(f"{self.contender}: {error}")
        return value


def check(workload: Workload, threads: int, processes: list[Process]) -> int:
    """Prepare every contender, compare its results with the peer's, and return thnn's traffic."""
    request = ("prepare", workload.case, workload.step, threads)
    replies = {process.contender: process.ask(*request) for process in processes}
    expected, _ = replies.pop(workload.group.peer)
    for contender, (results, _) in replies.items():
        if reason := disagreement(results, expected):
            raise ContenderError(f"{contender} disagrees with {workload.group.peer}: {reason}")
    return replies[THNN][1]


def alternate(processes: list[Process], rounds: int | None) -> dict[str, list[float]]:
    """Time the contenders in turn, so that a slow spell of the machine falls on all of them."""
    times: dict[str, list[float]] = {process.contender: [] for process in processes}
    deadline = time.perf_counter() + WORKLOAD_SECONDS
    for done in range(rounds or MOST_ROUNDS):
        if done >= (rounds or FEWEST_ROUNDS) and time.perf_counter() > deadline:
            break
        for process in processes:
            times[process.contender].append(process.ask("round"))
    return times


def measure(
    workload: Workload, processes: dict[str, Process], limits: Limits, rounds: int | None
) -> Result:
    """Check and time one workload, on as many threads as the limits were measured on."""
    case, group = workload.case, workload.group
    result = Result(group.key, workload.name, limits.threads, group.peer, flops=case.flops())
    entered = [processes[contender] for contender in case.contenders]
    try:
        result.traffic = check(workload, limits.threads, entered)
        result.rounds = alternate(entered, rounds)
        result.extra_bytes = {name: processes[name].ask("extra_memory") for name in case.contenders}
    except ContenderError as error:
        result.failure = str(error)
    else:
        result.seconds = {name: statistics.median(times) for name, times in result.rounds.items()}
        if group.against_fastest:
            result.peer = min(result.seconds.keys() - {THNN}, key=result.seconds.__getitem__)
        result.bound, result.limit_seconds = limits.bound(result.flops, result.traffic, case.dtype)
    return result
