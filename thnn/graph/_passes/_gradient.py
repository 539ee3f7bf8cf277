"""Makes the graph of a backward pass, by running the ops' gradient rules on sketches."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.autograd._inner import Gradients, accumulate, propagate
from thnn.graph._form import Graph, Operand, Step, Value
from thnn.graph._writer import Writer, operand_of
from thnn.ops._inner import Backward, cast


class Backpass(NamedTuple):
    """Its inputs are those of the forward pass, the seeds, and the scale if there is one.

    Its outputs are the gradients of the `reached` values.
    """

    graph: Graph
    reached: list[Value]


def differentiated(
    graph: Graph,
    seeded: Sequence[bool],
    wanted: Sequence[Value],
    totals: Mapping[Value, Array],
    scaled: bool = False,
) -> Backpass:
    """Return the pass from some outputs' gradients to those of the `wanted` values.

    It also adds the gradient of each value in `totals` to the array there, as soon as it arises.
    """
    writer, fixed, scale = Writer(), dict(graph.fixed), Value("scale", (), np.dtype(np.float64))
    scale_as = functools.cache(lambda dtype: cast(writer.sketch(scale), dtype))
    tape: list[Any] = []
    traced = {*wanted, *totals}

    def add_up(total: Array, term: Any) -> tuple[()]:
        term = ops.multiply(term, scale_as(total.dtype)) if scaled else term
        before, after = (Value("total", total.shape, total.dtype) for _ in range(2))
        fixed[before] = fixed[after] = total
        writer.steps.append(Step(writer.name, ops.add, [before, operand_of(term)], {}, [after]))
        return ()

    def slot_of(x: Operand) -> Value | None:
        if not isinstance(x, Value) or x not in traced:
            return None
        if x in totals:  # each use has a slot of its own, so that terms need not meet
            tape.append((x.name, functools.partial(add_up, totals[x]), [], x := replace(x)))
        return x

    def slots_of(operands: Sequence[Operand]) -> list[Value | None]:
        return [*map(slot_of, reversed(operands))][::-1]  # the tape is run from its end

    def named(name: str, backward: Backward, dy: Any) -> Any:
        writer.name = name
        return backward(dy)

    for step in graph.steps:
        if (rule := step.op._gradient) and traced.intersection(step.reads()):
            writer.name = step.name
            if backward := rule(
                writer.results(step), *map(writer.sketch, step.inputs), **step.settings
            ):
                slots, ys = slots_of(step.inputs), step.outputs
                backward = functools.partial(named, step.name, backward)
                tape.append((f"node {step.name}", backward, slots, ys if step.several else ys[0]))
                traced.update(y for y in ys if y.dtype.kind == "f")

    gradients: Gradients = {}
    seeds = {n: replace(y) for n, y in enumerate(graph.outputs) if seeded[n]}
    for seed, slot in zip(seeds.values(), slots_of([graph.outputs[n] for n in seeds]), strict=True):
        if slot:
            accumulate(gradients, slot, writer.sketch(seed), seed.name)
    propagate(tape, gradients)

    reached = [x for x in wanted if x in gradients]
    outputs = [ops.block_grad(writer.sketch(operand_of(gradients[x]))).operand for x in reached]
    inputs = [*graph.inputs, *seeds.values(), *[scale] * scaled]
    return Backpass(Graph(inputs, writer.steps, outputs, fixed=fixed).pruned(), reached)
