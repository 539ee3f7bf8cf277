"""Turns a graph of ops into ONNX nodes, step by step."""

import math
from collections.abc import Sequence

import numpy as np

from thnn.graph._inner import Graph, Step, Value
from thnn.onnx._export import (  # noqa: F401 (they fill the table)
    _activation,
    _arithmetic,
    _convolution,
    _indexing,
    _loss,
    _normalization,
    _padding,
    _pooling,
    _recurrent,
    _reduction,
    _resampling,
    _shape,
    _softmax,
    _unpooling,
)
from thnn.onnx._export._net import Net, Node, Port, Tensor, Term, stored
from thnn.onnx._export._registry import TRANSLATIONS, Inexpressible


def numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]


def translate(graph: Graph, input_names: Sequence[str]) -> Net:
    graph, net = graph.pruned(), Net()
    if not graph.outputs:
        raise ValueError("cannot export a model that returns no array")
    require_translations(graph)
    known: dict[Value, Tensor] = {}
    for value, name in zip(graph.inputs, input_names, strict=True):
        port = Port(net.unique(name), value.shape, stored(value.dtype))
        net.inputs.append(port)
        known[value] = Value(port.name, value.shape, port.dtype)
    for value, name in zip(graph.outputs, numbered("output", len(graph.outputs)), strict=True):
        net.outputs.append(Port(net.unique(name), value.shape, stored(value.dtype)))

    for step in graph.steps:
        net.scope, net.results = step.name, step.outputs
        try:
            terms = results_of(net, step, known)
        except Inexpressible as reason:
            raise ValueError(f"cannot export {step.name}: {reason}") from None
        known.update((v, settled(net, t, v)) for v, t in zip(step.outputs, terms, strict=True))

    for value, port in zip(graph.outputs, net.outputs, strict=True):
        source = net.reference(known[value], f"{port.name}.value")
        net.nodes.append(Node("Identity", [source], [port.name], {}))
    return net


def places(steps: Sequence[Step]) -> str:
    return ", ".join(dict.fromkeys(f"{step.name} ({step.op.__name__})" for step in steps))


def require_translations(graph: Graph) -> None:
    if missing := [step for step in graph.steps if step.op not in TRANSLATIONS]:
        raise ValueError(f"cannot export {places(missing)}: there is no translation to ONNX")


def results_of(net: Net, step: Step, known: dict[Value, Tensor]) -> list[Term]:
    if not any(math.prod(value.shape) for value in step.outputs):
        return [np.zeros(value.shape, value.dtype) for value in step.outputs]
    function, convert = TRANSLATIONS[step.op]
    arrays: list[Tensor | None] = [
        known[x] if isinstance(x, Value) else None if x is None else np.asarray(x)
        for x in step.inputs
    ]
    if convert:
        arrays = [None if x is None else net.converted(x, net.dtype) for x in arrays]
    result = function(net, *arrays, **step.settings)
    return result if isinstance(result, list) else [result]


def settled(net: Net, term: Term, value: Value) -> Tensor:
    """Return a step's result, rounded or wrapped around as a narrower dtype would have it."""
    dtype = stored(value.dtype)
    if isinstance(term, np.ndarray):
        return term.astype(value.dtype, copy=False)
    if value.dtype.itemsize < dtype.itemsize:
        term = net.cast(net.cast(term, value.dtype), dtype)
    name = term.name if isinstance(term, Value) else term
    assert isinstance(name, str)
    return Value(name, value.shape, dtype)
