"""Has a layer apply the sum and the activation that follow it, while its result is in cache."""

from collections.abc import Callable
from dataclasses import replace

from thnn import ops
from thnn.graph._form import Graph, Step
from thnn.graph._kernels import Activation, layer
from thnn.graph._passes._chains import extended
from thnn.ops._inner import Op

# Each op's settings as its formula takes them, in the order of
# src_c/routines/convolution/activation.h.
FORMULAS: dict[Op, Callable[..., tuple[float, ...]]] = {
    **dict.fromkeys((ops.sigmoid, ops.tanh, ops.log_sigmoid, ops.abs, ops.square, ops.sqrt), tuple),
    ops.threshold: lambda threshold, value: (threshold, value),
    ops.soft_shrink: lambda lambda_: (lambda_,),
    ops.hard_shrink: lambda lambda_: (lambda_,),
    ops.elu: lambda alpha, scale: (alpha * scale, scale),
    ops.softplus: lambda beta, threshold: (beta, threshold, 1 / beta),
    **dict.fromkeys((ops.silu, ops.hard_swish), tuple),
    ops.hard_sigmoid: lambda alpha, beta: (alpha, beta),
    ops.gelu: lambda approximate: (),  # the approximate one is the next
}


def fused(graph: Graph) -> Graph:
    return extended(graph, layer, absorbing)


def absorbing(step: Step, follower: Step) -> Step | None:
    (data, residual), (result,), activation = step.inputs, step.outputs, step.settings["activation"]
    if follower.op is ops.add and residual is None and activation == Activation():
        terms = [x for x in follower.reads() if (x.shape, x.dtype) == (result.shape, result.dtype)]
        if len(terms) == 2:
            return replace(step, inputs=[data, terms[terms[0] is result]])
    if longer := followed_by(activation, follower):
        return replace(step, attributes=step.attributes | {"activation": longer})
    return None


def is_activation(step: Step) -> bool:
    return followed_by(Activation(), step) is not None


def followed_by(activation: Activation, step: Step) -> Activation | None:
    if activation.formula:
        return None
    if step.op in FORMULAS:
        number = 1 + list(FORMULAS).index(step.op) + bool(step.settings.get("approximate"))
        return activation._replace(formula=number, settings=FORMULAS[step.op](**step.settings))
    if step.op is ops.leaky_relu and activation == Activation():
        return Activation(step.settings["slope"])
    if activation == Activation(activation.slope):
        if step.op is ops.relu:
            return activation._replace(low=0.0)
        if step.op is ops.hard_tanh:
            return Activation(
                activation.slope, step.settings["min_value"], step.settings["max_value"]
            )
    return None
