"""Restates each convolution and product whose weights are fixed as the one kind of `layer`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Step, Value
from thnn.graph._kernels import layer, steps_in_time
from thnn.graph._passes._chains import makers_of
from thnn.ops._inner import Geometry, for_all_axes, recurrence

POINTWISE = Geometry((1,), (0,), (1,))


def as_layers(graph: Graph) -> Graph:
    steps: list[Step] = []
    for step in graph.steps:
        restate = RULES.get(step.op)
        steps += (restate and has_fixed_weights(step) and restate(step)) or [step]
    return replace(graph, steps=steps)


def has_fixed_weights(step: Step) -> bool:
    data, *parameters = step.inputs[:4]
    fixed = not any(isinstance(each, Value) for each in parameters)
    return fixed and isinstance(data, Value) and step.suits_routines()


def layer_step(step: Step, weight: Any, bias: Any, geometry: Geometry, **settings: Any) -> Step:
    (result,) = step.outputs
    weight, bias = (x if x is None else np.asarray(x, result.dtype) for x in (weight, bias))
    settings |= {"weight": weight, "bias": bias, "shape": result.shape, "geometry": geometry}
    return Step(step.name, layer, [step.inputs[0], None], settings, [result])


def convolution(step: Step) -> list[Step]:
    settings = (step.settings[name] for name in ("stride", "dilate", "pad", "num_group"))
    geometry = Geometry.of(len(step.outputs[0].shape) - 2, *settings)
    transposed = step.op is ops.transposed_convolution
    return [layer_step(step, step.inputs[1], step.inputs[2], geometry, transposed=transposed)]


def along_last_axis(step: Step, weight: Any, bias: Any) -> list[Step]:
    """Each vector is a pixel, on up to three axes."""
    axes = len(step.outputs[0].shape) - 1
    if not 1 <= axes <= 3 or np.ndim(weight) != 2:
        return []
    return [layer_step(step, weight[..., *[None] * axes], bias, POINTWISE, axis=-1)]


def fully_connected(step: Step) -> list[Step]:
    data, (_, weight, bias) = next(step.reads()), step.inputs
    if not step.settings["flatten"] or len(data.shape) == 2:
        return along_last_axis(step, weight, bias)
    rows = Value(data.name, (data.shape[0], math.prod(data.shape[1:])), data.dtype)
    flatten = Step(step.name, ops.flatten, [data], {}, [rows])
    return [flatten, *along_last_axis(replace(step, inputs=[rows]), weight, bias)]


def recurrent(step: Step) -> list[Step]:
    """One product serves the inputs of all steps."""
    x, from_input, from_hidden, bias, *states = step.inputs
    (result,), weight = step.outputs, np.asarray(from_hidden, step.outputs[0].dtype)
    gates = Value(result.name, (*result.shape[:2], weight.shape[1]), result.dtype)
    return [
        *along_last_axis(
            replace(step, inputs=[x], outputs=[gates]), np.asarray(from_input).T, bias
        ),
        Step(step.name, steps_in_time, [gates, weight, None, *states], {}, [result]),
    ]


RULES: dict[Any, Any] = {
    ops.convolution: convolution,
    ops.transposed_convolution: convolution,
    ops.fully_connected: fully_connected,
    ops.matmul: lambda step: along_last_axis(step, np.transpose(step.inputs[1]), None),
    recurrence: recurrent,
}


def without_paddings(graph: Graph) -> Graph:
    """Let a convolution supply the zeros around its input, whether or not they are even."""
    makers, steps = makers_of(graph), []
    for step in graph.steps:
        if is_plain_convolution(step) and (pad := makers.get(next(step.reads()))):
            step = absorbing(step, pad)
        steps.append(step)
    return replace(graph, steps=steps).pruned()


def is_plain_convolution(step: Step) -> bool:
    return step.op is layer and step.settings["axis"] == 1 and not step.settings["transposed"]


def absorbing(step: Step, pad: Step) -> Step:
    if pad.op is not ops.pad or not pad.suits_routines() or not any(pad.reads()):
        return step
    widths = for_all_axes(pad.settings["widths"], len(step.outputs[0].shape))
    zeros = pad.settings["mode"] == "constant" and pad.settings["value"] == 0
    if not zeros or min(map(min, widths)) < 0 or any(map(any, widths[:2])):
        return step
    geometry = step.attributes["geometry"]
    wider = tuple(own + pair[0] for own, pair in zip(geometry.pad, widths[2:], strict=True))
    attributes = step.attributes | {"geometry": geometry._replace(pad=wider)}
    return replace(step, inputs=[pad.inputs[0], None], attributes=attributes)
