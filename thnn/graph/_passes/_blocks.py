"""Joins a depthwise convolution and the pointwise ones around it into one step."""

from dataclasses import replace

from thnn.graph._form import Graph, Step, Value
from thnn.graph._kernels import inverted_residual, layer
from thnn.graph._passes._chains import readers_of


def in_blocks(graph: Graph) -> Graph:
    readers = readers_of(graph)
    # By its result, each layer of images that adds no residual and has one reader.
    links = {
        step.outputs[0]: step
        for step in graph.steps
        if is_image_layer(step) and step.inputs[1] is None and len(readers[step.outputs[0]]) == 1
    }
    replaced: dict[Step, Step | None] = {}
    for project in filter(is_pointwise, graph.steps):
        middle = links.get(data_of(project))
        if middle is None or not is_depthwise(middle):
            continue
        expand = links.get(data_of(middle))
        expands = expand is not None and expand not in replaced and is_pointwise(expand)
        stages = [expand if expands else None, middle, project]
        attributes = {"stages": [stage and stage.settings for stage in stages]}
        inputs = [data_of(stages[0] or middle), project.inputs[1]]
        block = Step(middle.name, inverted_residual, inputs, attributes, project.outputs)
        replaced |= {stage: None for stage in stages if stage} | {project: block}
    steps = (replaced.get(step, step) for step in graph.steps)
    return replace(graph, steps=list(filter(None, steps)))


def data_of(step: Step) -> Value:
    return next(step.reads())


def is_image_layer(step: Step) -> bool:
    if step.op is not layer or len(step.outputs[0].shape) != 4:
        return False
    return step.settings["axis"] == 1 and not step.settings["transposed"]


def is_pointwise(step: Step) -> bool:
    if not is_image_layer(step) or step.settings["packed"] is None:
        return False
    geometry, weight = step.settings["geometry"], step.settings["weight"]
    plain = (weight.shape[2:], geometry.stride, geometry.groups) == ((1, 1), (1, 1), 1)
    return plain and data_of(step).shape[2:] == step.outputs[0].shape[2:]


def is_depthwise(step: Step) -> bool:
    groups, weight = step.settings["geometry"].groups, step.settings["weight"]
    unpacked = step.settings["packed"] is None and weight[0].size <= MOST_TAPS
    return unpacked and groups > 1 and weight.shape[:2] == (groups, 1)


MOST_TAPS = 1024  # that the routine takes
