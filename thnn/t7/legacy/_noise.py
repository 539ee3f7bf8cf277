"""The layers through which texture_nets feeds noise to a generator."""

import numpy as np

import thnn
from thnn._typing import Array, Shape
from thnn.nn._inner import Formula, misfit


class NoiseFill(Formula):
    """Puts noise from 0 to `mult` in the last `num_noise_channels` planes, by default in all."""

    num_noise_channels: int | None = None
    mult: float = 1

    def __init__(self, num_noise_channels: int) -> None:
        super().__init__()
        self.num_noise_channels = self._count("num_noise_channels", num_noise_channels, least=0)
        self.mult = 1

    def _output_shape(self, input: Array) -> Shape:
        least = self.num_noise_channels or 0
        if input.ndim not in (3, 4) or input.shape[-3] < least:
            raise misfit(self, "input", input.shape, f"images of {least} planes or more")
        return input.shape

    def _noisy(self, images: Array) -> Array:
        count = self.num_noise_channels
        return images if count is None else images[..., images.shape[-3] - count :, :, :]

    def _evaluate(self, input: Array, output: Array) -> None:
        output[...] = input
        noise = self._noisy(output)
        noise[...] = thnn.default_generator.uniform(0, self.mult, noise.shape, dtype=input.dtype)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        gradInput[...] = gradOutput
        self._noisy(gradInput).fill(0)


class GenNoise(NoiseFill):
    """Returns `num_planes` planes of normal noise, of deviation `mult` and of the input's size.

    The first release had no `num_planes`. Its published models are a NoiseFill of three planes.
    """

    num_planes: int | None = None
    num_noise_channels = 3

    def __init__(self, num_planes: int) -> None:
        Formula.__init__(self)
        self.num_planes, self.mult = self._count("num_planes", num_planes), 1

    def _output_shape(self, input: Array) -> Shape:
        if self.num_planes is None:
            return super()._output_shape(input)
        if input.ndim not in (3, 4):
            raise misfit(self, "input", input.shape, "([N,] C, H, W)")
        return *input.shape[:-3], self.num_planes, *input.shape[-2:]

    def _evaluate(self, input: Array, output: Array) -> None:
        if self.num_planes is None:
            super()._evaluate(input, output)
        else:
            noise = thnn.default_generator.normal(0, 1, output.shape, dtype=input.dtype)
            np.multiply(noise, self.mult, out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        if self.num_planes is None:
            super()._differentiate(input, gradOutput, gradInput)
        else:
            gradInput.fill(0)
