"""Turns a graph whose weights are constants into a function."""

from collections.abc import Callable, Sequence

from thnn._typing import Array
from thnn.graph._form import Graph


def prepare(graph: Graph) -> Callable[[Sequence[Array]], list[Array]]:
    return graph.pruned().evaluate
