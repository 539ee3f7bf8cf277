"""Runs a graph forward and back, with autograd's sweep over a tape that is laid out once."""

from collections.abc import Iterable, Sequence

from thnn._typing import Array
from thnn.autograd import _trace
from thnn.graph._arena import Arena
from thnn.graph._form import Graph, Value
from thnn.graph._runner import Schedule
from thnn.ops._memory import converted
from thnn.ops._op import Backward


class Differentiator:
    """Finds the gradients of some of a graph's inputs, and does no work for the others."""

    def __init__(self, graph: Graph, schedule: Schedule, wanted: Iterable[Value]) -> None:
        self._schedule, self._outputs, self._wanted = schedule, graph.outputs, list(wanted)
        self._slots = {v: _trace.Slot(i, v.shape, v.dtype) for v, i in schedule.register.items()}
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
        self._tape: list[_trace.Step] = []
        self._forward_arena, self._backward_arena = Arena(lasting=True), Arena(lasting=True)

    def forward(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the outputs, which the caller must not write to, and drop before the next call."""
        self._tape.clear()
        backwards: list[tuple[Backward | None, bool]] = []
        outputs = self._forward_arena.run(self._schedule.run, arrays, backwards)
        for number, (name, inputs, results) in self._layouts.items():
            backward, several = backwards[number]
            if backward is not None:
                self._tape.append(_trace.Step(name, backward, inputs, results, several))
        return outputs

    def backward(self, seeds: Sequence[Array | None]) -> list[Array | None]:
        """Return the gradients on the same terms, with None for zeros. A seed may be None too."""
        return self._backward_arena.run(self._sweep, seeds)

    def _sweep(self, seeds: Sequence[Array | None]) -> list[Array | None]:
        gradients: dict[int, Array] = {}
        for value, seed in zip(self._outputs, seeds, strict=True):
            if seed is not None and value.dtype.kind == "f":
                slot = self._slots[value]
                _trace.accumulate(gradients, slot, converted(seed, value.dtype), value.name)
        _trace.propagate(self._tape, gradients)
        return [gradients.get(self._slots[value].number) for value in self._wanted]
