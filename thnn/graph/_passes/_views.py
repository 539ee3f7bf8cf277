"""Moves elementwise work from behind a reshape or a transposition up to the layer before it."""

from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Operand, Step, Value
from thnn.graph._kernels import layer
from thnn.graph._passes._chains import readers_of
from thnn.graph._passes._fusion import is_activation
from thnn.ops._inner import permutation, reshaped

RESHAPES = reshaped, ops.reshape, ops.flatten, ops.squeeze, ops.expand_dims


def is_elementwise(step: Step) -> bool:
    return step.suits_routines() and (step.op in (ops.add, ops.multiply) or is_activation(step))


def before_views(graph: Graph) -> Graph:
    readers, steps = readers_of(graph), list[Step]()
    chain: dict[Value, Step] = {}  # the makers of what comes of a layer, and has one reader

    def place(step: Step) -> None:
        y = step.outputs[0]
        links = [chain[x] for x in step.reads() if x in chain]
        if is_elementwise(step):
            links = [link for link in links if link.outputs[0].shape == y.shape]
            for view in filter(is_view, links):
                if moved := in_front_of(view, step):
                    steps.extend(moved[:-1])
                    place(moved[-1])
                    return place(replace(view, inputs=[*moved[-1].outputs], outputs=[y]))
        continues = links and (is_view(step) or is_elementwise(step))
        if (step.op is layer or continues) and len(readers[y]) <= 1:
            chain[y] = step
        return steps.append(step)

    for step in graph.steps:
        place(step)
    return replace(graph, steps=steps).pruned()


def is_view(step: Step) -> bool:
    return step.op is ops.transpose or step.op in RESHAPES


def in_front_of(view: Step, step: Step) -> list[Step]:
    """Return steps that do the same work on the source of a view, if its operands allow that."""
    source, (viewed,), steps = next(view.reads()), view.outputs, []
    back: tuple[Any, dict[str, Any]] = reshaped, {"shape": source.shape}
    if view.op is ops.transpose:
        order = np.argsort(permutation(view.settings["axes"], len(source.shape))).tolist()
        back = ops.transpose, {"axes": tuple(order)}
    operands: list[Operand] = []
    for x in step.inputs:
        if x is viewed:
            x = source
        elif isinstance(x, Value):
            if x.shape != viewed.shape:
                return []
            steps.append(Step(step.name, back[0], [x], back[1], [x := replace(source)]))
        elif isinstance(x, np.ndarray) and view.op is ops.transpose:
            x = np.array(x, ndmin=len(order), copy=None).transpose(order)
        elif isinstance(x, np.ndarray):
            if x.size > 1 and not (x.size,) == x.shape[-1:] == source.shape[-1:]:
                return []
            x = x.reshape(-1 if x.size > 1 else ())
        operands.append(x)
    return [*steps, replace(step, inputs=operands, outputs=[replace(source)])]
