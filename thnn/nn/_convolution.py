"""Convolutions."""

from thnn import backend
from thnn._typing import Array
from thnn.nn._component import default, typename
from thnn.nn._module import Affine


class PlanarConvolution(Affine):
    """The 2-d convolutions, which differ only in the shape of their weight."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        self.nInputPlane = self._count("nInputPlane", nInputPlane)
        self.nOutputPlane = self._count("nOutputPlane", nOutputPlane)
        self.kW, self.kH = self._count("kW", kW), self._count("kH", kH)
        self.dW, self.dH = self._count("dW", default(dW, 1)), self._count("dH", default(dH, 1))
        self.padW = self._count("padW", default(padW, 0), least=0)
        self.padH = self._count("padH", default(padH, self.padW), least=0)
        super().__init__(self._weight_shape())

    def _weight_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self.nInputPlane, self.kH, self.kW

    def _window(self) -> tuple[int, int, int, int, int, int]:
        return self.kW, self.kH, self.dW, self.dH, self.padW, self.padH

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input, self.weight))
        backend.SpatialConvolutionMM_updateOutput(
            input, output, self.weight, self.bias, None, None, *self._window()
        )
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput, self.weight))
        backend.SpatialConvolutionMM_updateGradInput(
            input, gradOutput, gradInput, self.weight, None, None, *self._window()
        )
        return self._keep("gradInput", gradInput)

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        scale = default(scale, 1)
        backend.SpatialConvolutionMM_accGradParameters(
            input, gradOutput, self.gradWeight, self.gradBias, None, None, *self._window(), scale
        )

    def __repr__(self) -> str:
        text = f"{self.nInputPlane} -> {self.nOutputPlane}, {self.kW}x{self.kH}"
        padded = self.padW or self.padH
        if padded or (self.dW, self.dH) != (1, 1):
            text += f", {self.dW},{self.dH}"
        if padded:
            text += f", {self.padW},{self.padH}"
        return f"{typename(self)}({text}){self._bias_note()}"


class SpatialConvolution(PlanarConvolution):
    """Convolves `([N,] nInputPlane, H, W)` images. `padH` defaults to `padW`.

    The weight is `(nOutputPlane, nInputPlane, kH, kW)`.
    """


class SpatialConvolutionMM(PlanarConvolution):
    """SpatialConvolution with the weight `(nOutputPlane, nInputPlane * kH * kW)`."""

    def _weight_shape(self) -> tuple[int, ...]:
        return self.nOutputPlane, self.nInputPlane * self.kH * self.kW
