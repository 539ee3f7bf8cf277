"""Finds the activations and normalisations that are spelled out in smaller ops.

There are many spellings of each, so they are told by what they compute. A few steps that read one
value and otherwise only numbers are tried on samples of every magnitude.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.graph._form import Graph, Step, Value
from thnn.graph._passes._chains import extended, makers_of, scalar
from thnn.ops._inner import Op, distinct_axes

PARTS = {
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.negative, ops.power, ops.square),
    *(ops.sqrt, ops.rsqrt, ops.exp, ops.erf, ops.tanh, ops.sigmoid, ops.mean),
    *(ops.hard_tanh, ops.hard_sigmoid, ops.relu, ops.maximum),
}
MOST_STEPS = 12
ACTIVATIONS: list[tuple[Op, dict[str, Any]]] = [
    *((op, {}) for op in (ops.gelu, ops.silu, ops.hard_swish, ops.hard_sigmoid)),
    (ops.gelu, {"approximate": True}),
]

MAGNITUDES = [1e-9, 1e-6, 1e-3, 0.1, 0.5, 1, 2, 3, 4, 6, 10, 30, 1e3, 1e6, 1e12, 1e30]
SAMPLES = np.outer(MAGNITUDES, np.linspace(-1, 1.3, 32))
ROUNDINGS = 8  # of the constants, in the graph's dtype, by which the results may differ


def recognized(graph: Graph) -> Graph:
    graph = replace(graph, steps=list(map(with_plain_bounds, graph.steps)))
    makers, order = makers_of(graph), {step: i for i, step in enumerate(graph.steps)}

    def spellings(last: Step) -> Iterator[tuple[Value, list[Step]]]:
        """Yield ever more steps that end in `last`, whenever they read only one value."""
        steps, sources, step = list[Step](), set[Value](), last
        while len(steps) < MOST_STEPS and is_part(step):
            steps = [step, *steps]
            sources = sources - {step.outputs[0]} | set(step.reads())
            if len(sources) == 1 and len(steps) > 1:
                yield next(iter(sources)), steps
            if not (earlier := [makers[x] for x in sources if x in makers]):
                return
            step = max(earlier, key=order.__getitem__)

    def replaced(step: Step) -> Step:
        found = spellings(step) if step.op in (ops.multiply, ops.divide) else ()
        return next(filter(None, (named(*each) for each in reversed([*found]))), step)

    graph = replace(graph, steps=list(map(replaced, graph.steps))).pruned()
    return extended(extended(graph, ops.layer_norm, with_affine), ops.rms_norm, with_affine)


def with_plain_bounds(step: Step) -> Step:
    if step.op is not ops.clip or not step.suits_routines():
        return step
    x, *bounds = step.inputs
    low, high = (
        end if b is None else scalar(b)
        for b, end in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    if low is None or high is None or not low <= high or np.shape(x) != step.outputs[0].shape:  # type: ignore[arg-type]
        return step
    return Step(step.name, ops.hard_tanh, [x], {"min_value": low, "max_value": high}, step.outputs)


def is_part(step: Step) -> bool:
    if step.op not in PARTS or not step.suits_routines():
        return False
    numbers = all(isinstance(x, Value) or scalar(x) is not None for x in step.inputs)
    return numbers and step.settings.get("keepdims", True)


def named(x: Value, steps: list[Step]) -> Step | None:
    """Return the one step that computes the same of `x`, if there is one."""
    last, means = steps[-1], [step for step in steps if step.op is ops.mean]
    if any(len(step.outputs[0].shape) != len(x.shape) for step in steps):
        return None
    candidates = ACTIVATIONS
    if means:
        axes, *others = {
            tuple(sorted(distinct_axes(s.settings["axis"], len(x.shape)))) for s in means
        }
        if (
            others
            or not axes
            or axes[-1] - axes[0] >= len(axes)
            or last.outputs[0].shape != x.shape
        ):
            return None
        terms = (scalar(each) for step in steps if step.op is ops.add for each in step.inputs)
        settings = [{"axis": axes, "eps": eps} for eps in terms if eps and eps > 0]
        candidates = [(op, each) for op in (ops.layer_norm, ops.rms_norm) for each in settings]

    values = {x: SAMPLES}
    for step in steps:
        operands = [values[v] if isinstance(v, Value) else scalar(v) for v in step.inputs]
        values[step.outputs[0]] = on_samples(step.op, operands, step.attributes)
    got, tolerance = values[last.outputs[0]], ROUNDINGS * np.finfo(x.dtype).eps
    for op, attributes in candidates:
        expected = on_samples(op, [SAMPLES], attributes)
        if (abs(got - expected) <= tolerance * abs(expected).max(1, keepdims=True)).all():
            return Step(
                last.name, op, [x, *[None] * (len(op._arrays) - 1)], attributes, last.outputs
            )
    return None


def on_samples(op: Op, operands: list[Any], attributes: dict[str, Any]) -> Array:
    """Each row of the samples stands for the axes of a mean."""
    result: Array = op(*operands, **attributes | ({"axis": 1} if "axis" in attributes else {}))
    return result


def with_affine(step: Step, follower: Step) -> Step | None:
    """Take in a factor, and then a term, that vary only along the axes of the normalisation."""
    place = {ops.multiply: 1, ops.add: 2}.get(follower.op, len(step.inputs))
    constants = [x for x in follower.inputs if isinstance(x, np.ndarray)]
    if (
        place >= len(step.inputs)
        or not constants
        or any(x is not None for x in step.inputs[place:])
    ):
        return None
    shape = step.outputs[0].shape
    axes = sorted(distinct_axes(step.settings["axis"], len(shape)))
    constant = np.array(constants[0], ndmin=len(shape), copy=None)
    if any(n != 1 for axis, n in enumerate(constant.shape) if axis not in axes):
        return None
    line = tuple(slice(None) if axis in axes else 0 for axis in range(len(shape)))
    vector = np.ascontiguousarray(np.broadcast_to(constant[line], [shape[axis] for axis in axes]))
    return replace(step, inputs=[*step.inputs[:place], vector, *step.inputs[place + 1 :]])
