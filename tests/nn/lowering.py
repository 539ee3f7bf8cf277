"""The graph that a model freezes to."""

from thnn.nn._inner import snapshot, trace


def lower(model, input):
    return trace(snapshot(model), input)


def opaque_steps(model, input):
    return [step for step in lower(model, input).graph.steps if step.is_foreign()]
