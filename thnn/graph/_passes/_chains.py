"""Merges runs of steps in which nothing else reads what one passes to the next."""

from collections import defaultdict

from thnn.graph._form import Graph, Step, Value


def readers_of(graph: Graph) -> dict[Value, list[Step | None]]:
    """None stands for the caller, who reads the outputs."""
    readers: dict[Value, list[Step | None]] = defaultdict(list)
    for step in graph.steps:
        for value in step.reads():
            readers[value].append(step)
    for value in graph.outputs:
        readers[value].append(None)
    return readers


def has_fixed_weights(layer: Step) -> bool:
    """Whether only its data varies, and that is in the dtype that it computes in."""
    data, *parameters = layer.inputs
    fixed = not any(isinstance(each, Value) for each in parameters)
    return fixed and isinstance(data, Value) and data.dtype == layer.outputs[0].dtype


class Chains:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._readers = graph, readers_of(graph)
        self._replaced: dict[Step, Step | None] = {}

    def follower(self, step: Step) -> Step | None:
        """Return the only reader of a step's result, if it is free and keeps shape and dtype."""
        (value,) = step.outputs
        match self._readers[value]:
            case [Step(outputs=[result]) as reader] if reader not in self._replaced:
                alike = (result.shape, result.dtype) == (value.shape, value.dtype)
                return reader if alike else None
        return None

    def merge(self, chain: list[Step], merged: Step) -> None:
        # In the place of the last, where all that the chain reads has been computed.
        self._replaced |= dict.fromkeys(chain) | {chain[-1]: merged}

    def graph(self) -> Graph:
        steps = (self._replaced.get(step, step) for step in self._graph.steps)
        return Graph(self._graph.inputs, list(filter(None, steps)), self._graph.outputs)
