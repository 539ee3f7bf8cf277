"""Finds out whether a model takes any size of batch, and if so makes one net for all sizes.

The model is translated at several sizes. The nets must be the same but for lengths that are linear
in the size, and for constants that repeat themselves along such lengths. Two sizes give each line,
and the others test it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from thnn._typing import Array, Shape
from thnn.graph._inner import Graph
from thnn.onnx._export._net import Constant, Lengths, Net, Node, Port, Term
from thnn.onnx._export._translate import translate

BATCH = "batch"

TRIAL_SIZES = (2, 3, 5)

Builder = Callable[[Sequence[Array]], Graph]


class Fixed(Exception):
    """The model depends on the size in a way that one net cannot follow."""


def with_any_batch(build: Builder, names: Sequence[str], example: Sequence[Array]) -> Net:
    """Return the net for the example, with a batch axis of any length if there can be one."""
    graph = build(example)
    net, fallback = translate(graph, names), None
    for carriers in guesses([array.shape for array in example]):
        size, carrier = len(example[carriers[0]]), net.inputs[carriers[0]].name
        batches = {n: resized(example, carriers, n) for n in TRIAL_SIZES if n != size}
        try:
            graphs = {n: build(batch) for n, batch in batches.items()}
            nets = {n: translate(each, names) for n, each in graphs.items()}
        except (ValueError, IndexError, TypeError):  # the model refuses the size
            continue
        general = merged(nets | {size: net}, carrier)
        if general is None and size == 1:  # at which View and Reshape drop the batch axis
            alone, paired = graph.evaluate(example), graphs[2].evaluate(batches[2])
            if len(alone) == len(paired) and all(map(repeats, alone, paired)):
                general = merged(nets, carrier)
        if general and any(BATCH in port.shape for port in general.outputs):
            return general
        fallback = fallback or general  # a loss, unless this was a table's rows and not a batch
    return fallback or net


def guesses(shapes: Sequence[Shape]) -> Iterator[tuple[int, ...]]:
    """Yield sets of inputs that may carry the batch: all of one length, all but one, or one."""
    groups: dict[int, list[int]] = {}
    for position, shape in enumerate(shapes):
        if shape and shape[0]:
            groups.setdefault(shape[0], []).append(position)
    whole = [tuple(group) for group in groups.values()]
    fewer = [tuple(i for i in group if i != out) for group in whole for out in reversed(group)]
    lone = [(position,) for group in whole for position in group]
    return filter(None, dict.fromkeys(whole + fewer + lone))


def resized(example: Sequence[Array], carriers: Sequence[int], size: int) -> list[Array]:
    return [x[np.arange(size) % len(x)] if i in carriers else x for i, x in enumerate(example)]


def repeats(alone: Array, pair: Array) -> bool:
    """Whether a sample gave the same result alone as in a pair, but for axes of length 1."""
    if pair.shape[:1] != (2,) or pair[0].squeeze().shape != alone.squeeze().shape:
        return False
    bound = 1e-4 * np.abs(alone[np.isfinite(alone)]).max(initial=0)
    return np.allclose(pair[0].squeeze(), alone.squeeze(), 0, bound, equal_nan=True)


def merged(nets: dict[int, Net], carrier: str) -> Net | None:
    try:
        return Merger(nets, carrier).merged()
    except Fixed:
        return None


def require_same(items: Sequence[object]) -> None:
    if any(item != items[0] for item in items[1:]):
        raise Fixed


class Merger:
    def __init__(self, nets: dict[int, Net], carrier: str) -> None:
        self.sizes, self.nets = list(nets), list(nets.values())
        self.net = Net(scope=BATCH, names=self.nets[0].names.copy())
        self.size = self.net("Gather", self.net("Shape", carrier), 0, axis=0)

    def merged(self) -> Net:
        net, nets = self.net, self.nets
        require_same([(len(each.nodes), len(each.outputs), each.assumed) for each in nets])
        net.inputs = [*map(self.port, zip(*(each.inputs for each in nets), strict=True))]
        net.outputs = [*map(self.port, zip(*(each.outputs for each in nets), strict=True))]
        for nodes in zip(*(each.nodes for each in nets), strict=True):
            require_same([(n.kind, len(n.inputs), n.outputs, n.attributes) for n in nodes])
            kind, _, outputs, attributes = nodes[0]
            columns = zip(*(node.inputs for node in nodes), strict=True)
            inputs = [net.reference(self.term(terms, kind), BATCH) for terms in columns]
            net.nodes.append(Node(kind, inputs, outputs, attributes))
        return net

    def line(self, samples: Sequence[object]) -> tuple[Array, Array]:
        """Return the slopes and intercepts of integers, given their values at each size."""
        arrays = [np.array(sample, np.int64) for sample in samples]
        require_same([array.shape for array in arrays])
        slope = (arrays[1] - arrays[0]) // (self.sizes[1] - self.sizes[0])
        intercepts = [array - slope * size for array, size in zip(arrays, self.sizes, strict=True)]
        require_same([intercept.tolist() for intercept in intercepts])
        return np.asarray(slope), np.asarray(intercepts[0])

    def port(self, ports: Sequence[Port]) -> Port:
        require_same([(port.name, port.dtype) for port in ports])
        slope, intercept = self.line([port.shape for port in ports])
        lines = zip(slope.tolist(), intercept.tolist(), strict=True)
        shape = [b if a == 0 else BATCH if (a, b) == (1, 0) else None for a, b in lines]
        return ports[0]._replace(shape=shape)

    def term(self, terms: Sequence[str | Constant | Lengths], kind: str) -> Term:
        if all(term == terms[0] for term in terms[1:]):
            return terms[0]
        if len(lengths := [t.values for t in terms if isinstance(t, Lengths)]) == len(terms):
            slope, intercept = self.line(lengths)
            if kind == "Reshape" and np.count_nonzero(slope) == 1:  # the form that all can read
                return np.where(slope, -1, intercept)
            return self.computed(slope, intercept)
        if len(constants := [t for t in terms if isinstance(t, Constant)]) == len(terms):
            return self.repeated(constants)
        raise Fixed

    def computed(self, slope: Array, intercept: Array) -> Term:
        return self.net("Add", self.net("Mul", self.size, slope), intercept)

    def repeated(self, constants: Sequence[Constant]) -> Term:
        slope, intercept = self.line([constant.array.shape for constant in constants])
        first = constants[0]
        part = np.asarray(first.array[tuple(slice(1 if varies else None) for varies in slope)])
        for constant in constants:
            if 0 in part.shape or not (constant.array == part).all():
                raise Fixed
        return self.net("Expand", Constant(part, first.label), self.computed(slope, intercept))
