"""Finds attention that is spelled out as two products around a softmax."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from thnn import ops
from thnn.graph._form import Graph, Operand, Step, Value
from thnn.graph._passes._chains import makers_of, scalar
from thnn.graph._writer import Writer

HIDING = -1e30  # a score from here down absorbs any other that is added to it
MOST_STEPS = 4  # between the first product and the softmax


class Scores(NamedTuple):
    """`scale * query @ keys`, and then each of `masks`: a step, and its operand that this is."""

    query: Any
    keys: Any
    scale: float
    masks: tuple[tuple[Step, int], ...] = ()


class Finder:
    def __init__(self, graph: Graph) -> None:
        self._makers = makers_of(graph)

    def maker(self, x: Operand, *among: Any) -> Step | None:
        step = self._makers.get(x) if isinstance(x, Value) else None
        return step if step and step.op in among else None

    def unscaled(self, x: Any) -> tuple[Any, float]:
        if step := self.maker(x, ops.multiply, ops.divide):
            a, b = step.inputs
            if step.op is ops.multiply and scalar(a):
                a, b = b, a
            if (
                isinstance(a, Value)
                and (a.shape, a.dtype) == (x.shape, x.dtype)
                and (factor := scalar(b))
            ):
                source, earlier = self.unscaled(a)
                return source, earlier * factor if step.op is ops.multiply else earlier / factor
        return x, 1.0

    def scores(self, result: Any, steps: int = MOST_STEPS) -> Scores | None:
        x, scale = self.unscaled(result)
        if step := self.maker(x, ops.matmul):
            (query, a), (keys, b) = map(self.unscaled, step.inputs)
            return Scores(query, keys, scale * a * b) if is_of_matrices(step) else None
        if steps and x is result and (step := self.maker(x, ops.add, ops.where)):
            for place, operand in enumerate(step.inputs):
                fits = isinstance(operand, Value) and (operand.shape, operand.dtype) == (
                    x.shape,
                    x.dtype,
                )
                if fits and only_masks(step, place) and (found := self.scores(operand, steps - 1)):
                    return found._replace(masks=(*found.masks, (step, place)))
        return None

    def softmax(self, weights: Operand) -> Step | None:
        """Look past what gives zeros, as `attention` does, for a query that sees no key."""
        if (choice := self.maker(weights, ops.where)) and scalar(choice.inputs[1]) == 0:
            condition, _, source = choice.inputs
            if cast := self.maker(condition, ops.astype):
                condition = cast.inputs[0]
            test = self.maker(condition, ops.not_equal)
            if test and all(x is source for x in test.inputs):
                weights = source
        step = self.maker(weights, ops.softmax)
        if (
            step
            and step.inputs[1] is None
            and step.settings["axis"] in (-1, len(step.outputs[0].shape) - 1)
        ):
            return step
        return None


def is_of_matrices(product: Step) -> bool:
    return product.suits_routines() and all(
        len(getattr(x, "shape", ())) >= 2 for x in product.inputs
    )


def only_masks(step: Step, place: int) -> bool:
    if step.op is ops.add:
        return getattr(step.inputs[1 - place], "dtype", None) == step.outputs[0].dtype
    filler = scalar(step.inputs[3 - place]) if place else None
    return filler is not None and filler <= HIDING and len(getattr(step.inputs[0], "shape", ())) > 1


def with_attention(graph: Graph) -> Graph:
    finder, writer = Finder(graph), Writer()
    for step in graph.steps:
        softmax = step.op is ops.matmul and is_of_matrices(step) and finder.softmax(step.inputs[0])
        scores = softmax and finder.scores(softmax.inputs[0])
        if not softmax or not scores or (softmax.settings["temperature"] and scores.masks):
            writer.steps.append(step)
            continue
        writer.name, dtype, mask = step.name, step.outputs[0].dtype, None
        for masking, place in scores.masks:
            operands = [*map(writer.sketch, masking.inputs)]
            if masking.op is ops.add and mask is None:
                mask = operands[1 - place]
            else:
                operands[place] = writer.sketch(np.zeros((), dtype)) if mask is None else mask
                mask = masking.op(*operands)
        query, keys, value = map(writer.sketch, (scores.query, scores.keys, step.inputs[1]))
        key = keys.transpose(*range(keys.ndim - 2), -1, -2)
        scale = scores.scale / (softmax.settings["temperature"] or 1)
        ops.attention(query, key, value, mask, scale=scale)
        writer.steps[-1].outputs = step.outputs
    return replace(graph, steps=writer.steps).pruned()
