"""Has a normalisation by the batch's statistics do the elementwise work around it."""

import math
from dataclasses import replace

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Step, Value
from thnn.graph._kernels import Activation
from thnn.graph._passes._chains import readers_of
from thnn.graph._passes._fusion import followed_by
from thnn.ops._inner import (
    SLOPES,
    channel_sums,
    correlated,
    standardized,
    standardized_again,
    standardized_gradients,
)

MANY_PRODUCTS = 256  # with each element, beside which a pass over it costs about 2%


def ramp_of(step: Step) -> tuple[float, ...] | None:
    activation = followed_by(Activation(), step)
    return activation[:3] if activation and not activation.formula else None


def with_epilogues(graph: Graph) -> Graph:
    """Take in a sum with a value that exists already, and then an activation."""
    readers, replaced = readers_of(graph), dict[Step, Step | None]()
    pending = {y for step in graph.steps for y in step.outputs}

    def absorbing(step: Step) -> Step:
        y, *statistics = step.outputs
        match readers[y]:
            case [Step(outputs=[result]) as reader] if (
                reader.suits_routines() and reader not in replaced
            ):
                terms = [x for x in reader.reads() if x.shape == y.shape and x not in pending]
                if reader.op is ops.add and terms and step.inputs[3] is None:
                    replaced[reader], inputs = None, [*step.inputs[:3], *terms]
                    return absorbing(replace(step, inputs=inputs, outputs=[result, *statistics]))
                if ramp := ramp_of(reader):
                    replaced[reader], attributes = None, step.attributes | {"ramp": ramp}
                    return replace(step, attributes=attributes, outputs=[result, *statistics])
        return step

    for step in graph.steps:
        if step.op is standardized and step.is_native():
            replaced[step] = absorbing(step)
        pending.difference_update(step.outputs)
    steps = (replaced.get(step, step) for step in graph.steps)
    return replace(graph, steps=list(filter(None, steps)))


def is_self_contained(step: Step) -> bool:
    """Whether it is a normalisation whose result follows from what its gradient reads anyway."""
    return step.op is standardized and step.is_native() and step.inputs[3] is None


def with_own_parameters(graph: Graph) -> Graph:
    """Give such a step copies, which the two passes below rely on.

    A script may step the parameters before a backward pass, as those that train a GAN do.
    """
    steps = []
    for step in graph.steps:
        if is_self_contained(step):
            copies = {x: replace(x) for x in step.inputs[1:3] if isinstance(x, Value)}
            steps += [Step(step.name, ops.copy, [x], {}, [copy]) for x, copy in copies.items()]
            step = step.reading(copies)
        steps.append(step)
    return replace(graph, steps=steps)


def with_gates(backward: Graph, forward: Graph) -> Graph:
    """Let the gradient take in that of such an activation, whose slope it can tell from its input.

    That spares it reading the activation's result.
    """
    readers, makers = readers_of(backward), {step.outputs[0]: step for step in backward.steps}
    ramped = {
        step.outputs[0]: step
        for step in forward.steps
        if is_self_contained(step) and "ramp" in step.attributes
    }

    def gated(step: Step) -> Step:
        dy = step.inputs[0] if step.op is standardized_gradients else None
        slope = makers.get(dy) if isinstance(dy, Value) and len(readers[dy]) == 1 else None
        if slope and slope.op in SLOPES and isinstance(y := slope.inputs[1], Value) and y in ramped:
            x, gamma, beta, _ = ramped[y].inputs
            if x is step.inputs[1]:
                inputs = [slope.inputs[0], *step.inputs[1:5], gamma, beta]
                return replace(step, inputs=inputs, attributes=ramped[y].settings)
        return step

    return replace(backward, steps=list(map(gated, backward.steps))).pruned()


def is_heavy(step: Step | None, x: Value) -> bool:
    if step is None or step.op is not correlated:
        return False
    return math.prod(step.outputs[0].shape) >= MANY_PRODUCTS * x.shape[1]


def recomputing(backward: Graph, forward: Graph) -> Graph:
    """Make a normalisation's result anew rather than keep it, where that costs next to nothing.

    That is if only a convolution with much work reads it. The normalisation's input is kept anyway.
    """
    readers = readers_of(backward)
    makers = {
        step.outputs[0]: step
        for step in forward.steps
        if is_self_contained(step)
        and all(is_heavy(reader, step.outputs[0]) for reader in readers[step.outputs[0]])
    }
    steps, again = [], dict[Value, Value]()
    for step in backward.steps:
        for y in step.reads():
            if y in makers and y not in again:
                (x, gamma, beta, _), (_, mean, inverse, _) = makers[y].inputs, makers[y].outputs
                again[y], inputs = replace(y), [x, mean, inverse, gamma, beta]
                steps.append(
                    Step(y.name, standardized_again, inputs, makers[y].settings, [again[y]])
                )
        steps.append(step.reading(again))
    return replace(backward, steps=steps)


def without_cancelled_biases(backward: Graph) -> Graph:
    """A normalisation takes off any bias before it, whose gradient is rounding errors alone."""
    centred = {step.outputs[0] for step in backward.steps if step.op is standardized_gradients}
    steps, fixed = [], dict(backward.fixed)
    for step in backward.steps:
        if step.op is channel_sums and centred.intersection(step.reads()):
            fixed |= {y: np.zeros(y.shape, y.dtype) for y in step.outputs}
        else:
            steps.append(step)
    return replace(backward, steps=steps, fixed=fixed)
