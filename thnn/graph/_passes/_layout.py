"""Keeps the channels of each pixel together from one packed convolution to the next.

Such a value keeps its shape, `(N, C, *sizes)`, and only its strides differ.
"""

from dataclasses import replace
from typing import Any

from thnn import backend, ops
from thnn._typing import Array, Shape
from thnn._windows import Windows
from thnn.graph._form import Graph, Step, Value
from thnn.graph._passes._chains import readers_of
from thnn.graph._passes._packing import packed_convolution
from thnn.ops._inner import Op, Result, fill, overpadded, pooling_arguments, pooling_windows


def _pixel_maxima(x: Array, *, shape: Shape, settings: tuple[Any, ...]) -> Result:
    routine = backend.ChannelsLastMaxPooling_updateOutput
    y = fill((shape[0], *shape[2:], shape[1]), x.transpose(0, 2, 3, 1), routine, *settings)
    return y.transpose(0, 3, 1, 2), None


pixel_maxima = Op(_pixel_maxima, None)


def with_channels_last(graph: Graph) -> Graph:
    readers = readers_of(graph)
    takers: set[Step | None] = set()  # of values in that layout
    for step in reversed(graph.steps):
        if step.op is packed_convolution or (
            max_pooling_axes(step) and takers.issuperset(readers[step.outputs[0]])
        ):
            takers.add(step)

    steps = []
    given: set[Value] = set()
    for step in graph.steps:
        result = step.outputs[0]
        if step.op is packed_convolution and takers.issuperset(readers[result]):
            step = replace(step, attributes=step.attributes | {"channels_last": True})
            given.add(result)
        elif given.intersection(step.reads()) and (axes := max_pooling_axes(step)):
            attributes = {
                "shape": result.shape,
                "settings": pooling_arguments(result.shape, *axes)[1],
            }
            step = replace(step, op=pixel_maxima, attributes=attributes)
            given.add(result)
        steps.append(step)
    return Graph(graph.inputs, steps, graph.outputs)


def max_pooling_axes(step: Step) -> list[Windows] | None:
    """Return the windows of a step that `pixel_maxima` could stand for."""
    if step.op is not ops.pooling or not isinstance(x := step.inputs[0], Value):
        return None
    settings = step.settings
    if len(x.shape) != 4 or settings["pool_type"] != "max" or settings["global_pool"]:
        return None
    names = "kernel", "stride", "pad", "pooling_convention"
    axes = pooling_windows(x.shape, *(settings[name] for name in names))
    return None if overpadded(*axes) else axes
