"""Merges runs of steps in which nothing else reads what one passes to the next."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from thnn.graph._form import Graph, Operand, Step, Value
from thnn.ops._inner import Op


def readers_of(graph: Graph) -> dict[Value, list[Step | None]]:
    """None stands for the caller, who reads the outputs, or for a backward pass."""
    readers: dict[Value, list[Step | None]] = defaultdict(list)
    for step in graph.steps:
        for value in step.reads():
            readers[value].append(step)
    for value in *graph.outputs, *graph.kept:
        readers[value].append(None)
    return readers


def makers_of(graph: Graph) -> dict[Value, Step]:
    return {value: step for step in graph.steps for value in step.outputs}


def scalar(x: Operand) -> float | None:
    """Return a constant that is one number."""
    if x is None or isinstance(x, Value) or np.size(x) != 1:
        return None
    return float(np.asarray(x).item())


def extended(graph: Graph, op: Op, absorb: Callable[[Step, Step], Step | None]) -> Graph:
    """Let each step of `op` take in the only reader of its result, for as long as `absorb` agrees.

    That returns the step with the reader's work added. It is asked only about readers that keep
    shape and dtype.
    """
    readers = readers_of(graph)
    replaced: dict[Step, Step | None] = {}
    for step in graph.steps:
        last = step
        while step.op is op:
            match step.outputs[0], readers[step.outputs[0]]:
                case value, [Step(outputs=[result]) as reader] if (
                    reader not in replaced
                    and (result.shape, result.dtype) == (value.shape, value.dtype)
                    and (longer := absorb(step, reader))
                ):
                    # In the place of the reader, where all that they read has been computed.
                    step = replace(longer, outputs=[result])
                    replaced |= {last: None, reader: step}
                    last = reader
                case _:
                    break
    steps = (replaced.get(step, step) for step in graph.steps)
    return replace(graph, steps=list(filter(None, steps)))
