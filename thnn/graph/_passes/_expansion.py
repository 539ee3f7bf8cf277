"""Replaces each composite op by the ops that define it."""

from dataclasses import replace

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Operand, Step, Value
from thnn.graph._writer import Writer, operand_of


def expanded(graph: Graph) -> Graph:
    writer = Writer()
    moved: dict[Value, Operand] = {}
    for step in graph.steps:
        step = step.reading(moved)
        if not step.op._is_composite:
            writer.steps.append(step)
            continue
        writer.name, operands = step.name, step.inputs
        if not any(isinstance(x, Value | np.ndarray) for x in operands):
            operands = [x if x is None else np.asarray(x) for x in operands]
        result = writer.call(step.op, [*map(writer.sketch, operands)], step.attributes)
        results = result if isinstance(result, tuple) else [result]
        moved.update(zip(step.outputs, map(operand_of, results), strict=True))

    outputs = []
    for value in graph.outputs:
        if not isinstance(found := moved.get(value, value), Value):  # only a step can make one
            writer.steps.append(Step(value.name, ops.copy, [found], {}, [found := replace(value)]))
        outputs.append(found)
    return replace(graph, steps=writer.steps, outputs=outputs).pruned()
