"""Has a step add its result to the other term of a sum, where its routine can."""

from dataclasses import replace

from thnn import ops
from thnn.graph._form import Graph, Step
from thnn.graph._kernels import onto
from thnn.graph._passes._chains import readers_of


def accumulated(graph: Graph) -> Graph:
    readers = readers_of(graph)
    terms = {
        step.outputs[0]: step
        for step in graph.steps
        if step.op._add_to and step.is_native() and len(readers[step.outputs[0]]) == 1
    }

    def merged(step: Step) -> Step:
        alike = [x for x in step.reads() if x.shape == step.outputs[0].shape]
        if step.op is ops.add and len(alike) == 2 and step.suits_routines():
            first, second = alike
            if maker := terms.get(second) or terms.get(first):
                inputs = [first if second in terms else second, *maker.inputs]
                return Step(maker.name, onto(maker.op), inputs, maker.settings, step.outputs)
        return step

    return replace(graph, steps=list(map(merged, graph.steps))).pruned()
