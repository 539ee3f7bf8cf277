"""Small layers that came with rnn and dpnn."""

from typing import Any

import numpy as np

from thnn import nn
from thnn._typing import Array
from thnn.nn._inner import Stateless


class ReverseTable(Stateless):
    """Reverses a list."""

    def _forward(self, input: Any) -> list[Any]:
        return list(self._table("input", input))[::-1]

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        return list(self._table("gradOutput", gradOutput, len(input)))[::-1]


class SeqReverseSequence(Stateless):
    """Reverses an array along the axis `dim`."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = self._count("dim", dim, least=0)

    def _flipped(self, name: str, array: Array) -> Any:
        return self._copy(name, np.flip(array, self._axis(self.dim, array.ndim)))

    def _forward(self, input: Array) -> Any:
        return self._flipped("output", self._array("input", input))

    def _backward(self, input: Array, gradOutput: Array) -> Any:
        return self._flipped("gradInput", self._shaped("gradOutput", gradOutput, input.shape))


class SAdd(Stateless):
    """`input + addend`, or with `negate` the negative of that."""

    def __init__(self, addend: float, negate: bool | None = False) -> None:
        super().__init__()
        self.addend, self.negate = self._real("addend", addend), self._flag("negate", negate)

    def _forward(self, input: Any) -> Any:
        return -self.addend - input if self.negate else input + self.addend

    def _backward(self, input: Array, gradOutput: Array) -> Array:
        return -gradOutput if self.negate else gradOutput.copy()


class MonoDropout(nn.Dropout):
    """A Dropout that has one mask for all samples of a batch."""

    def updateOutput(self, input: Array) -> Array:
        if not (self.p and self.train and np.ndim(input) > 1):
            return super().updateOutput(input)
        super().updateOutput(np.ones_like(input[:1]))
        self.noise = np.broadcast_to(self.noise, input.shape)
        return self._scale("output", input, True)
