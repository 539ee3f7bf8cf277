"""Models compiled for inference."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from thnn._lock import Lock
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
        self._plans: OrderedDict[Hashable, Plan] = OrderedDict()  # by their last use
        self._plans_lock = Lock()
        self._layers_lock = Lock()  # for running them, as planning does too
        self._plan(self._example)

    def __call__(self, input: Any) -> Any:
        """Return the output for `input`, in arrays that belong to the caller."""
        input = mapped(as_array, input)
        try:
            return self._plan(input)(input)
        except Irregular:
            return self._keep(signature(input), self._interpret)(input)

    forward = __call__

    def _plan(self, input: Any) -> Plan:
        key = signature(input)
        if plan := self._plans.get(key):
            return self._keep(key, plan)
        with self._layers_lock():
            return self._keep(key, self._plans.get(key) or self._compile(input))

    def _keep(self, key: Hashable, plan: Plan) -> Plan:
        with self._plans_lock():
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > KEPT_PLANS:
                self._plans.popitem(last=False)
        return plan

    def _compile(self, example: Any) -> Plan:
        try:
            graph, layout = trace(self._model, example)
        except Irregular:
            return self._interpret
        guard = self._layers_lock if any(map(is_opaque, graph.steps)) else contextlib.nullcontext
        run = prepare(graph)

        def plan(input: Any) -> Any:
            with guard():
                return mapped(run(list(leaves(input))).__getitem__, layout)

        return plan

    def _interpret(self, input: Any) -> Any:
        with self._layers_lock():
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
