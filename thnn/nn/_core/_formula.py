"""The protocol of modules that THNN has no routine for, so that each states only its formulas."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import thnn
from thnn._arrays import add_scaled
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, misfit, quietly, typename
from thnn.nn._core._module import Module


def untied_signs(array: Array) -> Array:
    """Return 1 or -1 for each element. A coin decides for 0, so that equal inputs can be parted."""
    result: Array = np.sign(array)
    ties = array == 0
    result[ties] = [thnn.default_generator.random() % 2 * 2 - 1 for _ in range(ties.sum())]
    return result


def vectors_shape(module: Module, input: Array, inputs: int, outputs: int) -> Shape:
    """Return the output shape of a layer that maps a vector, or each of a batch, to another."""
    if input.ndim not in (1, 2) or input.shape[-1] != inputs:
        raise misfit(module, "input", input.shape, f"({inputs},) or (N, {inputs})")
    return (*input.shape[:-1], outputs)


def shaped(module: Module, gradOutput: Array, shape: Shape) -> Array:
    """Return `gradOutput` in the output's shape, from which it may differ by axes of length 1."""
    if gradOutput.squeeze().shape != tuple(length for length in shape if length != 1):
        raise misfit(module, "gradOutput", gradOutput.shape, shape)
    return gradOutput.reshape(shape)


class Formula(Module):
    """Checks arguments and provides results, which `_evaluate` and `_differentiate` fill in."""

    # Whether gradOutput needs only as many elements as the output has.
    _pairs_by_count = False

    def _output_shape(self, input: Any) -> Shape:
        """Return the shape of the output, or raise if `input` does not fit."""
        shape: Shape = input.shape
        return shape

    def _evaluate(self, input: Any, output: Array) -> None:
        raise NotImplementedError

    def _differentiate(self, input: Any, gradOutput: Array, gradInput: Any) -> None:
        raise NotImplementedError

    def _parameter_gradients(self, input: Any, gradOutput: Array) -> Sequence[Array]:
        """Return this pass's gradients, in the order of `parameters()`."""
        return ()

    def _operand(self, input: Any) -> Array:
        """Check the kind of `input`, and return an array of the dtype to compute in."""
        self._check("input", input, next(iter(self.parameters()[0]), None))
        array: Array = input
        return array

    def _new_gradInput(self, input: Any) -> Any:
        return self._renew("gradInput", input)

    def _fitted(self, input: Any, gradOutput: Array) -> Array:
        self._check("gradOutput", gradOutput, self._operand(input))
        shape = self._output_shape(input)
        if self._pairs_by_count and gradOutput.size == math.prod(shape):
            return gradOutput.reshape(shape)
        return shaped(self, gradOutput, shape)

    @quietly
    def updateOutput(self, input: Any) -> Array:
        dtype, shape = self._operand(input).dtype, self._output_shape(input)
        output = self._keep("output", self._blank("output", dtype).resize_(shape))
        self._evaluate(input, output)
        return output

    @quietly
    def updateGradInput(self, input: Any, gradOutput: Array) -> Any:
        if self.gradInput is not None:
            gradOutput = self._fitted(input, gradOutput)
            self._differentiate(input, gradOutput, self._new_gradInput(input))
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Array, scale: float | None = 1) -> None:
        if gradients := self.parameters()[1]:
            self._add_gradients(gradients, input, gradOutput, default(scale, 1))

    def defaultAccUpdateGradParameters(self, input: Any, gradOutput: Array, lr: float) -> None:
        if parameters := self.parameters()[0]:
            self._add_gradients(parameters, input, gradOutput, -lr)

    def sharedAccUpdateGradParameters(self, input: Any, gradOutput: Array, lr: float) -> None:
        self.defaultAccUpdateGradParameters(input, gradOutput, lr)

    @quietly
    def _add_gradients(
        self, totals: list[Array], input: Any, gradOutput: Array, scale: float
    ) -> None:
        terms = self._parameter_gradients(input, self._fitted(input, gradOutput))
        for total, term in zip(totals, terms, strict=True):
            add_scaled(total, scale, term.reshape(total.shape))


class PairFormula(Formula):
    """A formula whose input, and so whose gradInput, is a list of two arrays."""

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = [np.empty(0), np.empty(0)]

    def _operand(self, input: Any) -> Array:
        if not isinstance(input, (list, tuple)):
            kind = type(input).__name__
            raise TypeError(f"{typename(self)}: input is {kind}, expected a list of two arrays")
        if len(input) != 2:
            raise ValueError(f"{typename(self)}: input has {len(input)} items, expected 2")
        first: Array = input[0]
        self._check("input[0]", first, self.weight)
        self._check("input[1]", input[1], first)
        return first

    def _new_gradInput(self, input: Any) -> Any:
        self.gradInput = [np.empty(array.shape, array.dtype) for array in input]
        return self.gradInput

    def _mismatch(self, input: Sequence[Array], expected: str) -> ValueError:
        return misfit(self, "input", f"{input[0].shape} and {input[1].shape}", expected)
