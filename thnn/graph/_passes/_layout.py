"""Keeps the channels of each pixel together, from the first convolution to the last.

Such a value keeps its shape, `(N, C, *sizes)`, and only its strides differ.
"""

from dataclasses import replace

from thnn import backend, ops
from thnn.graph import _kernels as kernels
from thnn.graph._form import Graph, Step, Value

FEWEST_CHANNELS = 8  # fewer would leave most lanes of a vector idle
AVERAGES = kernels.plane_means, kernels.on_routine(backend.SpatialAveragePooling_updateOutput)
GAINING = *AVERAGES, kernels.maxima, ops.transpose
INDIFFERENT = kernels.layer, kernels.steps_in_time, ops.reshape, ops.flatten, ops.copy


def with_channels_last(graph: Graph) -> Graph:
    wanted: set[Value] = set()
    for step in reversed(graph.steps):
        gains = leads(step) or step.op in GAINING
        if gains or (follows(step) and step.outputs[0] in wanted):
            wanted.update(step.reads())

    chosen: set[Value] = set()
    for step in graph.steps:
        result = step.outputs[0]
        if len(result.shape) < 3 or result.shape[1] < FEWEST_CHANNELS:
            continue
        if result in wanted if leads(step) else follows(step) and chosen.intersection(step.reads()):
            chosen.add(result)
    return replace(graph, channels_last=chosen)


def leads(step: Step) -> bool:
    """Whether it is fastest with channels last, and turns either layout into the other cheaply."""
    if step.op is kernels.layer:
        return bool(step.settings["axis"] == 1)
    return step.op in (kernels.inverted_residual, kernels.local_response)


def follows(step: Step) -> bool:
    """Whether it is fastest if its result has the layout of its input."""
    rank = len(step.outputs[0].shape)
    alike = all(len(x.shape) <= rank for x in step.reads())
    return alike and step.is_native() and step.op not in INDIFFERENT
