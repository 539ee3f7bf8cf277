"""Models compiled for inference."""

import time
from collections.abc import Hashable
from typing import Any

import numpy as np

from thnn._lock import Lock
from thnn.graph._inner import Planner, Profile
from thnn.nn._compile._opaque import Irregular
from thnn.nn._compile._sources import Source, source_of
from thnn.nn._compile._ways import Interpreted, Planned, Way

__all__ = ["freeze"]


class Frozen:
    """A model's forward pass in evaluate mode, which several threads may call at once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = Lock()  # for running the model's own code, as planning does too
        self._planner = Planner()
        self._ways: dict[Hashable, Way] = {}
        if source.example is not None:
            self._way(source.admitted(source.example))

    def __call__(self, input: Any = None, *more: Any, **named: Any) -> Any:
        """Return the output for `input`, in arrays that belong to the caller.

        Several arguments count as a list of them, and named ones as a dict.
        """
        if more or named or type(input) is not np.ndarray:
            input = self._source.admitted(gathered(input, more, named))
        try:
            return self._way(input).run(input)
        except Irregular:
            way = self._ways[self._source.key(input)] = Interpreted(self._source.model, self._lock)
            return way.run(input)

    forward = __call__

    def profile(self, input: Any = None, runs: int = 10) -> Profile:
        """Return each step's time, FLOP/s and method, from the medians of several calls.

        The result is a list that prints as a table. The input defaults to the example.
        """
        if runs < 1:
            raise ValueError(f"runs is {runs}, expected at least 1")
        input = self._source.admitted(self._source.example if input is None else input)
        try:
            return self._way(input).profile(input, runs)
        except Irregular:
            return Interpreted(self._source.model, self._lock).profile(input, runs)

    def _way(self, input: Any) -> Way:
        key = self._source.key(input)
        if (way := self._ways.get(key)) is None:
            with self._lock():
                way = self._ways[key] = self._ways.get(key) or self._planned(input)
                if len(ways := self._ways.copy()) > self._source.kept_plans:
                    del self._ways[min(ways, key=lambda each: ways[each].last_use)]
        way.last_use = time.monotonic_ns()
        return way

    def _planned(self, input: Any) -> Way:
        if type(input) is np.ndarray:  # a lone array is checked only here, which keeps calls short
            self._source.admitted(input)
        try:
            graph, layout = self._source.lowered(input)
        except Irregular:
            return Interpreted(self._source.model, self._lock)
        takes_turns = any(step.is_foreign() for step in graph.steps)
        return Planned(self._planner.plan(graph), layout, self._lock if takes_turns else None)

    def __reduce__(self) -> tuple[Any, ...]:
        return freeze, (self._source.model, self._source.example)

    def __repr__(self) -> str:
        return f"<frozen {self._source.title}>"


def gathered(first: Any, more: tuple[Any, ...], named: dict[str, Any]) -> Any:
    if named and more:
        raise TypeError("got arrays by position and by name, expected one or the other")
    if named:
        return named if first is None else {"input": first} | named
    return [first, *more] if more else first


def freeze(model: Any, example: Any) -> Frozen:
    """Return a function that computes `model.forward` in evaluate mode, compiled for speed.

    It works on a copy: the model is left as it was, and later changes to it have no effect. It
    never writes to its input, and its results are new arrays.

    The model may also be a function of `thnn.ops`, a compiled program, a symbol or a list of them.

    `example` is an input, which is an array or nested lists of them, or for symbols a dict by name.
    An input of other shapes or dtypes is planned for when it first comes, and the latest 32 plans
    are kept. A layer that has no counterpart among `thnn.ops` runs as itself. So does the whole
    model if such a layer refers to another layer, or if its output's shape depends on the data.
    """
    return Frozen(source_of(model, example))
