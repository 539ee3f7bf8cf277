"""Fits the constants by which convolution chooses a method: `python -m benchmarks.fit_costs`.

The library supplies its own estimates, term by term (`src_c/kernels/convolution/cost.h`). Both
methods of a choice are timed on random shapes, on one thread, and the cycles of each term are
fitted to the ratio of the two times. Constants are worth changing if they lose less time than the
present ones on the shapes that the fit has not seen, and do so on several CPUs.
"""

import argparse
import ctypes
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import thnn
from benchmarks.worker import bare_timer
from benchmarks.workloads.convolution import Convolution
from thnn.backend import _runtime

LIBRARY = ctypes.CDLL(_runtime.__file__)
METHODS = ["fastest", "direct", "winograd", "spread", "phased"]  # as in conv_method
COSTS = ["direct", "winograd", "phased", "spread"]  # as conv_costs gives them
TERMS = 6
FEWEST_FLOPS, MOST_FLOPS = 2e5, 1e9
PULL = 0.3  # towards the present constants, so that terms which seldom matter stay put


class Choice(NamedTuple):
    step: str
    methods: tuple[str, str]
    kernels: tuple[int, ...]
    strides: tuple[int, ...]


CHOICES = [
    Choice("forward", ("direct", "winograd"), (3,), (1,)),
    Choice("data", ("phased", "spread"), (1, 2, 3, 4, 5, 7), (1, 2, 3)),
]


def estimates(case: Convolution, methods: tuple[str, str]) -> np.ndarray:
    """Return `[method, term]`, each a count and its cycles."""
    batch, inputs, side, _ = case.shape
    sizes = np.array([batch, inputs, case.planes, side, case.kernel, case.stride, case.padding])
    costs = np.empty((len(COSTS), TERMS, 2))
    LIBRARY.thnn_private_convolution_costs(*map(np.ctypeslib.as_ctypes, (sizes, costs)))
    return costs[[COSTS.index(method) for method in methods]]


def random_cases(choice: Choice, random: np.random.Generator) -> Iterator[Convolution]:
    """Yield layers that both methods can do, with sizes that are even on a logarithmic scale."""
    while True:
        batch, inputs, outputs, side = (int(most ** random.random()) for most in (64, 512, 512, 30))
        kernel, stride = (int(random.choice(each)) for each in (choice.kernels, choice.strides))
        shape, padding = (batch, inputs, 7 * side, 7 * side), int(random.integers(kernel // 2 + 1))
        case = Convolution("", shape, outputs, kernel=kernel, stride=stride, padding=padding)
        able = np.isfinite(estimates(case, choice.methods)).all()
        if able and FEWEST_FLOPS < case.flops() < MOST_FLOPS:
            yield case


def timings(case: Convolution, choice: Choice) -> list[float]:
    timer, best = bare_timer(case.thnn(choice.step, thnn)), [math.inf, math.inf]
    for _ in range(3):
        for index, method in enumerate(choice.methods):
            LIBRARY.thnn_private_force_convolution(METHODS.index(method))
            best[index] = min(best[index], *timer.repeat(2, 1))
    return best


def fit(counts: np.ndarray, present: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return cycles by `[method, term]`, from Gauss-Newton steps on their logarithms."""
    wanted, moves = np.log(seconds[:, 0] / seconds[:, 1]), np.zeros(present.shape)
    for _ in range(100):
        terms = counts * present * np.exp(moves)
        totals = terms.sum(axis=2)
        slopes = (terms / totals[..., None] * [[1], [-1]]).reshape(len(counts), -1)
        misses = wanted - np.log(totals[:, 0] / totals[:, 1])
        system = np.vstack([slopes, PULL * np.eye(moves.size)])
        step = np.linalg.lstsq(system, np.append(misses, -PULL * moves), rcond=None)[0]
        moves += step.reshape(moves.shape) / 2
    return present * np.exp(moves - moves[0, 0])  # only ratios count, so the first stays


def time_lost(counts: np.ndarray, cycles: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return, for each shape, the time of the method that is estimated cheaper over the best."""
    chosen = (counts * cycles).sum(axis=2).argmin(axis=1)
    return seconds[np.arange(len(seconds)), chosen] / seconds.min(axis=1)


def report(choice: Choice, shapes: int) -> None:
    drawn = random_cases(choice, np.random.default_rng(0))
    cases = [next(drawn) for _ in range(shapes)]
    costs = np.array([estimates(case, choice.methods) for case in cases])
    seconds = np.array([timings(case, choice) for case in cases])
    counts, present = costs[..., 0], costs[0, ..., 1]
    print(f"{' or '.join(choice.methods)}, fitted on half of {shapes} shapes and tried on the rest")
    for name, cycles in ("present", present), ("fitted", fit(counts[::2], present, seconds[::2])):
        lost = time_lost(counts[1::2], cycles, seconds[1::2])
        mean = np.exp(np.log(lost).mean())
        print(f"  {name}: {mean:.3f} of the best time, {lost.max():.2f} at most")
        for method, row in zip(choice.methods, cycles, strict=True):
            print(f"    {method:9}", *(f"{each:8.3g}" for each in row if each))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.fit_costs", description=__doc__)
    parser.add_argument("--shapes", type=int, default=1000, help="for each choice (1000)")
    shapes = parser.parse_args().shapes
    if shapes < 2:
        parser.error("--shapes must be at least 2")
    thnn.set_num_threads(1)
    for choice in CHOICES:
        report(choice, shapes)
