"""Runs a graph forward and back, with autograd's sweep over a tape that is laid out once."""

from collections.abc import Sequence

import numpy as np

from thnn._memory import converted, zeros
from thnn._typing import Array
from thnn.autograd._inner import Gradients, Slot, Step, accumulate, propagate
from thnn.graph._arena import Arena
from thnn.graph._form import Graph, Value
from thnn.graph._schedule import Schedule
from thnn.graph._store import Store
from thnn.ops._inner import Backward


class Differentiator:
    """Finds the gradients of the inputs that are named in `store` or `reported`, and no others."""

    def __init__(
        self, graph: Graph, schedule: Schedule, store: Store, reported: Sequence[Value]
    ) -> None:
        self._schedule, self._outputs = schedule, graph.outputs
        self._store, self._reported = store, reported
        self._wanted = [*(value for value in graph.inputs if value.name in store), *reported]
        self._slots = {v: Slot(v.shape, v.dtype) for v in schedule.register}
        self._layouts = {}
        traced = set(self._wanted)
        for number, step in enumerate(graph.steps):
            if traced.intersection(step.reads()):
                inputs = [
                    self._slots[x] if isinstance(x, Value) and x in traced else None
                    for x in step.inputs
                ]
                outputs = [self._slots[value] for value in step.outputs]
                self._layouts[number] = f"node {step.name}", inputs, outputs
                traced.update(step.outputs)
        self._tape: list[Step] = []
        self._forward_arena = Arena(lasting=True)
        self._backward_arena = Arena(lasting=True, homes=list(store.values()))

    def forward(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the outputs, which the caller must not write to, and drop before the next call."""
        self._tape.clear()
        backwards: list[tuple[Backward | None, bool]] = []
        outputs = self._forward_arena.run(self._schedule.run, arrays, backwards)
        for number, (name, inputs, results) in self._layouts.items():
            backward, several = backwards[number]
            if backward is not None:
                self._tape.append((name, backward, inputs, results if several else results[0]))
        return outputs

    def backward(self, seeds: Sequence[Array | None]) -> dict[str, Array]:
        """Fill the store, and return the reported gradients. A seed of None stands for zeros."""
        found = self._backward_arena.run(self._sweep, [self._detached(seed) for seed in seeds])
        stored, reported = found[: len(self._store)], found[len(self._store) :]
        results = {
            value.name: zeros(value.shape, value.dtype) if gradient is None else converted(gradient)
            for value, gradient in zip(self._reported, reported, strict=True)
        }
        homes = self._store.values()
        for home, gradient in zip(homes, list(map(self._detached, stored, homes)), strict=True):
            home[...] = 0 if gradient is None else gradient  # NumPy skips a copy onto itself
        return results

    def _detached(self, array: Array | None, home: Array | None = None) -> Array | None:
        """Copy an array that lies in the store, where it could be overwritten, unless at `home`.

        A sweep from other seeds may follow the same plan, and yet make other gradients.
        """
        if array is None or (home is not None and np.may_share_memory(array, home)):
            return array
        return converted(array) if np.may_share_memory(array, self._store.flat) else array

    def _sweep(self, seeds: Sequence[Array | None]) -> list[Array | None]:
        gradients: Gradients = {}
        for value, seed in zip(self._outputs, seeds, strict=True):
            if seed is not None and value.dtype.kind == "f":
                slot = self._slots[value]
                accumulate(gradients, slot, converted(seed, value.dtype), value.name)
        propagate(self._tape, gradients)
        return [gradients.get(self._slots[value]) for value in self._wanted]
