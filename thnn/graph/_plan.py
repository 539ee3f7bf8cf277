"""Runs a graph as a tape of routine calls, on memory that is planned ahead.

Each native step is rehearsed once on stand-ins, which are never touched and so cost no memory. The
calls that it makes show when each stand-in is first and last used, whatever views the ops took of
it. Those that never live together then get overlapping places in one block. Any other step runs in
Python, between two tapes. What a backward pass will read lies in a second block, which lasts.
"""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn import ops
from thnn._memory import allocating, converted
from thnn._typing import Array, DType, Shape
from thnn.backend._inner import Rehearsal, Tape, address
from thnn.graph._form import Graph, Step, Value
from thnn.graph._profile import Profile, timing_of
from thnn.graph._space import Blocks, Pile, Space, in_lines
from thnn.ops._inner import as_operands, part, reshaped, stretched

BLOCK, KEPT = 0, 1  # the first slots. The inputs follow, and then the outputs
VIEWS = ops.transpose, part, stretched


def owner_of(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def owner_id(array: Array) -> int:
    return id(owner_of(array))


class Action(NamedTuple):
    """A step on stand-ins. It has no `calls` if it runs in Python."""

    step: Step
    calls: list[tuple[int, tuple[Any, ...]]] | None
    operands: list[Any]
    results: list[Array]

    def arrays(self) -> list[Array]:
        given = [self.operands, self.results] if self.calls is None else (c[1] for c in self.calls)
        return [x for each in given for x in each if type(x) is np.ndarray]


class Located(NamedTuple):
    """An array in the memory of a call."""

    slot: int
    offset: int
    shape: Shape
    dtype: DType
    strides: Shape

    def within(self, slots: list[Array]) -> Array:
        return np.ndarray(self.shape, self.dtype, slots[self.slot], self.offset, self.strides)


def found(x: Any, slots: list[Array]) -> Any:
    return x.within(slots) if isinstance(x, Located) else x


def is_mere_view(step: Step, operands: list[Any]) -> bool:
    """Whether it needs no routine, and so is free in any dtype."""
    views = step.op in VIEWS or (step.op is reshaped and operands[0].flags.c_contiguous)
    return views and all(0 not in y.shape for y in step.outputs)


class Script:
    """What a graph does, to stand-ins."""

    def __init__(self, graph: Graph, earlier: "Plan | None") -> None:
        self.actions: list[Action] = []
        self.stand_ins: dict[int, Array] = {}
        self._graph, self._homes = graph, dict(graph.fixed)
        self.slots = [self._fresh((earlier.kept_size if earlier else 0,), np.dtype(np.uint8))]
        self.slots += [self._fresh(x.shape, x.dtype) for x in graph.inputs]
        self._known = graph.fixed | dict(zip(graph.inputs, self.slots[1:], strict=True))
        for value, place in earlier.kept.items() if earlier else ():
            self._known[value] = found(place, [self.slots[0], *self.slots])
        for step in graph.steps:
            self._act(step)
        self.kept = {value: self._known[value] for value in graph.kept}
        self._taken = set(map(owner_id, [*self.slots, *self.kept.values()]))
        self.slots += map(self._returned, graph.outputs)

    def _fresh(self, shape: Shape, dtype: DType) -> Array:
        array = np.empty(shape, dtype)
        self.stand_ins[id(array)] = array
        return array

    def _home(self, value: Value) -> Array:
        if value not in self._homes:
            shape = value.shape
            if value in self._graph.parts:
                whole, place = self._graph.parts[value]
                home = self._home(whole)[place] if place else self._home(whole)
            elif value in self._graph.channels_last:
                pixels = self._fresh((shape[0], *shape[2:], shape[1]), value.dtype)
                home = pixels.transpose(0, -1, *range(1, len(shape) - 1))
            else:
                home = self._fresh(shape, value.dtype)
            self._homes[value] = home
        return self._homes[value]

    def _act(self, step: Step) -> None:
        operands = [self._known[x] if isinstance(x, Value) else x for x in step.inputs]
        operands, homeless, calls = as_operands(operands), [*step.outputs], None

        def allocate(shape: Shape, dtype: DType) -> Array:
            for value in homeless:
                if (shape, dtype) == (value.shape, value.dtype):
                    homeless.remove(value)
                    return self._home(value)
            return self._fresh(shape, dtype)

        if step.is_native():
            with allocating(allocate), Rehearsal() as calls:
                results = step.results(operands)
        elif is_mere_view(step, operands):
            results, calls = step.results(operands), []
        else:
            results = [self._home(value) for value in step.outputs]
        self._known.update(zip(step.outputs, results, strict=True))
        self.actions.append(Action(step, calls, operands, results))

    def _returned(self, value: Value) -> Array:
        """Return a stand-in that is all of an output, and no other slot."""
        array = self._known[value]
        owner = self.stand_ins.get(owner_id(array))
        whole = owner is not None and owner.size == array.size and array.flags.c_contiguous
        if whole and owner_id(array) not in self._taken:
            self._taken.add(owner_id(array))
            return array
        copy = Value(value.name, value.shape, value.dtype)
        self._act(Step("output", ops.copy, [value], {}, [copy]))
        return self._known[copy]


class Memory:
    """Where a script's stand-ins are to lie."""

    def __init__(self, script: Script) -> None:
        self._stand_ins = script.stand_ins
        self._places = {owner_id(x): (slot, 0) for slot, x in enumerate(script.slots, KEPT)}
        self.kept_size = 0
        for owner in map(owner_id, script.kept.values()):
            if owner in self._stand_ins and owner not in self._places:
                self._places[owner] = KEPT, self.kept_size
                self.kept_size += in_lines(self._stand_ins[owner].nbytes)
        uses = [dict.fromkeys(map(owner_id, action.arrays())) for action in script.actions]
        last = {owner: moment for moment, owners in enumerate(uses) for owner in owners}
        space, expiring = Space(), defaultdict(list)
        for moment, owners in enumerate(uses):
            for owner in owners:
                if owner in self._stand_ins and owner not in self._places:
                    size = in_lines(self._stand_ins[owner].nbytes)
                    start = space.take(size)
                    self._places[owner] = BLOCK, start
                    expiring[last[owner]].append((start, start + size))
            for bounds in expiring.pop(moment, ()):
                space.give_back(*bounds)
        self.size = space.size

    def located(self, x: Any) -> Any:
        place = self.locate(x) if isinstance(x, np.ndarray) else None
        return Located(*place, x.shape, x.dtype, x.strides) if place else x

    def locate(self, array: Array) -> tuple[int, int] | None:
        """Return the slot and offset of a stand-in or a view of one, and None for a constant."""
        owner = owner_id(array)
        if owner not in self._stand_ins:
            return None
        slot, start = self._places[owner]
        return slot, start + (address(array) - address(self._stand_ins[owner]) if array.size else 0)


def is_writable(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.flags.writeable


class InPython:
    """Runs one step as a tape would. Its first run shows how large a block its temporaries need."""

    def __init__(self, action: Action, memory: Memory, blocks: Pile) -> None:
        self._step, self._blocks, self._needed = action.step, blocks, 0
        self._operands, self._results = ([*map(memory.located, each)] for each in action[2:])

    def run(self, slots: list[Array], log: Array | None = None) -> None:
        start, step = time.perf_counter(), self._step
        operands, homes = (
            [found(x, slots) for x in each] for each in (self._operands, self._results)
        )
        vacant: list[Array] = [
            home for home in homes if len(homes) == 1 and home.flags.c_contiguous
        ]
        block, used = self._blocks.take(self._needed), 0

        def allocate(shape: Shape, dtype: DType) -> Array:
            nonlocal used
            if vacant and (shape, dtype) == (vacant[0].shape, vacant[0].dtype):
                return vacant.pop()
            start, used = used, used + in_lines(math.prod(shape) * dtype.itemsize)
            if used > block.size:
                return np.empty(shape, dtype)
            return np.ndarray(shape, dtype, block, start)

        if foreign := step.is_foreign():  # it may keep what it is given
            operands = [x.copy() if is_writable(x) else x for x in operands]
        with allocating(np.empty if foreign else allocate), np.errstate(all="ignore"):
            for home, result in zip(homes, step.results(operands), strict=True):
                if result.shape != home.shape:
                    raise ValueError(f"the shape of the result of {step.name} depends on the data")
                if result is not home:
                    home[...] = result
        self._needed = used
        self._blocks.idle.append(block)
        if log is not None:
            log[0] = time.perf_counter() - start, math.nan


class Plan:
    """A function from a graph's inputs to its outputs, which are new C-contiguous arrays.

    Several threads may call it at once, unless it keeps values or reads those of an `earlier` plan.
    """

    def __init__(
        self, graph: Graph, blocks: Blocks | None = None, earlier: "Plan | None" = None
    ) -> None:
        script = Script(graph, earlier)
        memory = Memory(script)
        self.kept: dict[Value, Any] = {
            value: memory.located(array) for value, array in script.kept.items()
        }
        self.kept_size: int = memory.kept_size
        self._inputs, self._outputs = graph.inputs, graph.outputs
        self._blocks, self.size = blocks or Blocks(), memory.size
        # Each step with its number of calls, and each leg with its own.
        self._steps = [(a.step, 1 if a.calls is None else len(a.calls)) for a in script.actions]
        self._legs: list[tuple[Tape | InPython, int]] = []
        for in_python, group in itertools.groupby(script.actions, lambda a: a.calls is None):
            actions = list(group)
            if in_python:
                self._legs += [
                    (InPython(action, memory, self._blocks.temporary), 1) for action in actions
                ]
                continue
            calls = [call for action in actions for call in action.calls or ()]
            notes = [action.step.note for action in actions for _ in action.calls or ()]
            self._legs.append((Tape(calls, notes, memory.locate), len(calls)))

    def __call__(self, arrays: Sequence[Array], log: Array | None = None) -> list[Array]:
        results = [self._blocks.allocate(y.shape, y.dtype) for y in self._outputs]
        block = self._blocks.take(self.size)
        given = itertools.starmap(conforming, zip(self._inputs, arrays, strict=True))
        slots = [block, self._blocks.kept(self.kept_size), *given, *results]
        for leg, count in self._legs:
            leg.run(slots, log)
            log = log if log is None else log[count:]
        self._blocks.idle.append(block)
        return results

    def profile(self, arrays: Sequence[Array], runs: int) -> Profile:
        logs = np.zeros((runs, sum(count for _, count in self._steps), 2))
        for log in logs:
            self(arrays, log)
        rows = iter(np.median(logs, axis=0).tolist())
        return Profile(
            timing_of(step, [*itertools.islice(rows, n)]) for step, n in self._steps if n
        )


def conforming(value: Value, array: Array) -> Array:
    """Return an input that lies in memory like its stand-in."""
    if array.shape != value.shape:
        raise ValueError(f"{value.name} has shape {array.shape}, expected {value.shape}")
    fits = array.dtype == value.dtype and array.flags.c_contiguous and array.flags.aligned
    return array if fits else converted(array, value.dtype)
