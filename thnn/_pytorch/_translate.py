"""Turns a graph of ops into the lines of `forward`, step by step."""

import itertools
from typing import Any

import numpy as np

from thnn._pytorch import _functions, _layers, _shapes  # noqa: F401 (they fill the table)
from thnn._pytorch._draft import RULES, Draft, Tensor
from thnn._pytorch._members import Members
from thnn._pytorch._text import Inexpressible, plain
from thnn._pytorch._tracing import Tracer
from thnn.graph._inner import Step, Value

# Settings that rules only compare or look up. All others must be numbers.
WORDS = frozenset({"act_type", "dtype", "mode", "pool_type", "pooling_convention"})


def translate(tracer: Tracer, example: Any) -> Draft:
    graph, layout = tracer(example)
    values = [*graph.inputs, *(y for step in graph.steps for y in step.outputs)]
    reals = {x.dtype for x in values if x.dtype.kind == "f"}
    draft = Draft(Members(tracer, reals.pop() if len(reals) == 1 else None))
    draft.outputs = [y.shape for y in graph.outputs]
    for i, x in enumerate(graph.inputs):
        draft.inputs.append(Tensor(f"input{i}" if graph.inputs[1:] else "input", x.shape, x.dtype))
    live = dict(zip(graph.inputs, draft.inputs, strict=True))
    last_reader: dict[Value, Step | None] = {x: step for step in graph.steps for x in step.reads()}
    last_reader |= dict.fromkeys(graph.outputs)

    faults = []
    for step in graph.steps:
        draft.origin, draft.result = tracer.origin(step.name), step.outputs[0]
        try:
            expression = expression_of(draft, step, live)
        except Inexpressible as reason:
            kind = type(draft.origin.module).__name__
            faults.append(f"layer {draft.origin.path or '.'} ({kind}): {reason}")
            expression = ""
        spent = {x for x in step.reads() if last_reader[x] is step}
        # Pooling's input outlasts the step that finds its places, for unpooling to see its size.
        taken = {x.name for value, x in live.items() if step.several or value not in spent}
        free = (name for i in itertools.count() if (name := f"x{i or ''}") not in taken)
        for y in step.outputs:
            if y in last_reader:
                live[y] = touch(draft, Tensor(next(free), y.shape, y.dtype))
        targets = ", ".join(str(live.get(y, "_")) for y in step.outputs)
        if targets != expression:
            draft.lines.append(
                f"{targets}{',' * (step.several and not step.outputs[1:])} = {expression}"
            )
        for value in spent:
            del live[value]
    if faults:
        raise ValueError(f"cannot convert to PyTorch: {'; '.join(dict.fromkeys(faults))}")
    draft.lines.append(f"return {nest(layout, [live[y] for y in graph.outputs])}")
    return draft


def touch(draft: Draft, tensor: Tensor) -> Tensor:
    draft.recent.pop(tensor.name, None)
    draft.recent[tensor.name] = tensor
    return tensor


def expression_of(draft: Draft, step: Step, live: dict[Value, Tensor]) -> str:
    if step.op not in RULES:
        if step.is_foreign():
            raise Inexpressible("it is random, keeps a state, or has no form in ops")
        raise Inexpressible(f"the op {step.op.__name__} has no PyTorch form")
    function, keeps_arrays = RULES[step.op]
    operands = [
        touch(draft, live[x])
        if isinstance(x, Value)
        else x
        if isinstance(x, np.ndarray)
        else plain(x)
        for x in step.inputs
    ]
    settings = {key: x if key in WORDS else plain(x) for key, x in step.settings.items()}
    return function(draft, *(operands if keeps_arrays else map(draft.tensor, operands)), **settings)


def nest(layout: Any, outputs: list[Tensor]) -> str:
    """Write a table of outputs as a list."""
    if isinstance(layout, dict):
        items = (f"{str(key)!a}: {nest(item, outputs)}" for key, item in layout.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(layout, list | tuple):
        return f"[{', '.join(nest(item, outputs) for item in layout)}]"
    return str(outputs[layout])
