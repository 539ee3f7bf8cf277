"""Turns graphs whose weights change into a forward pass and its backward passes."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thnn._memory import recycled
from thnn._typing import Array
from thnn.graph._form import Graph, Value
from thnn.graph._passes._expansion import expanded
from thnn.graph._passes._gradient import differentiated
from thnn.graph._passes._joins import activated_early, joined_in_place
from thnn.graph._passes._layout import laid_out_like, with_channels_last
from thnn.graph._passes._native import native
from thnn.graph._passes._normalization import (
    recomputing,
    with_epilogues,
    with_gates,
    with_own_parameters,
    without_cancelled_biases,
)
from thnn.graph._passes._overwriting import in_place
from thnn.graph._passes._parameters import with_fixed_views
from thnn.graph._passes._sums import accumulated
from thnn.graph._plan import Plan
from thnn.graph._space import Blocks


def keeping_for(backward: Graph, forward: Graph) -> Graph:
    read = {x for step in backward.steps for x in step.reads()}
    return replace(forward, kept=[y for step in forward.steps for y in step.outputs if y in read])


class Passes:
    """`wanted` are the values whose gradients are returned, and `totals` those that are added up.

    Several of these may share `blocks`, and then only the latest forward pass can be run back.
    """

    def __init__(
        self,
        graph: Graph,
        wanted: Sequence[Value],
        totals: dict[Value, Array],
        blocks: Blocks | None = None,
        *,
        training: bool,
    ) -> None:
        self._graph, self._totals = with_fixed_views(activated_early(expanded(graph)), totals)
        self._wanted, self._blocks = wanted, blocks or Blocks(recycled)
        self._backward: dict[Hashable, tuple[Plan, list[Value]]] = {}
        # Otherwise the forward pass keeps nothing, and is run again if a backward pass comes.
        repeatable = all(step.is_repeatable() for step in self._graph.steps)
        self._plan_forward(keeping=training or not repeatable)

    def _plan_forward(self, *, keeping: bool) -> None:
        graph, seeded = self._graph, [keeping] * len(self._graph.outputs)
        fullest = differentiated(graph, seeded, self._wanted, self._totals).graph
        graph = with_own_parameters(with_epilogues(keeping_for(fullest, graph)))
        graph = keeping_for(recomputing(with_gates(fullest, graph), graph), graph)
        self._laid_out = with_channels_last(native(graph))
        self.forward = Plan(in_place(joined_in_place(self._laid_out)), self._blocks)
        self._keeping = keeping

    def backward(
        self, arrays: Sequence[Array], seeds: Sequence[Any], data: bool, scale: float | None
    ) -> list[Array | None]:
        """Return the wanted gradients if `data`, and add to the totals unless `scale` is None.

        `arrays` are the inputs of the last forward pass. A seed may be None for zeros, and so may
        a result.
        """
        if not self._keeping:
            self._plan_forward(keeping=True)
            self.forward(arrays)
        seeded, scaled = tuple([seed is not None for seed in seeds]), scale not in (None, 1)
        key = seeded, data, scale is None, scaled
        if key not in self._backward:
            wanted, totals = self._wanted if data else [], {} if scale is None else self._totals
            graph, reached = differentiated(self._graph, seeded, wanted, totals, scaled)
            graph = without_cancelled_biases(
                recomputing(with_gates(graph, self._laid_out), self._laid_out)
            )
            graph = in_place(laid_out_like(native(accumulated(graph)), self._laid_out))
            self._backward[key] = Plan(graph, self._blocks, self.forward), reached
        plan, reached = self._backward[key]
        given = [*arrays, *[seed for seed in seeds if seed is not None]]
        found = plan([*given, np.array(scale)] if scaled else given)
        return [*map(dict(zip(reached, found, strict=True)).get, self._wanted)]
