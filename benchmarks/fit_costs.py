"""Fits the constants by which convolution chooses a method: `python -m benchmarks.fit_costs`.

The library supplies its own estimates, term by term (`src_c/kernels/convolution/cost.h`). Every
method that might win is timed on random layers, on one thread, and the cycles of each term are
fitted to those times. Constants are worth changing if they lose less time than the present ones on
the layers that the fit has not seen, and do so on several CPUs.
"""

import argparse
import ctypes
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import thnn
from benchmarks.case import Workload
from benchmarks.worker import bare_timer
from benchmarks.workloads.random_cases import random_workloads
from thnn.backend import _runtime

LIBRARY = ctypes.CDLL(_runtime.__file__)
METHODS = ["patches", "stencils", "product", "scatter", *["tiles"] * 13]  # as in conv_method
TERMS = 14
HOPELESS = 3  # times the least estimate
CYCLES_PER_SECOND = 3.2e9  # only a unit, in which a vector's FMA takes about half
PULL = 0.2  # towards the present constants, so that terms which seldom matter stay put


class Trial(NamedTuple):
    method: int
    model: str  # which estimate
    counts: np.ndarray
    constants: np.ndarray
    cycles: float


def try_methods(workload: Workload, hopeless: float = HOPELESS) -> list[Trial]:
    call, cost = workload.case.thnn(workload.step, thnn), np.zeros((TERMS, 2))
    if workload.step == "weight":  # the bias's gradient is no method's work
        call.args = (*call.args[:3], None, *call.args[4:])
    LIBRARY.thnn_private_witness_convolution(cost.ctypes.data_as(ctypes.c_void_p))
    call.run()
    limit, timer, trials = hopeless * cost.prod(axis=1).sum(), bare_timer(call), []
    for method, model in enumerate(METHODS):
        LIBRARY.thnn_private_allow_convolution(1 << method)
        cost.fill(0)
        call.run()
        if 0 < cost.prod(axis=1).sum() <= limit:
            has_own_model = workload.step == "weight" and model in ("patches", "tiles")
            cycles = min(timer.repeat(3, 1)) * CYCLES_PER_SECOND
            trials.append(Trial(method, model + " weight" * has_own_model, *cost.T.copy(), cycles))
    LIBRARY.thnn_private_witness_convolution(None)
    thnn.set_fast_convolution(True)
    return trials


def fit(trials: list[Trial]) -> np.ndarray:
    """Return one model's constants, from Gauss-Newton steps on their logarithms."""
    counts, wanted = np.array([t.counts for t in trials]), np.log([t.cycles for t in trials])
    present, moves = np.max([t.constants for t in trials], axis=0), np.zeros(TERMS)
    for _ in range(100):
        terms = counts * present * np.exp(moves)
        totals = terms.sum(axis=1)
        system = np.vstack([terms / totals[:, None], PULL * np.eye(TERMS)])
        misses = np.append(wanted - np.log(totals), -PULL * moves)
        moves += np.linalg.lstsq(system, misses, rcond=None)[0] / 2
    return present * np.exp(moves)


def time_lost(layer: list[Trial], constants: dict[str, np.ndarray]) -> float:
    """Return the time of the method that is estimated cheapest, over that of the fastest."""
    chosen = min(layer, key=lambda t: t.counts @ constants.get(t.model, t.constants))
    return chosen.cycles / min(t.cycles for t in layer)


def fit_all(layers: list[list[Trial]]) -> dict[str, np.ndarray]:
    by_model = defaultdict(list)
    for trial in itertools.chain(*layers):
        by_model[trial.model].append(trial)
    return {model: fit(trials) for model, trials in sorted(by_model.items())}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fit_costs", description=__doc__)
    parser.add_argument("--layers", type=int, default=2000, help="(2000)")
    count = parser.parse_args().layers
    if count < 2:
        parser.error("--layers must be at least 2")
    thnn.set_num_threads(1)
    workloads = random_workloads(1000, count, ["convolution", "transposed", "grouped"])
    layers = list(filter(None, map(try_methods, workloads)))  # the tiniest have no choice
    fitted = fit_all(layers[::2])
    for name, constants in ("present", {}), ("fitted", fitted):
        lost = [time_lost(layer, constants) for layer in layers[1::2]]
        print(
            f"{name}: {np.exp(np.log(lost).mean()):.3f} of the best time, {max(lost):.2f} at most"
        )
    for model, constants in fitted.items():
        print(f"{model:15}", *(f"{each:.3g}" for each in constants if each))


if __name__ == "__main__":
    main()
