"""Keeps the channels of each pixel together, from the first convolution to the last.

Such a value keeps its shape, `(N, C, *sizes)`, and only its strides differ.
"""

from dataclasses import replace

from thnn import ops
from thnn.graph import _kernels as kernels
from thnn.graph._form import Graph, Step, Value
from thnn.ops._inner import (
    attended,
    convolved,
    maxima,
    means,
    normalized,
    permutation,
    reshaped,
    spread,
)

FEWEST_CHANNELS = 8  # fewer would leave most lanes of a vector idle
LEADING = kernels.inverted_residual, convolved, spread, ops.lrn
GAINING = kernels.plane_means, kernels.maxima, means, maxima
INDIFFERENT = kernels.layer, kernels.steps_in_time, ops.copy, ops.transpose, attended, normalized


def with_channels_last(graph: Graph) -> Graph:
    wanted: set[Value] = set()
    for step in reversed(graph.steps):
        gains = leads(step) or step.op in GAINING or moves(step, 1, -1)
        if gains or (follows(step) and step.outputs[0] in wanted):
            wanted.update(step.reads())

    chosen: set[Value] = set()
    for step in graph.steps:
        result = step.outputs[0]
        if len(result.shape) < 3 or result.shape[1] < FEWEST_CHANNELS:
            continue
        if moves(step, -1, 1) and chosen.isdisjoint(step.reads()):
            chosen.add(result)  # as a view, it cannot help it
        elif (
            result in wanted if leads(step) else follows(step) and chosen.intersection(step.reads())
        ):
            chosen.update(y for y in step.outputs if y.shape == result.shape)
    return replace(graph, channels_last=chosen)


def laid_out_like(graph: Graph, forward: Graph) -> Graph:
    """Give the values of a backward pass the layout that those of their shapes had before."""
    shapes = {value.shape for value in forward.channels_last}
    results = (step.outputs[0] for step in graph.steps if step.op not in INDIFFERENT)
    return replace(graph, channels_last={y for y in results if y.shape in shapes})


def moves(step: Step, source: int, target: int) -> bool:
    """Whether it is a transposition that takes one axis to that place."""
    rank = len(step.outputs[0].shape)
    if step.op is not ops.transpose or rank < 3:
        return False
    return permutation(step.settings["axes"], rank)[target] == source % rank


def leads(step: Step) -> bool:
    """Whether it is fastest with channels last, and turns either layout into the other cheaply."""
    if step.op in (kernels.layer, normalized):
        return bool(step.settings["axis"] == 1)
    return step.op in LEADING


def follows(step: Step) -> bool:
    """Whether it is fastest if its result has the layout of its input."""
    shape = step.outputs[0].shape
    alike = all(len(x.shape) <= len(shape) for x in step.reads())
    if step.op is reshaped:  # a copy has to be in C order
        return [n for n in shape if n > 1] == [n for x in step.reads() for n in x.shape if n > 1]
    return alike and step.is_native() and step.op not in INDIFFERENT
