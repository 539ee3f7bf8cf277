"""Lets an elementwise step work in the memory of an operand that nothing else reads."""

from dataclasses import replace

from thnn.graph._form import Graph, Operand, Step, Value
from thnn.graph._kernels import Sum, arithmetic
from thnn.graph._passes._chains import readers_of
from thnn.graph._passes._fusion import is_activation
from thnn.graph._passes._joins import writes_with_gaps
from thnn.ops._inner import SLOPES, standardized_gradients


def in_place(graph: Graph) -> Graph:
    readers, parts = readers_of(graph), dict(graph.parts)
    makers = {step.outputs[0]: step for step in graph.steps}

    def fits(x: Value, y: Value) -> bool:
        alone = x in makers and len(readers[x]) == 1 and x not in parts
        alike = x.shape == y.shape and (x in graph.channels_last) == (y in graph.channels_last)
        return (
            alone and alike and (y not in parts or not parts[y][1] or writes_with_gaps(makers[x]))
        )

    for step in reversed(graph.steps):
        y = step.outputs[0]
        if y not in graph.fixed and step.is_native():
            for x in [x for x in expendable(step) if isinstance(x, Value) and fits(x, y)][:1]:
                parts[x] = parts.get(y, (y, ()))
    return replace(graph, parts=parts)


def expendable(step: Step) -> list[Operand]:
    """Return the operands that a step's result may be the very elements of."""
    if step.op is arithmetic:
        return step.inputs
    first = (
        is_activation(step)
        or isinstance(step.op, Sum)
        or step.op in (*SLOPES, standardized_gradients)
    )
    return step.inputs[:1] if first else []
