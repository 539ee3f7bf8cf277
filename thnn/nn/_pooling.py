"""Pooling."""

from typing import Self

import numpy as np

from thnn import backend
from thnn._typing import Array
from thnn.nn._component import default, typename
from thnn.nn._module import Module

INDEX = np.dtype(np.int64)


class SpatialMaxPooling(Module):
    """The maximum of each window of `([N,] C, H, W)` images. Strides default to the window."""

    _work = ("indices",)

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__()
        self.kW, self.kH = self._count("kW", kW), self._count("kH", kH)
        self.dW, self.dH = self._count("dW", default(dW, kW)), self._count("dH", default(dH, kH))
        self.padW = self._count("padW", default(padW, 0), least=0)
        self.padH = self._count("padH", default(padH, 0), least=0)
        self.ceil_mode = False
        self.indices = np.empty(0, INDEX)

    def ceil(self) -> Self:
        """Round the output size up, so that the last window may overhang."""
        self.ceil_mode = True
        return self

    def floor(self) -> Self:
        """Round the output size down, which is the default."""
        self.ceil_mode = False
        return self

    def _window(self) -> tuple[int, int, int, int, int, int, bool]:
        return self.kW, self.kH, self.dW, self.dH, self.padW, self.padH, self.ceil_mode

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input))
        indices = self._blank("indices", INDEX)
        backend.SpatialMaxPooling_updateOutput(input, output, indices, *self._window())
        self.iheight, self.iwidth = input.shape[-2:]
        self._keep("indices", indices)
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput))
        backend.SpatialMaxPooling_updateGradInput(
            input, gradOutput, gradInput, self.indices, *self._window()
        )
        return self._keep("gradInput", gradInput)

    def __repr__(self) -> str:
        padding = f", {self.padW},{self.padH}" if self.padW or self.padH else ""
        return f"{typename(self)}({self.kW}x{self.kH}, {self.dW},{self.dH}{padding})"
