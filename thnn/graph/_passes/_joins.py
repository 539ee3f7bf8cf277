"""Lets the parts of a concatenation be made in their places."""

from dataclasses import replace

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Step, Value
from thnn.graph._kernels import arithmetic, inverted_residual, joined, layer
from thnn.graph._passes._chains import extended
from thnn.graph._passes._fusion import is_activation
from thnn.ops._inner import convolved, places_of, spread


def activated_early(graph: Graph) -> Graph:
    """Move an activation from a concatenation to its parts, where it is fused, or does the copy."""
    moved: dict[Value, Step] = {}

    def absorb(join: Step, follower: Step) -> Step | None:
        plain = join.suits_routines() and len([*join.reads()]) == len(join.inputs)
        if not plain or join.outputs[0] in moved or not is_activation(follower):
            return None
        moved[follower.outputs[0]] = follower
        return join

    steps = []
    for step in extended(graph, ops.concatenate, absorb).steps:
        if activation := moved.get(step.outputs[0]):
            early = [replace(activation, inputs=[x], outputs=[replace(x)]) for x in step.reads()]
            steps += early
            step = replace(step, inputs=[each.outputs[0] for each in early])
        steps.append(step)
    return replace(graph, steps=steps)


def joined_in_place(graph: Graph) -> Graph:
    writers = {step.outputs[0] for step in graph.steps if writes_with_gaps(step)}
    parts = {}
    for step in graph.steps:
        if step.op is joined:
            (whole,), axis = step.outputs, step.attributes["axis"]
            places = places_of((np.shape(x)[axis] for x in step.inputs), axis)  # type: ignore[arg-type]
            for part, place in zip(step.inputs, places, strict=True):
                if isinstance(part, Value) and part in writers:
                    writers.remove(part)
                    parts[part] = whole, place
    return replace(graph, parts=parts)


def writes_with_gaps(step: Step) -> bool:
    """Whether its routine takes a result of any strides, without a copy of its own."""
    own = layer, inverted_residual, arithmetic, joined, convolved, spread
    return step.suits_routines() and (step.op in own or is_activation(step))
