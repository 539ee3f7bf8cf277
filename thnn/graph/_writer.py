"""Writes the ops that a rule calls down as steps, from shapes and dtypes alone."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._memory import allocating
from thnn._typing import Array, Shape
from thnn.autograd._inner import Pullback
from thnn.backend._inner import Rehearsal
from thnn.graph._form import Operand, Step, Value
from thnn.ops._inner import Op, Operators, as_operand


def infer(step: Step) -> None:
    """Set the values that a step makes."""
    if step.follow_rule():
        return
    # Only its definition knows how an op mixes dtypes, or the shape of an op without a rule.
    blanks = [np.zeros(x.shape, x.dtype) if isinstance(x, Value) else x for x in step.inputs]
    if isinstance(step.op, Pullback):
        result: Any = tuple(0.0 if x is None else x for x in blanks[: step.op.count])
    else:
        idle = {"training": False} if "training" in step.attributes else {}
        # The thread's pool would keep these results, for every shape that is ever planned.
        with allocating(np.empty), Rehearsal() if step.op._native else contextlib.nullcontext():
            result = step.op._run(blanks, step.attributes | idle)
    arrays = map(np.asarray, result if isinstance(result, tuple) else [result])
    step.set_outputs([(y.shape, y.dtype) for y in arrays], isinstance(result, tuple))


class Writer:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.name = ""  # of the next steps

    def sketch(self, operand: Operand) -> Any:
        """Constants are sketched too, since a step may write to one."""
        return Sketch(self, operand) if isinstance(operand, Value | np.ndarray) else operand

    def results(self, step: Step) -> Any:
        sketches = tuple(map(self.sketch, step.outputs))
        return sketches if step.several else sketches[0]

    def call(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        if op._is_composite:
            return op._expand(arrays, attributes)
        step = Step(self.name, op, [*map(operand_of, arrays)], attributes, [])
        infer(step)
        self.steps.append(step)
        return self.results(step)


class Sketch(Operators):
    def __init__(self, writer: Writer, operand: Value | Array) -> None:
        self.writer, self.operand, self.dtype = writer, operand, operand.dtype
        self.shape: Shape = operand.shape
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        return self.writer.call(op, arrays, attributes)


def operand_of(x: Any) -> Operand:
    return x.operand if isinstance(x, Sketch) else as_operand(x)
