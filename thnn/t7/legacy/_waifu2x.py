"""The layers of waifu2x's w2nn package."""

from typing import Any

import numpy as np

from thnn import backend
from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.nn import Identity
from thnn.nn._inner import PairFormula, Stateless, default


class InplaceClip01(Identity):
    """Clips its input to the range from 0 to 1 in place, and passes the gradient on unchanged."""

    def updateOutput(self, input: Array) -> Any:
        self._check("input", input)
        backend.HardTanh_updateOutput(input, input, 0, 1, True)
        return super().updateOutput(input)

    def __repr__(self) -> str:
        return "w2nn.InplaceClip01"


class ScaleTable(PairFormula):
    """The first of two arrays times the second, whose axes of length 1 are broadcast."""

    _work = ("scale", "grad_tmp")

    def __init__(self) -> None:
        super().__init__()
        self.scale, self.grad_tmp = np.empty(0), np.empty(0)

    def _output_shape(self, input: list[Array]) -> Shape:
        full, scales = (array.shape for array in input)
        if len(full) != len(scales) or any(
            n not in (1, m) for m, n in zip(full, scales, strict=True)
        ):
            raise self._mismatch(input, "the second to have the sizes of the first, or 1")
        return full

    def _evaluate(self, input: list[Array], output: Array) -> None:
        np.multiply(input[0], input[1], out=output)

    def _differentiate(self, input: list[Array], gradOutput: Array, gradInput: list[Array]) -> None:
        broadcast = tuple(axis for axis, size in enumerate(input[1].shape) if size == 1)
        products = np.multiply(gradOutput, input[0], out=gradInput[0])
        summed(products, broadcast, gradInput[1])
        np.multiply(gradOutput, input[1], out=gradInput[0])

    def __repr__(self) -> str:
        return "w2nn.ScaleTable"


class AuxiliaryLossTable(Stateless):
    """Returns all of its inputs in training, and otherwise the one at `i`."""

    _work = ("output_table", "output_tensor")
    i = 0

    def __init__(self, i: int | None = 0) -> None:
        super().__init__()
        self.i = self._count("i", default(i, 0), least=0)
        self.output_table: list[Array] = []
        self.output_tensor = np.empty(0)

    def _chosen(self, input: Any) -> int:
        return self._within("i", self.i, len(self._table("input", input)), "inputs")

    def _forward(self, input: Any) -> Any:
        chosen = self._chosen(input)
        return self._copy("output", input if self.train else input[chosen])

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        chosen = self._chosen(input)
        if self.train:
            return self._copy("gradInput", self._table("gradOutput", gradOutput, len(input)))
        gradInput = self._zeros("gradInput", input)
        gradInput[chosen][...] = self._shaped("gradOutput", gradOutput, input[chosen].shape)
        return gradInput

    def __repr__(self) -> str:
        return "w2nn.AuxiliaryLossTable"
