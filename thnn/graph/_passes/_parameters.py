"""Takes the views of parameters once, so that a view's gradient goes straight to its place."""

import itertools
from dataclasses import replace

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.backend._inner import Rehearsal
from thnn.graph._form import Graph, Step, Value
from thnn.graph._passes._chains import readers_of
from thnn.ops._inner import part, reshaped

Totals = dict[Value, Array]


def with_fixed_views(graph: Graph, totals: Totals) -> tuple[Graph, Totals]:
    """Return the graph and the arrays that gradients are added to, with those of the views."""
    fixed, totals, readers = dict(graph.fixed), dict(totals), readers_of(graph)
    pending = list(totals)
    for x in pending:
        steps = [s for s in readers[x] if s and s.op in (reshaped, part, ops.transpose)]
        weights, sums = (disjoint_views(steps, whole) for whole in (fixed[x], totals[x]))
        if weights and sums and len(steps) == len(readers[x]):
            views = [step.outputs[0] for step in steps]
            fixed.update(zip(views, weights, strict=True))
            totals.update(zip(views, sums, strict=True))
            pending += views
    steps = [step for step in graph.steps if step.outputs[0] not in totals]
    return replace(graph, steps=steps, fixed=fixed), totals


def disjoint_views(steps: list[Step], whole: Array) -> list[Array] | None:
    """If they overlapped, the terms of a gradient would be added in another order than eagerly."""
    with Rehearsal():
        views = [step.results([whole])[0] for step in steps]
    overlap = any(np.may_share_memory(*pair) for pair in itertools.combinations(views, 2))
    return None if overlap or not all(np.may_share_memory(x, whole) for x in views) else views
