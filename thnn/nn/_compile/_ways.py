"""The two ways in which a frozen model answers inputs of one shape."""

import contextlib
import math
import statistics
import timeit
from typing import Any, TypeAlias

import numpy as np

from thnn._lock import Lock
from thnn._tree import leaves, mapped, mapped_arrays
from thnn.graph._inner import Plan, Profile, Timing
from thnn.nn._core._component import typename
from thnn.nn._core._module import Module


class Planned:
    """`layout` is as in `Lowered`. There is a `lock` if the plan runs the model's own code."""

    last_use = math.inf

    def __init__(self, plan: Plan, layout: Any, lock: Lock | None) -> None:
        self._plan, self._layout, self._guard = plan, layout, lock or contextlib.nullcontext

    def run(self, input: Any) -> Any:
        with self._guard():
            outputs = self._plan([input] if type(input) is np.ndarray else [*leaves(input)])
        if self._layout == 0:
            return outputs[0]
        return mapped(outputs.__getitem__, self._layout, keep_tuples=True)

    def profile(self, input: Any, runs: int) -> Profile:
        with self._guard():
            return self._plan.profile([*leaves(input)], runs)


class Interpreted:
    """Runs a module as itself."""

    last_use = math.inf

    def __init__(self, model: Module, lock: Lock) -> None:
        self._model, self._lock = model, lock

    def run(self, input: Any) -> Any:
        with self._lock():
            output = self._model.forward(mapped(np.ndarray.copy, input))
            return mapped_arrays(np.ndarray.copy, output)

    def profile(self, input: Any, runs: int) -> Profile:
        seconds = statistics.median(timeit.repeat(lambda: self.run(input), repeat=runs, number=1))
        return Profile([Timing("model", typename(self._model), (), "Python", seconds, 0)])


Way: TypeAlias = Planned | Interpreted
