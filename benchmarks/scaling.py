"""How convolution scales: with ten times the batch, ten times the area, and a second thread.

Run it as `python -m benchmarks.scaling`. Each figure is a ratio of best times from alternating
rounds, so that a disturbance of the machine hits both sides.
"""

import math
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import thnn
from benchmarks.case import Call
from benchmarks.worker import bare_timer, peak_growth
from benchmarks.workloads.convolution import Convolution

ROUNDS = 15
CASES = [
    Convolution("Winograd", (4, 128, 28, 28), 128),
    Convolution("Winograd", (1, 64, 112, 112), 64),
    Convolution("direct", (4, 48, 35, 35), 64, kernel=5, padding=2),
    Convolution("direct", (1, 64, 112, 112), 128, stride=2),
    Convolution("1x1", (2, 256, 28, 28), 256, kernel=1, padding=0),
]
COLUMNS = ("10x batch", "10x area", "2 threads", "MB", "MB at 10x batch")


def best_times(runs: list[tuple[Call, int]]) -> list[float]:
    """Time calls in turn, each on its number of threads."""
    best = [math.inf] * len(runs)
    timers = [bare_timer(call) for call, _ in runs]
    for _ in range(ROUNDS):
        for index, (_, threads) in enumerate(runs):
            thnn.set_num_threads(threads)
            best[index] = min(best[index], *timers[index].repeat(2, 1))
    return best


def work_space(case: Convolution, step: str) -> float:
    """Return the megabytes that a first call on one thread makes resident. Needs a new process."""
    thnn.set_num_threads(1)
    return peak_growth(case.thnn(step, thnn).run)[1] / 2**20


def measure(case: Convolution, step: str) -> list[float]:
    batch, planes, height, width = case.shape
    more = replace(case, shape=(10 * batch, planes, height, width))
    larger = replace(case, shape=(batch, planes, 2 * height, 5 * width))
    calls = [each.thnn(step, thnn) for each in (case, more, larger)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        spaces = list(fresh.map(work_space, (case, more), (step, step)))
    alone, more_time, larger_time, paired = best_times([*((c, 1) for c in calls), (calls[0], 2)])
    return [more_time / alone, larger_time / alone, alone / paired, *spaces]


def main() -> None:
    print(f"{'':46}", *(f"{column:>15}" for column in COLUMNS))
    rows = []
    for case in CASES:
        for step in case.steps:
            rows.append(measure(case, step))
            print(f"{case.name + ' ' + step:46}", *(f"{figure:15.2f}" for figure in rows[-1]))
    for summary in (min, statistics.median, max):
        print(f"{summary.__name__:46}", *(f"{summary(c):15.2f}" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
