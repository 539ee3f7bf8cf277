"""What can be frozen: modules, functions of ops, and symbols."""

import functools
import inspect
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from thnn._tree import is_table, leaves, mapped
from thnn._typing import Array
from thnn.backend._inner import address
from thnn.graph._inner import Recording, Traced, owner_of, recorded
from thnn.nn._compile._nest import as_array, positions_in, signature
from thnn.nn._compile._symbols import FixedSymbols, by_name, is_symbolic
from thnn.nn._compile._walk import Lowered, snapshot, trace
from thnn.nn._core._component import Component, typename
from thnn.nn._core._module import Module

KEPT_PLANS = 32


class Source:
    """A model and an example that nobody else changes, and which would freeze to the same again."""

    kept_plans = KEPT_PLANS

    def __init__(self, title: str, model: Any, example: Any) -> None:
        self.title, self.model = title, model
        self.example = mapped(lambda x: as_array(x).copy(), example)

    def admitted(self, input: Any) -> Any:
        """Return the input as a nest of arrays, whose leaves are the inputs of its graph."""
        return mapped(as_array, input)

    def key(self, input: Any) -> Hashable:
        """Return what is equal for the inputs that one plan serves."""
        return signature(input)

    def lowered(self, input: Any) -> Lowered:
        return trace(self.model, input)


def source_of(model: Any, example: Any) -> Source:
    if isinstance(model, Module):
        return Source(typename(model), snapshot(model), example)
    if is_symbolic(model):
        return Symbols(FixedSymbols(model, example))
    if callable(model) and not isinstance(model, Component | type):
        return Function(model, example)
    raise TypeError(
        f"the model is {type(model).__name__}, expected a module of thnn.nn, a function of "
        "thnn.ops, a compiled program, a symbol or a list of symbols"
    )


class Symbols(Source):
    def __init__(self, fixed: FixedSymbols) -> None:
        self._fixed, self.title, self.model = fixed, "symbols", fixed.outputs
        self.example = fixed.weights | dict(zip(fixed.names, fixed.example, strict=True))

    def admitted(self, input: Any) -> Any:
        given = by_name(input, names := self._fixed.names)
        if len(given) > len(names) and input is not self.example:
            raise ValueError(f"got {list(given)}, but the inputs are {names}")
        return given[names[0]] if len(names) == 1 else [given[name] for name in names]

    def lowered(self, input: Any) -> Lowered:
        return Lowered(self._fixed.graph(list(leaves(input))), positions_in(self.model))


class Function(Source):
    """It is followed again for each shape, but an array that it uses is copied only once."""

    def __init__(self, function: Callable[..., Any], example: Any) -> None:
        super().__init__(getattr(function, "__name__", "function"), function, example)
        self._copies: dict[Hashable, Array] = {}

    def lowered(self, input: Any) -> Lowered:
        graph, layout = recorded(functools.partial(self._follow, input))
        for step in graph.steps:
            step.inputs = [self._own(x) if isinstance(x, np.ndarray) else x for x in step.inputs]
        return Lowered(graph, layout)

    def _follow(self, input: Any, recording: Recording) -> Lowered:
        recording.path = self.title
        output = applied(self.model, mapped(recording.input, input))
        results = (y if isinstance(y, Traced) else recording.constant(y) for y in leaves(output))
        recording.graph.outputs = [y.value for y in results]
        return Lowered(recording.graph.pruned(), positions_in(output))

    def _own(self, array: Array) -> Array:
        key = address(array), array.shape, array.strides, array.dtype
        if key not in self._copies:
            self._copies[key] = array.copy()
            weakref.finalize(owner_of(array), forget, weakref.ref(self), key)
        return self._copies[key]


def forget(function: "weakref.ref[Function]", key: Hashable) -> None:
    """The memory of an array that is gone may become another's."""
    if alive := function():
        del alive._copies[key]


def applied(function: Callable[..., Any], input: Any) -> Any:
    """A function that cannot take a list or a dict as a whole gets its items."""
    try:
        inspect.signature(function).bind(input)
    except TypeError:
        if is_table(input) or isinstance(input, dict):
            return function(*input) if is_table(input) else function(**input)
    return function(input)
