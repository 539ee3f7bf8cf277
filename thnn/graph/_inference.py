"""Turns graphs whose weights are constants into functions."""

import numpy as np

from thnn.graph._form import Graph
from thnn.graph._passes._attention import with_attention
from thnn.graph._passes._blocks import in_blocks
from thnn.graph._passes._constants import precomputed
from thnn.graph._passes._expansion import expanded
from thnn.graph._passes._folding import folded
from thnn.graph._passes._fusion import fused
from thnn.graph._passes._idioms import recognized
from thnn.graph._passes._joins import activated_early, joined_in_place
from thnn.graph._passes._layers import as_layers, without_paddings
from thnn.graph._passes._layout import with_channels_last
from thnn.graph._passes._native import native
from thnn.graph._passes._normalization import with_epilogues
from thnn.graph._passes._overwriting import in_place
from thnn.graph._passes._packing import Memo, packed
from thnn.graph._passes._views import before_views
from thnn.graph._plan import Plan
from thnn.graph._space import Blocks

ON_WHOLE_OPS = [
    *(precomputed, recognized, with_attention, as_layers, without_paddings),
    *(before_views, folded, activated_early, fused),
]


class Planner:
    """Makes the plans of one model, which share its packed weights and their working memory."""

    def __init__(self) -> None:
        self.memo, self._blocks = Memo(), Blocks()

    def optimized(self, graph: Graph) -> Graph:
        with np.errstate(all="ignore"):
            graph = graph.pruned()
            for rewrite in ON_WHOLE_OPS:
                graph = rewrite(graph)
            graph = in_blocks(packed(with_epilogues(precomputed(expanded(graph))), self.memo))
            return in_place(joined_in_place(with_channels_last(native(graph))))

    def plan(self, graph: Graph) -> Plan:
        return Plan(self.optimized(graph), self._blocks)
