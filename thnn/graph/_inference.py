"""Turns a graph whose weights are constants into a function."""

import numpy as np

from thnn.graph._form import Graph
from thnn.graph._passes._folding import folded
from thnn.graph._passes._layout import with_channels_last
from thnn.graph._passes._packing import packed
from thnn.graph._runner import Runner


def optimized(graph: Graph) -> Graph:
    with np.errstate(all="ignore"):
        return with_channels_last(packed(folded(graph.pruned())))


def prepare(graph: Graph) -> Runner:
    return Runner(optimized(graph))
