"""Models compiled for inference."""

import contextlib
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from thnn._tree import leaves, mapped, mapped_arrays
from thnn.graph._inner import prepare
from thnn.nn._compile._nest import as_array, signature
from thnn.nn._compile._opaque import Irregular, is_opaque
from thnn.nn._compile._walk import snapshot, trace
from thnn.nn._core._component import typename
from thnn.nn._core._module import Module

__all__ = ["freeze"]

KEPT_PLANS = 8  # each holds buffers and packed weights

Plan = Callable[[Any], Any]


class Frozen:
    """A model's forward pass in evaluate mode, which several threads may call at once."""

    def __init__(self, model: Module, example: Any) -> None:
        self._model = snapshot(model)
        self._example = mapped(lambda x: as_array(x).copy(), example)
        self._plans: dict[Hashable, Plan] = {}  # the most recently used comes last
        self._lock = threading.Lock()  # guards the plans, and the layers while they run
        self._plan(self._example)

    def __call__(self, input: Any) -> Any:
        """Return the output for `input`, in arrays that belong to the caller."""
        input = mapped(as_array, input)
        try:
            return self._plan(input)(input)
        except Irregular:
            with self._lock:
                self._keep(signature(input), self._interpret)
            return self._interpret(input)

    forward = __call__

    def _plan(self, input: Any) -> Plan:
        key = signature(input)
        with self._lock:
            plan = self._plans.pop(key, None) or self._compile(input)
            self._keep(key, plan)
        return plan

    def _keep(self, key: Hashable, plan: Plan) -> None:
        self._plans[key] = plan
        if len(self._plans) > KEPT_PLANS:
            del self._plans[next(iter(self._plans))]

    def _compile(self, example: Any) -> Plan:
        try:
            graph, layout = trace(self._model, example)
        except Irregular:
            return self._interpret
        guard = self._lock if any(map(is_opaque, graph.steps)) else contextlib.nullcontext()
        run = prepare(graph)

        def plan(input: Any) -> Any:
            with guard:
                return mapped(run(list(leaves(input))).__getitem__, layout)

        return plan

    def _interpret(self, input: Any) -> Any:
        with self._lock:
            output = self._model.forward(mapped(np.ndarray.copy, input))
            return mapped_arrays(np.ndarray.copy, output)

    def __reduce__(self) -> tuple[Any, ...]:
        return freeze, (self._model, self._example)

    def __repr__(self) -> str:
        return f"<frozen {typename(self._model)}>"


def freeze(model: Module, example: Any) -> Frozen:
    """Return a function that computes `model.forward` in evaluate mode, compiled for speed.

    It works on a copy: the model is left as it was, and later changes to it have no effect. It
    never writes to its input, and its results are new arrays.

    `example` is an input, which is an array or nested lists of them. An input of other shapes or
    dtypes is planned for when it first comes, and the latest 8 plans are kept. A layer that has no
    counterpart among `thnn.ops` runs as itself. So does the whole model if such a layer refers to
    another layer, or if the shape of its output depends on the data.
    """
    return Frozen(model, example)
