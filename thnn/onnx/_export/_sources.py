"""What can be exported, as graphs for inputs of any shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.graph._inner import Graph
from thnn.nn import Module
from thnn.nn._inner import FixedSymbols, Irregular, as_array, is_symbolic, snapshot, trace, typename
from thnn.onnx._export._batch import Builder
from thnn.onnx._export._translate import numbered, places


class Source(NamedTuple):
    build: Builder
    names: Sequence[str]
    example: Sequence[Array]


def source_of(model: Any, example: Any) -> Source:
    if isinstance(model, Module):
        return of_module(model, example)
    if is_symbolic(model):
        fixed = FixedSymbols(model, example, np.float32)
        return Source(fixed.graph, fixed.names, fixed.example)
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
