"""Turns symbols into a graph, by inferring every shape and dtype from those of the inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from thnn import ops
from thnn._typing import Array, Shape
from thnn.graph._form import FLOATS, Graph, Operand, Step, Value
from thnn.graph._writer import infer
from thnn.layers import Node, Output, Symbol, Variable
from thnn.layers._inner import nodes_of, operand_text, updated_by, variables_of
from thnn.ops._inner import Integers, integers, require


class Binding(NamedTuple):
    graph: Graph
    variables: list[Variable]  # one for each input of the graph, parameters and state too

    def with_constants(self, arrays: Mapping[str, Array]) -> Graph:
        """Return the graph with these arrays in place of the inputs of the same names."""
        fixed = {value: arrays[value.name] for value in self.graph.inputs if value.name in arrays}
        steps = [  # only a step can make an output
            Step(value.name, ops.copy, [array], {}, [value])
            for value, array in fixed.items()
            if value in self.graph.outputs
        ]
        steps += [step.reading(fixed) for step in self.graph.steps]
        return Graph([x for x in self.graph.inputs if x not in fixed], steps, self.graph.outputs)


def bind(
    symbols: Sequence[Symbol],
    shapes: Mapping[str, Integers],
    dtype: DTypeLike = np.float32,
    dtypes: Mapping[str, DTypeLike] | None = None,
    training: bool = False,
) -> Binding:
    """Return the graph of `symbols`. Variables have `dtype`, except for the inputs in `dtypes`."""
    nodes = nodes_of(symbols)
    variables = variables_of(nodes, symbols)
    binder = Binder(variables, shapes, dtype, dtypes or {}, training)
    for node in nodes:
        try:
            binder.add(node)
        except (IndexError, TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"node {node.name}: {error}{binder.describe(node)}") from error
    inputs, outputs = ([binder.value(x) for x in each] for each in (variables, symbols))
    return Binding(Graph(inputs, binder.steps, outputs), variables)


class Binder:
    def __init__(
        self,
        variables: Sequence[Variable],
        shapes: Mapping[str, Integers],
        dtype: DTypeLike,
        dtypes: Mapping[str, DTypeLike],
        training: bool,
    ) -> None:
        check_names(variables, shapes, dtypes)
        if dtype is None or np.dtype(dtype) not in FLOATS:
            raise TypeError(f"dtype is {dtype!r}, expected float32 or float64")
        self.steps: list[Step] = []
        self._dtype, self._training = np.dtype(dtype), training
        self._results: dict[Node, Value | tuple[Value, ...]] = {}
        self._variables: dict[Symbol, Value] = {}
        for variable in variables:
            name, shape = variable.name, variable._shape
            if name in shapes:
                shape = given_shape(name, shapes[name], shape)
            if shape is not None:
                self._variables[variable] = Value(name, shape, np.dtype(dtypes.get(name, dtype)))

    def value(self, symbol: Symbol) -> Value:
        found = self._lookup(symbol)
        if isinstance(found, tuple):
            raise ValueError(f"{symbol.name} is {len(found)} arrays: choose one by its index")
        return found

    def _lookup(self, symbol: Symbol) -> Value | tuple[Value, ...]:
        if not isinstance(symbol, Output):
            return self._variables[symbol]
        found = self._results[symbol._node]
        if isinstance(found, tuple) and symbol._position is not None:
            return found[symbol._position]
        return found

    def add(self, node: Node) -> None:
        data = node.inputs[0]
        # Nobody knew before now that a user's op returns a tuple.
        if node.op is ops.index and isinstance(several := self._lookup(data), tuple):
            self._results[node] = several[node.attributes["key"]]
            return
        if node.sizer:
            shape = self.value(data).shape if isinstance(data, Symbol) else np.shape(data)
            for variable, wanted in zip(node.inputs[1:], node.sizer(shape), strict=True):
                if variable is not None:
                    self._settle(variable, wanted)

        attributes = node.attributes
        if "training" in node.op._attributes:
            attributes = {"training": self._training} | attributes
        step = Step(node.name, node.op, self._operands(node), attributes, [])
        infer(step)
        self._results[node] = tuple(step.outputs) if step.several else step.outputs[0]
        self.steps.append(step)

    def _settle(self, variable: Variable, shape: Shape) -> None:
        shape = tuple(map(int, shape))
        value = self._variables.setdefault(variable, Value(variable.name, shape, self._dtype))
        if value.shape != shape:
            raise ValueError(f"{value.name} has shape {value.shape}, but this use needs {shape}")

    def _operands(self, node: Node) -> list[Operand]:
        """Floating constants take the data's dtype, or NumPy's default would widen the graph."""
        operands = [self.value(x) if isinstance(x, Symbol) else x for x in node.inputs]
        dtypes = [x.dtype for x in operands if isinstance(x, Value) and x.dtype in FLOATS]
        for position, x in enumerate(operands):
            floating = isinstance(x, np.ndarray) and x.dtype.kind == "f"
            if floating and position not in updated_by(node.op):
                operands[position] = np.asarray(x, dtypes[0] if dtypes else self._dtype)
        return operands

    def describe(self, node: Node) -> str:
        """List the shapes of a node's arrays, as far as they are known."""
        known = [
            self._lookup(x) if isinstance(x, Symbol) else x
            for x in node.inputs
            if not isinstance(x, Variable) or x in self._variables
        ]
        texts = [
            f"{x.name} {x.shape}" if isinstance(x, Value) else operand_text(x)
            for x in known
            if isinstance(x, Value | np.ndarray)
        ]
        return f" (it takes {', '.join(texts)})" if texts else ""


def check_names(
    variables: Sequence[Variable], shapes: Mapping[str, Any], dtypes: Mapping[str, DTypeLike]
) -> None:
    for what, mapping in ("shapes", shapes), ("dtypes", dtypes):
        if not isinstance(mapping, Mapping):
            raise TypeError(f"{what} is {mapping!r}, expected a dict by the names of the inputs")
    names: set[str] = set()
    for variable in variables:
        if variable.name in names:
            raise ValueError(f"two distinct variables have the name {variable.name!r}")
        names.add(variable.name)
    inputs = [variable.name for variable in variables if variable._role == "input"]
    for what, unknown in ("shapes", shapes.keys() - names), ("dtypes", dtypes.keys() - inputs):
        if unknown:
            raise ValueError(f"{what} has {sorted(unknown)}, but the graph's inputs are {inputs}")
    if missing := [name for name in inputs if name not in shapes]:
        raise ValueError(f"shapes lacks the inputs {missing}")
    for name, dtype in dtypes.items():
        if dtype is None or np.dtype(dtype).kind not in "biuf":
            raise TypeError(f"the dtype of {name} is {dtype!r}, expected one of real numbers")


def given_shape(name: str, lengths: Integers, declared: Shape | None) -> Shape:
    what = f"the shape of {name}"
    shape = integers(what, lengths)
    require(min(shape, default=0) >= 0, what, shape, "no negative length")
    require(declared in (None, shape), what, shape, f"{declared}, as of its initial value")
    return shape
