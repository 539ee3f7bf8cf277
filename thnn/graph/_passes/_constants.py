"""Computes once what does not depend on the input."""

from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Step, Value


def precomputed(graph: Graph) -> Graph:
    known: dict[Value, Any] = {}
    steps = []
    for step in graph.steps:
        step = step.reading(known)
        if any(step.reads()) or not step.is_repeatable():
            steps.append(step)
            continue
        result = step.op(*step.inputs, **step.attributes)
        results = result if isinstance(result, tuple) else (result,)
        known.update(zip(step.outputs, map(np.asarray, results), strict=True))
        returned = (y for y in step.outputs if y in graph.outputs)  # only a step can make those
        steps += [Step(step.name, ops.copy, [known[y]], {}, [y]) for y in returned]
    return replace(graph, steps=steps)
