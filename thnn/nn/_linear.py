"""Fully connected layers."""

from thnn import backend
from thnn._typing import Array
from thnn.nn._component import default, typename
from thnn.nn._module import Affine


class Linear(Affine):
    """`input @ weight.T + bias`, for a vector or a batch of them."""

    def __init__(self, inputSize: int, outputSize: int, bias: bool | None = True) -> None:
        shape = self._count("outputSize", outputSize), self._count("inputSize", inputSize)
        super().__init__(shape, default(bias, True))

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input, self.weight))
        backend.Linear_updateOutput(input, output, self.weight, self.bias, None)
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput, self.weight))
        backend.Linear_updateGradInput(input, gradOutput, gradInput, self.weight)
        return self._keep("gradInput", gradInput)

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
