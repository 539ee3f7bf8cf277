"""What can be exported, as graphs for inputs of any shape."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.graph import Program
from thnn.graph._inner import Binding, Graph, bind
from thnn.layers import Symbol
from thnn.layers._inner import nodes_of, variables_of
from thnn.nn import Module
from thnn.nn._inner import Irregular, as_array, snapshot, trace, typename
from thnn.onnx._batch import Builder
from thnn.onnx._translate import numbered, places


class Source(NamedTuple):
    build: Builder
    names: Sequence[str]
    example: Sequence[Array]


def source_of(model: Any, example: Any) -> Source:
    if isinstance(model, Module):
        return of_module(model, example)
    if isinstance(model, Program):
        return of_program(model, example)
    symbols = list(model) if isinstance(model, list | tuple) else [model]
    if symbols and all(isinstance(symbol, Symbol) for symbol in symbols):
        return of_symbols(symbols, example)
    raise TypeError(
        f"the model is {type(model).__name__}, expected a module of thnn.nn, a compiled program, "
        "a symbol or a list of symbols"
    )


def of_module(model: Module, example: Any) -> Source:
    model, given = snapshot(model), [*map(as_array, leaves(example))]
    if len(dtypes := {weight.dtype for weight in model.parameters()[0]}) == 1:
        (dtype,) = dtypes  # the file takes float32 anyway, so the example's own does not matter
        given = [x.astype(dtype) if x.dtype.kind == "f" else x for x in given]

    def build(arrays: Sequence[Array]) -> Graph:
        remaining = iter(arrays)
        try:
            with np.errstate(all="ignore"):  # an example may well be zeros
                graph = trace(model, mapped(lambda _: next(remaining), example)).graph
        except Irregular as error:
            raise ValueError(f"cannot export the model: {error}") from None
        require_stateless(model, graph)
        return graph

    return Source(build, numbered("input", len(given)), given)


def require_stateless(model: Module, graph: Graph) -> None:
    """Give torch-rnn's users the remedy, since their checkpoints often have this setting on."""
    kinds = {typename(m) for m in model.listModules() if getattr(m, "remember_states", False)}
    if steps := [step for step in graph.steps if step.op.__name__ in kinds]:
        raise ValueError(
            f"cannot export {places(steps)}: an ONNX file keeps no state between calls. Set "
            "remember_states to False, and each call starts from zeros"
        )


def by_name(example: Any, inputs: Sequence[str]) -> dict[str, Array]:
    if not isinstance(example, Mapping):
        if len(inputs) != 1:
            raise TypeError(f"the example must be a dict of arrays, for the inputs {inputs}")
        example = {inputs[0]: example}
    if missing := [name for name in inputs if name not in example]:
        raise ValueError(f"the example has {list(example)}, and lacks the inputs {missing}")
    return {name: as_array(array) for name, array in example.items()}


def of_program(program: Program, example: Any) -> Source:
    given = by_name(example, list(program._inputs))
    for name in given.keys() & program._inputs.keys():
        given[name] = given[name].astype(program._inputs[name].dtype)
    return of_symbols(program._symbols, program.parameters | program.state | given)


def of_symbols(symbols: Sequence[Symbol], example: Any) -> Source:
    variables = variables_of(nodes_of(symbols), symbols)
    inputs = [variable.name for variable in variables if variable._role == "input"]
    given = by_name(example, inputs)
    if unknown := given.keys() - {variable.name for variable in variables}:
        raise ValueError(f"the example has {sorted(unknown)}, but the inputs are {inputs}")
    dtypes = {name: given[name].dtype for name in inputs if given[name].dtype.kind != "f"}
    arrays = [given[name].astype(dtypes.get(name, np.float32)) for name in inputs]

    def binding(arrays: Sequence[Array], weights: dict[str, Array]) -> Binding:
        named = weights | dict(zip(inputs, arrays, strict=True))
        return bind(symbols, {name: x.shape for name, x in named.items()}, np.float32, dtypes)

    weights = {name: x.astype(np.float32) for name, x in given.items() if name not in inputs}
    for variable, value in zip(variables, binding(arrays, weights).graph.inputs, strict=True):
        if variable._initial and variable.name not in weights:
            weights[variable.name] = np.full(
                value.shape, variable._initial(value.shape), np.float32
            )
    return Source(lambda arrays: binding(arrays, weights).with_constants(weights), inputs, arrays)
