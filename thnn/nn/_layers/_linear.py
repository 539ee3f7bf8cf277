"""Fully connected layers."""

from typing import Any

from thnn import backend
from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._module import Affine
from thnn.nn._core._stage import Stage

__all__ = ["Linear"]


class Linear(Stage, Affine):
    """`input @ weight.T + bias`, for a vector or a batch of them."""

    def __init__(self, inputSize: int, outputSize: int, bias: bool | None = True) -> None:
        shape = self._count("outputSize", outputSize), self._count("inputSize", inputSize)
        super().__init__(shape, default(bias, True))

    def _forward(self, input: Array, output: Any) -> None:
        backend.Linear_updateOutput(input, output, self.weight, self.bias, None)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        backend.Linear_updateGradInput(input, gradOutput, gradInput, self.weight)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        gradients, scale = (self.gradWeight, self.gradBias), default(scale, 1)
        backend.Linear_accGradParameters(
            input, gradOutput, None, None, self.bias, *gradients, None, scale
        )

    def sharedAccUpdateGradParameters(self, input: Array, gradOutput: Array, lr: float) -> None:
        self.defaultAccUpdateGradParameters(input, gradOutput, lr)

    def __repr__(self) -> str:
        outputs, inputs = self.weight.shape
        return f"{typename(self)}({inputs} -> {outputs}){self._bias_note()}"
