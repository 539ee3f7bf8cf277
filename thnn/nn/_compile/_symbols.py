"""Symbols and programs with fixed weights, as graphs for inputs of any shape."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from thnn._tree import is_table, leaves
from thnn._typing import Array
from thnn.graph import Program
from thnn.graph._inner import Binding, Graph, bind
from thnn.layers import Symbol
from thnn.layers._inner import nodes_of, variables_of
from thnn.nn._compile._nest import as_array


def is_symbolic(model: Any) -> bool:
    several = model if is_table(model) and model else [model]
    return isinstance(model, Program) or all(isinstance(each, Symbol) for each in several)


def by_name(input: Any, names: Sequence[str]) -> dict[str, Array]:
    if not isinstance(input, Mapping):
        if len(names) != 1:
            raise TypeError(f"the example must be a dict of arrays, for the inputs {names}")
        input = {names[0]: input}
    if missing := [name for name in names if name not in input]:
        raise ValueError(f"the example has {list(input)}, and lacks the inputs {missing}")
    return {name: as_array(array) for name, array in input.items()}


class FixedSymbols:
    """The example may give parameters and state too. The rest are the program's, or start afresh.

    Without a `dtype`, they compute in that of the floating inputs, or failing those of the weights.
    """

    def __init__(self, model: Any, example: Any, dtype: DTypeLike | None = None) -> None:
        if isinstance(model, Program):
            example = by_name(example, list(model._inputs))
            example |= {name: example[name].astype(x.dtype) for name, x in model._inputs.items()}
            example, dtype = (
                model.parameters | model.state | example,
                dtype or model.flat_parameters.dtype,
            )
            model = model._symbols if model._several else model._symbols[0]
        self.outputs, self._symbols = model, list(leaves(model))
        variables = variables_of(nodes_of(self._symbols), self._symbols)
        self.names = [variable.name for variable in variables if variable._role == "input"]
        given = by_name(example, self.names)
        if unknown := given.keys() - {variable.name for variable in variables}:
            raise ValueError(f"the example has {sorted(unknown)}, but the inputs are {self.names}")

        floating = [name for name in self.names if given[name].dtype.kind == "f"]
        wide = any(given[x].dtype == np.float64 for x in floating or given)
        self.dtype = np.dtype(dtype or (np.float64 if wide else np.float32))
        self._dtypes = {name: given[name].dtype for name in self.names if name not in floating}
        self.weights = {x: given[x].astype(self._dtypes.get(x, self.dtype)) for x in given}
        self.example = [self.weights.pop(name) for name in self.names]
        for variable, value in zip(variables, self._bound(self.example).graph.inputs, strict=True):
            if variable._initial and variable.name not in self.weights:
                start = variable._initial(value.shape)
                self.weights[variable.name] = np.full(value.shape, start, self.dtype)

    def _bound(self, arrays: Sequence[Array]) -> Binding:
        named = self.weights | dict(zip(self.names, arrays, strict=True))
        return bind(self._symbols, {x: named[x].shape for x in named}, self.dtype, self._dtypes)

    def graph(self, arrays: Sequence[Array]) -> Graph:
        """Return the graph for inputs like these, in the order of `names`."""
        for name, array, own in zip(self.names, arrays, self.example, strict=True):
            if not np.can_cast(array.dtype, own.dtype, "same_kind"):
                raise TypeError(f"{name} has dtype {array.dtype}, expected {own.dtype}")
        return self._bound(arrays).with_constants(self.weights)
