"""The graph of a model, with what inference can do without and a PyTorch user cannot."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from thnn import nn, ops
from thnn._typing import Array
from thnn.graph._inner import Graph, Step, Traced, batch, owner_of
from thnn.nn._inner import Irregular, Lowered, lowers, snapshot, trace
from thnn.ops._inner import inner


@inner(lambda tokens, *, size: (*tokens, size), indexed=True)
def one_hot(tokens: Array, *, size: int) -> Array:
    return np.asarray(tokens[..., None] == np.arange(size), np.int64)


def dropout(m: Any, x: Traced) -> Any:
    """PyTorch scales up in training, where some of Torch7's scale down in evaluation."""
    y = ops.dropout(x, p=m.p) if 0 < m.p < 1 else x
    return y if getattr(m, "v2", False) else y * float(1 - m.p)


def twin(cls: Any, rule: Callable[[Any, Traced], Any]) -> tuple[type, type]:
    """Pair a class with one that differs only in its rule."""
    other: Any = type(cls.__name__, (cls,), {"__module__": __name__})
    lowers(other, unless=lambda m: m.train or getattr(m, "stochastic_inference", False))(rule)
    return cls, other


TWINS = dict(
    [
        twin(nn.Dropout, dropout),
        twin(nn.SpatialDropout, lambda m, x: dropout(m, batch(x, 4))),
        twin(nn.VolumetricDropout, lambda m, x: dropout(m, batch(x, 5))),
        twin(nn.PReLU, lambda m, x: ops.prelu(x, m.weight)),
        twin(nn.OneHot, lambda m, x: one_hot(x, size=m.outputSize)),
    ]
)


class Origin(NamedTuple):
    """Where a step comes from."""

    path: str  # within the model, as `thnn inspect` prints it
    module: Any
    node: str  # the name of the innermost graph node around it that has one
    is_node: bool  # whether that node holds this very module


def named_nodes(module: Any) -> Iterator[tuple[int, str]]:
    """Yield the positions in `modules` of a graph's nodes that have names, with those."""
    if isinstance(module, nn.gModule):
        nodes = (node for node in module.forwardnodes if node.module is not None)
        for index, node in enumerate(nodes):
            name = node.annotations.get("name")
            if isinstance(name, str | bytes | int):
                yield index, name.decode("latin-1") if isinstance(name, bytes) else str(name)


class Tracer:
    """Follows a private copy of a model, for inputs of any shape."""

    def __init__(self, model: nn.Module) -> None:
        self.model = snapshot(model)
        self.node_names: dict[int, dict[int, str]] = {}
        for module in self.model.listModules():
            module.__class__ = TWINS.get(type(module), type(module))
            self.node_names[id(module)] = dict(named_nodes(module))
        self.origin = functools.cache(self._origin)
        fields = (x for module in self.model.listModules() for x in vars(module).values())
        self._stored = {id(owner_of(x)): x for x in fields if isinstance(x, np.ndarray)}

    def is_stored(self, array: Array) -> bool:
        """Whether an array lies in the model, and was not computed by a rule."""
        return id(owner_of(array)) in self._stored

    def _origin(self, name: str) -> Origin:
        module: Any = self.model
        path, node, own = [], None, None
        for position, field in re.findall(r"\.(?:modules\[(\d+)\]|(\w+))", name, re.ASCII):
            path.append(position or field)
            if position and isinstance(module, nn.Module):
                own = self.node_names.get(id(module), {}).get(int(position))
                module = dict(enumerate(module._children())).get(int(position))
            else:
                own, module = None, getattr(module, field, None)
            node = own or node
        return Origin(".".join(path), module, node or "", bool(own))

    def __call__(self, example: Any) -> Lowered:
        try:
            graph, layout = trace(self.model, example)
        except Irregular as error:
            raise ValueError(f"cannot convert to PyTorch: {error}") from None
        return Lowered(self._with_whole_poolings(graph), layout)

    def _with_whole_poolings(self, graph: Graph) -> Graph:
        """A rule rounds up only the axes that need it at this size, in two steps if it must."""
        steps: list[Step] = []
        for step in graph.steps:
            if step.op is ops.pooling and getattr(
                self.origin(step.name).module, "ceil_mode", False
            ):
                settings = step.settings | {"pooling_convention": "full"}
                if steps and (steps[-1].name, steps[-1].op) == (step.name, step.op):
                    first = steps.pop()
                    for key in "kernel", "stride", "pad":
                        settings[key] = tuple(map(max, first.settings[key], settings[key]))
                    step = replace(step, inputs=first.inputs)
                step = replace(step, attributes=settings)
            steps.append(step)
        return replace(graph, steps=steps)
