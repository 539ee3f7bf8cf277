"""Replaces steps that would compute in NumPy, or do needless work, by native ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn.graph import _kernels as kernels
from thnn.graph._form import Graph, Step, Value
from thnn.graph._passes._chains import readers_of
from thnn.ops._inner import Op, distinct_axes, maxima, substituted

ARITHMETIC = ops.add, ops.subtract, ops.multiply, ops.divide


def native(graph: Graph) -> Graph:
    readers = readers_of(graph)

    def replaced(step: Step) -> Step:
        if step.op is substituted:  # what it replaces matters only to gradients
            return replace(step, op=ops.block_grad, inputs=step.inputs[1:])
        if not (any(step.reads()) and step.suits_routines()):
            return step
        if step.op is maxima and not readers[step.outputs[1]]:
            return Step(step.name, kernels.maxima, step.inputs, step.attributes, step.outputs[:1])
        return (step.op in RULES and RULES[step.op](step, **step.settings)) or step

    return replace(graph, steps=list(map(replaced, graph.steps)))


def becomes(step: Step, op: Op, **attributes: Any) -> Step:
    """Return a step of another op, on the same operands in the dtype of the result."""
    dtype = step.outputs[0].dtype
    inputs = [x if isinstance(x, Value) else np.asarray(x, dtype) for x in step.inputs]
    return Step(step.name, op, [*inputs], attributes, step.outputs)


def arithmetic(step: Step) -> Step:
    shape = step.outputs[0].shape
    return becomes(step, kernels.arithmetic, shape=shape, operation=ARITHMETIC.index(step.op))


def concatenate(step: Step, dim: int) -> Step:
    shape = step.outputs[0].shape
    return becomes(step, kernels.joined, shape=shape, axis=dim % len(shape))


def mean(step: Step, axis: Any, keepdims: bool) -> Step | None:
    rank = len(next(step.reads()).shape)
    over_planes = rank == 4 and sorted(distinct_axes(axis, rank)) == [2, 3]
    return becomes(step, kernels.plane_means, keepdims=keepdims) if over_planes else None


def power(step: Step, exponent: float) -> Step | None:
    return becomes(step, ops.square) if exponent == 2 else None


def negative(step: Step) -> Step:
    return arithmetic(replace(step, op=ops.multiply, inputs=[*step.inputs, -1]))


# Each takes a step and its settings, and returns the native step if there is one for those.
RULES: dict[Op, Any] = dict.fromkeys(ARITHMETIC, arithmetic)
RULES |= {ops.negative: negative, ops.concatenate: concatenate, ops.mean: mean, ops.power: power}
