"""Turns a model into a graph of ops, by following one forward pass.

Each layer first runs as itself, if only in rehearsal. That gives its own errors, and shows the
shape and dtype of its output and whether it worked in place. Its rule then only has to say in ops
which elements come out.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.graph._inner import Graph, NeedsData, Recording, Traced, arrays, recorded
from thnn.nn._compile._nest import as_array, positions_in
from thnn.nn._compile._opaque import Irregular, Opaque
from thnn.nn._compile._registry import Rule, rule_for
from thnn.nn._containers._container import locate_error
from thnn.nn._core._component import typename
from thnn.nn._core._module import Module


class Lowered(NamedTuple):
    """A graph whose inputs and outputs are the model's arrays, depth first.

    `layout` is the model's output, with each array's position among the graph's outputs for it.
    """

    graph: Graph
    layout: Any


def snapshot(model: Module) -> Module:
    """Return a private copy, in evaluate mode."""
    if not isinstance(model, Module):
        raise TypeError(f"the model is {type(model).__name__}, expected a module of thnn.nn")
    private = copy.deepcopy(model)
    private.evaluate()
    return private


def trace(model: Module, example: Any) -> Lowered:
    """Return the graph of a snapshot, for inputs like `example`. It uses the snapshot's weights.

    A layer without a rule becomes an opaque step, which runs it. Irregular, a ValueError, says that
    not even that would be faithful to the model.
    """
    return recorded(lambda recording: lowered(Walk(model, recording), example))


def lowered(walk: Walk, example: Any) -> Lowered:
    input = mapped(lambda x: walk.recording.input(as_array(x).copy()), example)
    try:
        output = walk.visit(walk.model, "model", input)
    finally:
        for module in walk.lowered:  # a snapshot is kept, and needs little but its weights
            Module.clearState(module)
            module.gradWeight = module.gradBias = None
    graph = walk.recording.graph
    graph.outputs[:0] = [y.value for y in leaves(output)]
    return Lowered(graph.pruned(), positions_in(mapped(id, output)))


def links(model: Module) -> Iterator[tuple[Module, Module]]:
    """Yield each module with any other of the model that it holds and does not contain."""
    everyone = {id(module): module for module in model.listModules()}
    for module in everyone.values():
        fields = [value for name, value in vars(module).items() if name != "modules"]
        for other in leaves(fields):
            if id(other) in everyone and not any(other is x for x in module.listModules()):
                yield module, other


class Walk:
    def __init__(self, model: Module, recording: Recording) -> None:
        self.model, self.recording = model, recording
        self.lowered: list[Module] = []
        self.outputs: dict[int, Any] = {}  # the latest of each module, by its id

    @functools.cached_property
    def links(self) -> list[tuple[Module, Module]]:
        return list(links(self.model))

    def rule_for(self, module: Module) -> Rule | None:
        return rule_for(module)

    def visit(self, module: Module, path: str, input: Any) -> Any:
        outer, self.recording.path = self.recording.path, path
        rule = self.rule_for(module)
        if rule is None:
            output = self.opaque(module, input)
        elif rule.composite:
            output = rule.function(module, input, Scope(self, module, path))
            self.lowered.append(module)
        else:
            output = self.layer(module, rule, input)
        self.recording.path, self.outputs[id(module)] = outer, output
        return output

    def layer(self, module: Module, rule: Rule, input: Any) -> Any:
        with self.recording.computing():
            output = module.updateOutput(arrays(input))
        try:
            results = leaves(self.follow(module, rule, input))
        except ValueError:
            return self.opaque(module, input)
        self.lowered.append(module)
        given = {id(x.array): x for x in leaves(input)}

        def settled(array: Array) -> Traced:
            result: Traced = next(results).settled(array)
            reused: Traced | None = given.get(id(array))
            return result if reused is None else reused.overwritten_by(result)

        return mapped(settled, output)

    def follow(self, module: Module, rule: Rule, input: Any) -> Any:
        return rule.function(module, input)

    def parameter(self, layer: Module, name: str) -> Any:
        """Return what stands for an array of a layer, such as its "weight"."""
        return getattr(layer, name)

    def opaque(self, module: Module, input: Any) -> Any:
        if self.recording.rehearsed:
            raise NeedsData
        inside = set(map(id, module.listModules()))
        for holder, held in self.links:
            if (id(holder) in inside) != (id(held) in inside):
                raise Irregular(
                    f"{self.recording.path} ({typename(module)}) has no lowering, and cannot run "
                    f"apart from the rest, since a {typename(holder)} refers to a {typename(held)}"
                )
        return self.call(module, input)

    def call(self, module: Module, input: Any) -> Any:
        method = "forward" if module is self.model else "updateOutput"
        return Opaque(module, method).record(self.recording, input)


class Scope(NamedTuple):
    """Lowers the parts of one composite module."""

    walk: Walk
    module: Module
    path: str

    def child(self, index: int, input: Any) -> Any:
        """Lower `modules[index]`. An error says where it happened, as the container's would."""
        child = self.module._children()[index]
        try:
            return self.part(child, f"modules[{index}]", input)
        except Exception as error:
            locate_error(error, self.module, index, child, [arrays(input)])
            raise

    def last_output(self, inner: Module) -> Any:
        """Return what stands for `inner.output`."""
        if id(inner) not in self.walk.outputs:
            title = f"{self.path} ({typename(self.module)})"
            raise Irregular(f"{title} reads the output of a {typename(inner)} that is not lowered")
        return self.walk.outputs[id(inner)]

    def part(self, part: Module, name: str, input: Any) -> Any:
        return self.walk.visit(part, f"{self.path}.{name}", input)
