"""nngraph: a module made of a graph of modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from thnn._tree import is_table
from thnn.nn._containers._container import Container, locate_error
from thnn.nn._core._component import NOTHING, default, typename
from thnn.nn._core._module import Module
from thnn.nn._core._node import Node, as_nodes
from thnn.nn._core._plumbing import Plumbing
from thnn.nn._layers._table import JustElement

__all__ = ["gModule"]

# A module, the index of the item to select, and the positions of the steps that feed this one.
Step = tuple[Module | None, int | None, list[int]]
# The same, with the index of the module in its place.
Wire = tuple[int | None, int | None, tuple[int, ...]]


def running_order(last: Node, feeds: dict[Node, Sequence[Node]]) -> dict[Node, int]:
    """Number the nodes depth first, each after its inputs. `feeds` overrides those of some."""
    order: dict[Node, int] = {}
    stack = [(last, False)]
    while stack:
        node, ready = stack.pop()
        if ready:
            order[node] = len(order)
        elif node not in order:
            stack.append((node, True))
            stack += [(source, False) for source in reversed(feeds.get(node, node.inputs))]
    return order


def module_of(node: Node) -> Module | None:
    """As in nngraph, a list is split into one part by a module, and into more by selecting."""
    return JustElement() if node._parts == 1 else node.module


class gModule(Container, Plumbing):
    """The module that computes the nodes `outputs` from the nodes `inputs`.

    It takes a list if there are several inputs, and returns one if there are several outputs.
    """

    # What each step was given in the last passes. As slots, these stay out of copies and files.
    __slots__ = ("_given", "_received")
    _given: list[Any]
    _received: list[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._given, self._received = [], []
        return self

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        inputs, outputs = self._nodes("inputs", inputs), self._nodes("outputs", outputs)
        first, last = Node(), Node(inputs=outputs)
        parts = first.split(len(inputs)) if len(inputs) > 1 else [first]
        feeds: dict[Node, Sequence[Node]] = {x: [y] for x, y in zip(inputs, parts, strict=True)}
        order = running_order(last, feeds)
        for position, node in enumerate(inputs):
            if node.inputs or node in inputs[:position]:
                fault = "has inputs of its own" if node.inputs else "is listed twice"
                raise ValueError(f"{typename(self)}: inputs[{position}], {node}, {fault}")
            if node not in order:
                raise ValueError(
                    f"{typename(self)}: no output depends on inputs[{position}], {node}"
                )
        uses = Counter(node.inputs[0] for node in order if node.selectindex is not None)
        for node in order:
            if node is not first and not feeds.get(node, node.inputs):
                raise ValueError(f"{typename(self)}: {node} has no input, and is not among inputs")
            if node._parts and node._parts > 1 and uses[node] < node._parts:
                raise ValueError(
                    f"{typename(self)}: the outputs depend on only {uses[node]} of the "
                    f"{node._parts} parts that {node.inputs[0]} is split into"
                )
        steps = [
            (module_of(node), node.selectindex, [order[x] for x in feeds.get(node, node.inputs)])
            for node in order
        ]
        self._wire(steps, [node.annotations for node in order])

    def _nodes(self, name: str, value: object) -> Sequence[Node]:
        if nodes := as_nodes(value):
            return nodes
        raise TypeError(f"{typename(self)}: {name} is {value!r}, expected a list of graph nodes")

    # The structure. Steps name modules by their index, so that `modules` alone holds them.

    def _wire(self, steps: Sequence[Step], annotations: Sequence[Mapping[str, Any]]) -> None:
        """Take steps in running order, from the graph's input to its output, and their notes."""
        Container.__init__(self)
        self._wiring: list[Wire] = []
        self._splits: dict[int, int] = {}
        self._annotations = [dict(notes) for notes in annotations]
        for position, (module, selectindex, sources) in enumerate(steps):
            if bool(sources) != bool(position) or not all(0 <= x < position for x in sources):
                raise ValueError(f"{typename(self)}: step {position} cannot follow from {sources}")
            index = None if module is None else len(self.modules)
            self._wiring.append((index, selectindex, tuple(sources)))
            if module is not None:
                self.modules.append(self._admit(module))
            if selectindex is not None:
                self._splits[sources[0]] = max(self._splits.get(sources[0], 0), selectindex + 1)
        splits_input = 1 in self._splits and self._wiring[1][0] is None
        self.nInputs, self.verbose = self._splits[1] if splits_input else 1, False

    def _steps(self) -> list[Step]:
        return [
            (None if index is None else self.modules[index], selectindex, list(sources))
            for index, selectindex, sources in self._wiring
        ]

    @property
    def forwardnodes(self) -> list[Node]:
        """The nodes in running order, to look modules up by annotation. They are copies."""
        nodes: list[Node] = []
        for position, (module, selectindex, sources) in enumerate(self._steps()):
            notes = dict(self._annotations[position])
            nodes.append(Node(module, [nodes[source] for source in sources], selectindex, notes))
        return nodes

    def add(self, module: Module) -> Self:
        raise TypeError(f"{typename(self)}: a graph is fixed once made, and cannot add {module}")

    # Passes.

    def _locate(self, error: Exception, position: int, index: int, *args: Any) -> None:
        locate_error(error, self, index, self.modules[index], args)
        if name := self._annotations[position].get("name"):
            error.add_note(f"in the graph node {name!r}")

    def _check_split(self, position: int, value: Any) -> None:
        if is_table(value) and len(value) == self._splits[position]:
            return
        source = position
        while source and self._wiring[source][:2] == (None, None):
            source = self._wiring[source][2][0]
        index = self._wiring[source][0]
        name = "input" if not source else "the item to split"
        if index is not None:
            name = f"the output to split of modules[{index}], {typename(self.modules[index])},"
        self._table(name, value, self._splits[position])

    # These two loops are as long as a small layer's own work, and so call nothing they need not.

    def updateOutput(self, input: Any) -> Any:
        self.output, self._given, self._received = NOTHING, [], []
        given, values, modules, splits = [input], [input], self.modules, self._splits
        for position, (index, selectindex, sources) in enumerate(self._wiring[1:], 1):
            value = values[sources[0]] if len(sources) == 1 else [*map(values.__getitem__, sources)]
            given.append(value)
            if index is not None:
                try:
                    value = modules[index].updateOutput(value)
                except Exception as error:
                    self._locate(error, position, index, value)
                    raise
            elif selectindex is not None:
                value = value[selectindex]
            if position in splits:
                self._check_split(position, value)
            values.append(value)
        self._given, self.output = given, values[-1]
        return self.output

    def _propagate(self, method: str, gradOutput: Any, *scale: float) -> Any:
        if not self._given:
            raise RuntimeError(f"{typename(self)}: call forward before {method}")
        self.gradInput, self._received = NOTHING, []
        inputs, modules, received = self._given, self.modules, [None] * len(self._wiring)
        terms: list[list[Any]] = [[] for _ in self._wiring]
        terms[-1].append(gradOutput)
        for position, (index, selectindex, sources) in self._last_to_first():
            given, own = inputs[position], terms[position]
            gradient = own[0] if len(own) == 1 else self._total(position, own)
            if index is not None:
                if gradient is None:  # every use of the output skips its gradInput
                    gradient = self._zeros(str(position), modules[index].output)
                received[position] = gradient
                try:
                    gradient = getattr(modules[index], method)(given, gradient, *scale)
                except Exception as error:
                    self._locate(error, position, index, given, gradient)
                    raise
            if selectindex is not None:  # the parts fill one list, and nothing is copied
                if not terms[sources[0]] or terms[sources[0]][0][selectindex] is not None:
                    terms[sources[0]].insert(0, [None] * len(given))
                terms[sources[0]][0][selectindex] = gradient
            elif len(sources) == 1:
                terms[sources[0]].append(gradient)
            elif gradient is not None:
                if type(gradient) is not list or len(gradient) != len(sources):
                    name = "gradOutput" if index is None else f"the gradInput of modules[{index}]"
                    self._table(name, gradient, len(sources))
                for place, source in enumerate(sources):
                    terms[source].append(gradient[place])
        self._received, self.gradInput = received, self._total(0, terms[0])
        return self.gradInput

    def _total(self, position: int, terms: list[Any]) -> Any:
        """Return the gradient of a step's result, from those of its uses."""
        if len(terms) == 1:
            return terms[0]
        total, key = None, str(position)
        for term in terms:
            total = self._add(key, total, term)
        return total

    def _last_to_first(self) -> Iterator[tuple[int, Wire]]:
        return zip(range(len(self._wiring) - 1, 0, -1), reversed(self._wiring), strict=False)

    def _accumulate(self, method: str, factor: float) -> None:
        if not self._received:
            raise RuntimeError(f"{typename(self)}: call updateGradInput before {method}")
        for position, (index, _, _) in self._last_to_first():
            if index is not None:
                arguments = self._given[position], self._received[position]
                try:
                    getattr(self.modules[index], method)(*arguments, factor)
                except Exception as error:
                    self._locate(error, position, index, *arguments)
                    raise

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        return self._propagate("updateGradInput", gradOutput)

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        return self._propagate("backward", gradOutput, default(scale, 1))

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._accumulate("accGradParameters", default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", lr)

    def clearState(self) -> Self:
        self._given, self._received = [], []
        return super().clearState()
